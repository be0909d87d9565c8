import torch
from hypothesis import given
from hypothesis import strategies as st

from a3c.networks.encoders import CONVOLUTIONS, Convolutions


@given(st.sampled_from(list(CONVOLUTIONS)), st.integers(36, 100), st.integers(36, 100))
def test_convolutions_see_every_pixel(name, height, width):
    network, image = (
        Convolutions.named(name, (1, height, width), 2),
        torch.ones(1, 1, height, width),
    )
    for parameter in network.parameters():
        torch.nn.init.ones_(parameter)
    (slopes,) = torch.autograd.grad(network(image.requires_grad_()).sum(), image)
    assert slopes.all()
