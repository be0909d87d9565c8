"""Returns and advantages of time-major rollouts."""

import numpy as np
import torch
from torch import Tensor


def generalized_advantages(
    rewards: Tensor,  # [T, B]
    values: Tensor,  # [T+1, B]
    terminated: Tensor,  # [T, B] bool
    valid: Tensor,  # [T, B] bool
    gamma: float,
    tau: float,
) -> Tensor:  # [T, B]
    """Generalized advantage estimation (Schulman et al., arXiv 1506.02438).

        A[t] = r[t] + gamma * (not terminated[t]) * V[t+1] - V[t] + gamma * tau * A[t+1]

    A is zero on a row that is not valid. The row after an episode's end never is, so every ending
    cuts the trace, while only termination drops the value of the final observation.
    """
    steps, batch = rewards.shape
    if values.shape != (steps + 1, batch) or not rewards.shape == terminated.shape == valid.shape:
        raise ValueError(f"expected values [{steps + 1}, {batch}] and flags [{steps}, {batch}]")
    errors = rewards + gamma * values[1:].masked_fill(terminated, 0) - values[:-1]
    rows = list(errors.masked_fill(~valid, 0))
    decays = (valid * (gamma * tau)).unbind()
    for t in range(steps - 2, -1, -1):
        rows[t] = torch.addcmul(rows[t], decays[t], rows[t + 1])
    return torch.stack(rows)


def n_step_returns(
    rewards: Tensor, values: Tensor, terminated: Tensor, valid: Tensor, gamma: float
) -> Tensor:  # [T, B]
    """The discounted rewards up to the end of the episode or rollout, plus the value there."""
    return generalized_advantages(rewards, values, terminated, valid, gamma, 1) + values[:-1]


def running_sums(
    rewards: np.ndarray,  # [T, B]
    ended: np.ndarray,  # [T, B] bool
    carried: np.ndarray,  # [B]
    discount: float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:  # [T, B], [B]
    """Each episode's sum so far, S[t] = discount * S[t-1] + r[t], and the sums to carry on."""
    sums = rewards.astype(np.float64)
    for row, kept in zip(sums, ~ended * discount, strict=True):
        row += carried
        carried = row * kept
    return sums, carried
