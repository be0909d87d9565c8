"""Recurrent state: what networks carry from one step of an episode to the next.

Networks read flat batches of rows. For one step those are B environments; for a rollout they are
T x B, time-major. Only the parts here know the difference, so a network is written once.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn


@dataclass
class Segments:
    """A rollout cut wherever an episode starts, and laid out as a padded batch of sequences.

    A fused core is several times faster than a loop over steps, but cannot reset mid-sequence.
    The first B segments go on from the state at the rollout's start, and the rest begin blank.
    """

    first: np.ndarray  # [T, B] bool: rows that begin an episode

    @cached_property
    def layout(self) -> tuple[int, int, Tensor] | None:
        """The padded length, the number of segments and each row's place, or None with no cut."""
        steps, batch = self.first.shape
        cuts = self.first.copy()
        cuts[0] = False
        count = int(cuts.sum())
        if not count:
            return None
        segment = np.zeros((steps, batch), np.int64)
        segment[0] = np.arange(batch)
        segment[cuts] = batch + np.arange(count)
        segment = np.maximum.accumulate(segment)
        time = np.arange(steps)[:, None]
        time = time - np.maximum.accumulate(time * cuts)
        # The kernel is prepared anew for each shape that it meets, so keep the shapes few.
        length = min(steps, _round_up(int(time.max()) + 1))
        width = batch + _round_up(count)
        return length, width, torch.from_numpy((time * width + segment).ravel())


def _round_up(count: int) -> int:
    unit = max(4, 1 << max(0, count.bit_length() - 3))
    return -(-count // unit) * unit


@dataclass
class Memory:
    """The state of each recurrent part, as tensors [B, ...]. All zeros is an episode's start."""

    slots: dict[nn.Module, tuple[Tensor, ...]] = field(default_factory=dict)
    segments: Segments | None = None  # set for an unroll

    def read(self, part: nn.Module, like: Tensor, *shapes: tuple[int, ...]) -> tuple[Tensor, ...]:
        """A part's state, blank if it has none yet. `like` gives the rows, type and device."""
        if part in self.slots:
            return self.slots[part]
        batch = like.shape[0] if self.segments is None else self.segments.first.shape[1]
        return tuple(like.new_zeros(batch, *shape) for shape in shapes)

    def forget(self, environments: Tensor) -> None:  # int64 [K]
        """Reset these environments' state to zeros."""
        for part, state in self.slots.items():
            self.slots[part] = tuple(tensor.index_fill(0, environments, 0) for tensor in state)

    def select(self, environments: Tensor) -> Self:  # int64 [K]
        slots = self.slots.items()
        return type(self)({part: tuple(t[environments] for t in state) for part, state in slots})

    def beside(self, other: Self) -> Self:
        """With the environments of `other`, which has the same parts, after its own."""
        pairs = {part: zip(own, other.slots[part], strict=True) for part, own in self.slots.items()}
        return type(self)({part: tuple(map(torch.cat, each)) for part, each in pairs.items()})

    def where(self, rows: Tensor, other: Self) -> Self:  # bool [B]
        """This state in those rows, and `other`'s in the rest."""
        slots = {}
        for part, like in (self.slots | other.slots).items():
            blank = tuple(map(torch.zeros_like, like))
            pairs = zip(self.slots.get(part, blank), other.slots.get(part, blank), strict=True)
            slots[part] = tuple(where_rows(rows, *pair) for pair in pairs)
        return type(self)(slots)

    def copy(self, first: np.ndarray | None = None) -> Self:
        """A shallow copy, which is safe as no tensor is written in place.

        With `first`, [T, B] bool for the rows that begin an episode, the copy is for an unroll.
        """
        return type(self)(dict(self.slots), None if first is None else Segments(first))


def where_rows(rows: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """`first` in the `rows`, [B] bool, and `second` in the rest. Both are [B, ...]."""
    return torch.where(rows.view(-1, *[1] * (first.ndim - 1)), first, second)


class FrameStack(nn.Module):
    """Joins the last few observations along their last axis, oldest first.

    An episode starts with copies of its first observation.
    """

    def __init__(self, frames: int) -> None:
        super().__init__()
        self.frames = frames

    def forward(self, newest: Tensor, memory: Memory) -> Tensor:  # [B, ..., D] -> [B, ..., k D]
        repeated = newest.tile(self.frames)
        stack, started = memory.read(self, newest, repeated.shape[1:], (1,) * (newest.ndim - 1))
        shifted = torch.cat([stack[..., newest.shape[-1] :], newest], -1)
        stack = torch.where(started != 0, shifted, repeated)
        memory.slots[self] = stack, torch.ones_like(started)
        return stack


class Hold(nn.Module):
    """Keeps one of `count` choices for several steps, by allowing no other meanwhile."""

    def __init__(self, count: int, steps: int) -> None:
        super().__init__()
        self.count, self.steps = count, steps

    def read(self, like: Tensor, memory: Memory) -> tuple[Tensor, Tensor, Tensor]:
        """What is held, one-hot [B, count]; the steps left, [B, 1]; and the choices allowed."""
        held, left = memory.read(self, like, (self.count,), (1,))
        return held, left, (held > 0) | (left == 0)

    def keep(self, chosen: Tensor, memory: Memory) -> None:  # one-hot [B, count]
        """Record this step's choice, and count down the steps for which it is held."""
        _, left = memory.read(self, chosen, (self.count,), (1,))
        left = torch.where(left > 0, left, self.steps) - 1
        memory.slots[self] = chosen * (left > 0), left


class SmoothNoise(nn.Module):
    """Standard normal noise that resembles the last step's. An episode starts from none.

    Independent noise mostly cancels out within a movement, so it tries little that is new. As in
    Hollenstein et al. (arXiv 2312.11091), learning still treats the draws as independent.
    """

    def __init__(self, width: int, correlation: float) -> None:
        super().__init__()
        self.width, self.correlation = width, correlation

    def forward(self, like: Tensor, memory: Memory) -> Tensor:  # [B, ...] -> [B, width]
        (last,) = memory.read(self, like, (self.width,))
        fresh = torch.empty_like(last).normal_(std=(1 - self.correlation**2) ** 0.5)
        memory.slots[self] = (fresh.add_(last, alpha=self.correlation),)
        return fresh
