"""Collecting a rollout from one or more groups of environments."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from a3c.experience.actor import Actor, Step
from a3c.experience.rollout import Rollout
from a3c.networks.agent import Tensors


def collect(
    actors: Actor | Sequence[Actor], length: int, stop: Callable[[], bool] = lambda: False
) -> Rollout:
    """Take `length` steps, or fewer if `stop` says so after one.

    Several actors take turns, so that the device decides for one while another's simulators step.
    Their environments must never be left busy.
    """
    traces = [Trace(actor) for actor in ([actors] if isinstance(actors, Actor) else actors)]
    with torch.inference_mode():
        for trace in traces:
            trace.actor.decide()
        going = True
        while going:
            for trace in traces:
                trace.step()
                if trace is traces[0]:
                    going = trace.is_shorter_than(length) and not stop()
                if going:
                    trace.actor.decide()
    return functools.reduce(Rollout.beside, (trace.finish() for trace in traces))


class Trace:
    """The steps that one actor has taken towards a rollout."""

    def __init__(self, actor: Actor) -> None:
        self.actor, self._memory = actor, actor.memory.copy()
        self._observations, self._steps = [actor.observation], list[Step]()
        self._labels: list[np.ndarray | None] = []
        self._taken: Any = 0  # by each environment

    def step(self) -> None:
        self._labels.append(self.actor.labels)
        self._steps.append(step := self.actor.step())
        self._observations.append(self.actor.observation)
        self._taken = self._taken + (1 if step.busy is None else ~step.busy)

    def is_shorter_than(self, length: int) -> bool:
        """Whether no environment has taken that many steps."""
        return len(self._steps) < length or np.max(self._taken) < length

    def finish(self) -> Rollout:
        decisions, *columns, failures, infos, busy = zip(*self._steps, strict=True)
        rewards, terminated, ended, filler, faulty = map(np.array, columns)
        rollout = Rollout(
            _stack(self._observations),
            self._memory,
            _stack([decision.sample for decision in decisions]),
            _stack([decision.action for decision in decisions]),
            rewards,
            terminated,
            ended,
            filler,
            valid=~(filler | faulty),
            labels=None if self.actor.labels is None else np.array(self._labels),
            start=self.actor.steps,
            failures=tuple(
                (t, i, error) for t, row in enumerate(failures) if row for i, error in row.items()
            ),
            infos=tuple(info for row in infos if row for info in row.values()),
        )
        if np.ndim(self._taken):
            nobody = np.zeros_like(filler[0])
            rollout = rollout.closed_up(np.array([nobody if row is None else row for row in busy]))
        self.actor.steps += len(rollout.valid)
        return rollout


def _stack(rows: Sequence[Tensors]) -> Tensors:
    return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
