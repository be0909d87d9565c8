"""Standardising by running statistics."""

import numpy as np
import torch
from torch import Tensor, nn

from a3c.maths.moments import moments_of, pooled

LIMIT = 10.0  # in standard deviations


class Normalizer(nn.Module):
    """Standardises [N, D] inputs. Columns marked `raw` pass unchanged.

    `observe` only gathers samples. They take effect when the store has pooled them with the other
    workers' and called `adopt`, so that the mapping stays fixed within a rollout.
    """

    moments: Tensor  # [3, D] float64
    scale: Tensor  # [D]
    mean: Tensor  # [D]

    def __init__(self, raw: np.ndarray, least_std: float = 1e-4, first_scale: float = 1.0) -> None:
        """`raw` is [D] bool. `first_scale` serves until there are statistics."""
        super().__init__()
        self.raw, self.least_std, self.first_scale = raw, least_std, first_scale
        self.pending = np.zeros((3, len(raw)))
        self.register_buffer("moments", torch.zeros(3, len(raw), dtype=torch.float64))
        self.register_buffer("scale", torch.full((len(raw),), first_scale))
        self.register_buffer("mean", torch.zeros(len(raw)))

    def forward(self, inputs: Tensor) -> Tensor:
        return (
            inputs.to(torch.float32, copy=True)
            .sub_(self.mean)
            .mul_(self.scale)
            .clamp_(-LIMIT, LIMIT)
        )

    def observe(self, samples: np.ndarray) -> None:  # [N, D]
        fresh = moments_of(samples)
        self.pending = pooled(np.array([self.pending, fresh])) if self.pending.any() else fresh

    def adopt(self, moments: np.ndarray) -> None:  # [3, D]
        count, mean, variance = moments
        scale = np.where(count == 0, self.first_scale, (variance + self.least_std**2) ** -0.5)
        self.moments.copy_(torch.from_numpy(moments))
        self.mean.copy_(torch.from_numpy(np.where(self.raw | (count == 0), 0, mean)))
        self.scale.copy_(torch.from_numpy(np.where(self.raw, 1, scale)))
