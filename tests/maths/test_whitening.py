import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.linalg import vector_norm

from a3c.maths import whitening
from a3c.maths.whitening import Whitener

shapes = st.lists(st.integers(0, 6), max_size=4)


def whitened(gradients):
    """What becomes of the last of `gradients`."""
    buffer = torch.zeros_like(gradients[0])
    whiten = Whitener([buffer])
    for gradient in gradients:
        buffer.copy_(gradient)
        whiten()
    return buffer


@given(shapes, st.lists(st.sampled_from([0, 1e-30, 1e-12, 1, 1e15]), min_size=1, max_size=20))
def test_it_keeps_the_norm_and_still_descends(shape, scales):
    torch.manual_seed(0)
    gradients = [scale * torch.randn(shape) for scale in scales]
    before, after = gradients[-1].double(), whitened(gradients).double()
    assert vector_norm(after).item() == pytest.approx(vector_norm(before).item(), rel=1e-4)
    assert (before * after).sum() > 0 or not before.any()


def test_it_follows_the_formula():
    gradients = torch.randn(16, 3, 5) * torch.tensor([10, 3, 1, 1, 0.1])
    units = [g.double().numpy() / vector_norm(g).item() for g in gradients]

    def inverse_root(products):
        mean = np.mean(products, 0)
        left, values, right = np.linalg.svd(
            mean * len(mean) + whitening.DAMPING * np.eye(len(mean))
        )
        return left @ np.diag(values**-0.5) @ right

    expected = inverse_root([g @ g.T for g in units]) @ units[-1]
    expected = expected @ inverse_root([g.T @ g for g in units])
    expected *= vector_norm(gradients[-1]).item() / np.linalg.norm(expected)
    np.testing.assert_allclose(
        whitened(gradients), expected, atol=whitening.TOLERANCE * np.abs(expected).max()
    )


def test_an_input_that_falls_silent_does_no_harm():
    gradients = torch.randn(6000, 4, 30)
    gradients[20:, :, 10:] = 0
    result = whitened(gradients)
    assert result.isfinite().all() and result[:, 10:].abs().max() < 1e-4


@pytest.mark.parametrize("shape", [(50,), (400, 400), (100, 2000)])
def test_vectors_and_large_matrices_are_left_alone(shape):
    gradients = torch.randn(4, *shape)
    assert torch.equal(whitened(gradients), gradients[-1])
