"""The terms of losses. Unless stated, the arguments of one function have one shape."""

import torch
from torch import Tensor
from torch.nn.functional import huber_loss


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean where `mask` is true, or zero if it never is."""
    if values.shape != mask.shape:
        raise ValueError(f"values {tuple(values.shape)} but mask {tuple(mask.shape)}")
    return torch.where(mask, values, 0).sum() / mask.count_nonzero().clamp_(min=1)


def centred(values: Tensor, mask: Tensor) -> Tensor:
    """The values less their mean over `mask`. A lone value stays, or nothing would remain."""
    return values - masked_mean(values, mask) * (mask.count_nonzero() > 1)


def clipped_surrogate(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's objective, min(r A, clip(r, 1 - c, 1 + c) A) (Schulman et al., arXiv 1707.06347)."""
    ratios = log_ratios.clamp(max=20).exp()  # an overflow would turn a zero gradient into NaN
    return torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def quantile_huber(values: Tensor, fractions: Tensor, targets: Tensor) -> Tensor:
    """The loss that makes `values` [..., Q] the quantiles of `targets` [..., M] at `fractions`.

        mean over i, j of |tau[i] - (d < 0)| huber(d), with d = targets[j] - values[i]

    (Dabney et al., arXiv 1806.06923, who sum over i instead.) The result is [...].
    """
    values, targets = torch.broadcast_tensors(values[..., None], targets[..., None, :])
    fractions = fractions[..., None]
    sides = torch.where(targets < values, 1 - fractions, fractions)
    return (sides * huber_loss(values, targets, reduction="none")).mean((-2, -1))
