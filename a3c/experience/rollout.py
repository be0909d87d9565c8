"""Rollouts: a few steps of a batch of environments, as a method learns from them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from a3c.devices import to_device
from a3c.infos import Info
from a3c.maths.losses import masked_mean
from a3c.networks.agent import Tensors
from a3c.networks.memory import Memory

# The fields that are [T, B, ...].
TENSORS = "samples", "actions", "extras"
ARRAYS = "rewards", "terminated", "ended", "filler", "valid", "labels"


@dataclass(frozen=True)
class Rollout:
    """T steps of B environments, time-major. Flags and rewards stay on the host, as arrays.

    An episode's final observation is an ordinary row, from which a filler step leads to the next
    episode. `valid` keeps that step out of every loss, so a time limit bootstraps like any other
    step, memory included. Filler also pads an environment that was slower than the others.
    """

    observations: Tensors  # [T+1, B, ...]
    memory: Memory  # the recurrent state before the first row
    samples: Tensors  # [T, B, ...], as the agent drew them
    actions: Tensors  # [T, B, ...], as played; a wrapping agent's differ from its samples
    rewards: np.ndarray  # [T, B], the task's own
    terminated: np.ndarray  # [T, B] bool
    ended: np.ndarray  # [T, B] bool
    filler: np.ndarray  # [T, B] bool
    valid: np.ndarray  # [T, B] bool: neither filler nor spoilt by a NaN or an exception
    labels: np.ndarray | None = None  # [T, B] int64, negative where there is none
    start: int = 0  # the steps that its actor had taken before it
    failures: tuple[tuple[int, int, Exception], ...] = ()  # step, environment and what it raised
    infos: tuple[Info, ...] = ()  # of the episodes that ended in it
    extras: Tensors = field(default_factory=dict)  # [T, B, ...]: a method's own, such as returns

    def tensor(self, values: np.ndarray) -> Tensor:
        """`values` on the observations' device, floats as float32."""
        values = values.astype(np.float32, copy=False) if values.dtype.kind == "f" else values
        return to_device(values, self.observations["vector"].device)

    def flat_samples(self) -> Tensors:  # [T B, ...]
        """The samples as one batch of rows."""
        return {name: tensor.flatten(0, 1) for name, tensor in self.samples.items()}

    def unrolling_memory(self) -> Memory:
        """The recurrent state before the first row, with the rows at which episodes start."""
        return self.memory.copy(np.concatenate([np.zeros_like(self.filler[:1]), self.filler]))

    def mean(self, values: Tensor) -> Tensor:
        """The mean of `values`, [T, B], over the valid steps."""
        if values.shape == self.valid.shape and self.valid.all():
            return values.mean()
        return masked_mean(values, self.tensor(self.valid))

    def select(self, environments: np.ndarray) -> Self:  # int64 [K]
        """The rollout of some of the environments."""
        index = self.tensor(environments)

        def pick(x: Any) -> Any:
            return x.index_select(1, index) if isinstance(x, Tensor) else x[:, environments]

        observations = {name: pick(tensor) for name, tensor in self.observations.items()}
        return self._mapped(pick, observations, self.memory.select(index))

    def single_steps(self) -> Self:
        """The same steps as T B rollouts of one step each, for an agent with no recurrent core."""

        def side_by_side(x: Any) -> Any:
            return x.reshape(1, self.valid.size, *x.shape[2:])

        observations = {
            name: torch.cat([side_by_side(tensor[:-1]), side_by_side(tensor[1:])])
            for name, tensor in self.observations.items()
        }
        return self._mapped(side_by_side, observations, Memory())

    def closed_up(self, gaps: np.ndarray) -> Self:  # [T, B] bool
        """Without the steps in `gaps`. An environment that is left with fewer ends in filler."""
        places = (~gaps).cumsum(0)  # where each step goes, from 1
        order = gaps.argsort(0, kind="stable")[: places.max()]
        padding = np.take_along_axis(gaps, order, 0)
        last = np.full_like(order[:1], len(gaps))

        def pick(x: Any, rows: np.ndarray = order) -> Any:
            index: Any = rows, np.arange(gaps.shape[1])
            return x[tuple(map(self.tensor, index)) if isinstance(x, Tensor) else index]

        rows = np.concatenate([np.where(padding, last, order), last])
        observations = {name: pick(tensor, rows) for name, tensor in self.observations.items()}
        kept = self._mapped(pick, observations, self.memory)
        return replace(
            kept,
            filler=kept.filler | padding,
            valid=kept.valid & ~padding,
            failures=tuple((places[t, i] - 1, i, error) for t, i, error in self.failures),
            infos=self.infos,
        )

    def beside(self, other: Self) -> Self:
        """With the environments of another rollout of the same steps after its own."""

        def join(own: Any, theirs: Any) -> Any:
            if isinstance(own, dict):
                return {name: torch.cat([own[name], theirs[name]], 1) for name in own}
            return None if own is None else np.concatenate([own, theirs], 1)

        size, names = self.valid.shape[1], ("observations", *TENSORS, *ARRAYS)
        return replace(
            self,
            **{name: join(getattr(self, name), getattr(other, name)) for name in names},
            memory=self.memory.beside(other.memory),
            failures=(*self.failures, *((t, size + i, error) for t, i, error in other.failures)),
            infos=self.infos + other.infos,
        )

    def _mapped(self, change: Callable[[Any], Any], observations: Tensors, memory: Memory) -> Self:
        """With `change` applied to everything that is [T, B, ...]."""
        steps: dict[str, Any] = {
            name: {key: change(tensor) for key, tensor in getattr(self, name).items()}
            for name in TENSORS
        }
        for name in ARRAYS:
            steps[name] = None if (values := getattr(self, name)) is None else change(values)
        return type(self)(observations, memory, start=self.start, **steps)
