"""The terms of policy-gradient losses. Arguments of one function have one shape."""

import torch
from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean where `mask` is true, or zero if it never is."""
    if values.shape != mask.shape:
        raise ValueError(f"values {tuple(values.shape)} but mask {tuple(mask.shape)}")
    return torch.where(mask, values, 0).sum() / mask.sum().clamp(min=1)


def centred(values: Tensor, mask: Tensor) -> Tensor:
    """Less their mean over `mask`. A lone value is left as it is, or nothing would remain."""
    return values - masked_mean(values, mask) if mask.sum() > 1 else values


def clipped_surrogate(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's objective, min(r A, clip(r, 1 - c, 1 + c) A) (Schulman et al., arXiv 1707.06347)."""
    ratios = log_ratios.clamp(max=20).exp()  # an overflow would turn a zero gradient into NaN
    return torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)
