import numpy as np
import torch

from a3c.networks.normalizer import LIMIT, Normalizer


def test_samples_take_effect_only_when_adopted():
    normalizer = Normalizer(raw=np.array([False, False, True]))
    samples = np.array([[10.0, 7, 0], [14.0, 7, 1]])
    normalizer.observe(samples[:1])
    normalizer.observe(samples[1:])
    inputs = torch.tensor([[1.0, 2, 3]])
    assert normalizer(inputs).tolist() == [[1, 2, 3]]

    normalizer.adopt(normalizer.pending)
    expected = torch.tensor([[-1.0, 0, 0], [1, 0, 1]])  # the constant column stays finite
    torch.testing.assert_close(normalizer(torch.tensor(samples).float()), expected)
    assert normalizer(torch.tensor([[1e9, 7, 0]]))[0, 0] == LIMIT
