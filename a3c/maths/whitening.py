"""Whitening the gradients of weight matrices.

A layer's inputs are strongly correlated, so a raw gradient goes mostly along a few directions and
the rest are hardly learned. This is the preconditioner of Shampoo (Gupta et al., arXiv 1802.09568)
with the power -1/2 (Morwani et al., arXiv 2406.17748):

    G <- L^(-1/2) G R^(-1/2), where L and R are running means of G G' and G' G

Unlike there, the result keeps the norm of G and goes on to the usual optimizer, and each G counts
equally in the means, so that one huge gradient cannot take them over.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

DAMPING = 0.1  # of the mean eigenvalue; it bounds how far a quiet direction is amplified
MEMORY = 50  # gradients in the running means
REFRESH_EVERY = 16  # gradients between computations of the roots
TOLERANCE = 0.08  # of those, relatively
LEAST_NORM = 1e-18
# Beyond these, whitening would cost more than the gradient did.
LONGEST_SIDE = 320
LARGEST_MATRIX = 2**17


class Whitener:
    """Whitens gradients, which must always arrive in the same contiguous tensors."""

    def __init__(self, gradients: Sequence[Tensor]) -> None:  # [outputs, ...] each
        matrices = [each.flatten(1) for each in gradients if each.ndim > 1]
        self._matrices = [
            each for each in matrices if each.numel() <= LARGEST_MATRIX and _axes(each)
        ]
        self._covariances = [
            {axis: matrix.new_zeros((matrix.shape[axis],) * 2) for axis in _axes(matrix)}
            for matrix in self._matrices
        ]
        self._roots: list[dict[int, Tensor]] = [{} for _ in self._matrices]
        self._count = 0

    def __call__(self) -> None:
        """Whiten the gradients in place. They must be finite."""
        if not (matrices := self._matrices):
            return
        self._count += 1
        share = 1 / min(self._count, MEMORY)
        refresh = self._count % REFRESH_EVERY == 0 or self._count in (2, 4, 8)
        norms = _norms(matrices)
        results = list(torch.foreach.div(matrices, norms.unbind()))
        for index, unit in enumerate(results):
            roots = self._roots[index]
            for axis, covariance in self._covariances[index].items():
                rows = unit.T if axis else unit
                covariance.addmm_(rows, rows.T, beta=1 - share, alpha=share)
                if refresh:
                    roots[axis] = _inverse_root(covariance)
            for axis, root in roots.items():
                results[index] = results[index] @ root if axis else root @ results[index]
        for matrix, result, scale in zip(matrices, results, norms / _norms(results), strict=True):
            torch.mul(result, scale, out=matrix)


def _axes(matrix: Tensor) -> list[int]:
    return [axis for axis, size in enumerate(matrix.shape) if 1 < size <= LONGEST_SIDE]


def _norms(matrices: list[Tensor]) -> Tensor:
    return torch.stack(torch.foreach.norm(matrices)).clamp_(min=LEAST_NORM)


def _inverse_root(covariance: Tensor) -> Tensor:  # [N, N], with a trace of 1 at most
    """The damped matrix to the power -1/2, up to a factor, by Newton and Schulz's iteration.

    That takes only products, where an eigendecomposition would make the host wait for a GPU. Its
    steps are scaled as by Chen and Chow (Argonne preprint ANL/MCS-P5059-0114).
    """
    size = len(covariance)
    root = identity = torch.eye(size, device=covariance.device)
    # The rows of unused inputs decay to denormals, which are slow; the constant replaces them.
    rest = (covariance * size + 1e-9).add_(identity, alpha=DAMPING).div_(size + DAMPING)
    least = (DAMPING / (size + DAMPING)) ** 0.5  # the root of the smallest eigenvalue of `rest`
    while least < 1 - TOLERANCE:
        scale = (3 / (1 + least + least**2)) ** 0.5
        step = identity.mul(1.5 * scale).sub_(rest, alpha=0.5 * scale**3)
        root = step if root is identity else root @ step
        least *= scale * (3 - (scale * least) ** 2) / 2
        if least < 1 - TOLERANCE:
            rest = step @ rest @ step
    return root
