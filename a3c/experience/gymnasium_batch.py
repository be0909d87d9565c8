"""Any Gymnasium task, one environment after another.

Gymnasium's own vector class cannot leave finished environments alone or ask for action masks, and
merges every `info` on every step.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from a3c.errors import UsageError
from a3c.experience.batch import Outcome, Pulse
from a3c.experience.task import Task, action_mask


class GymnasiumBatch:
    def __init__(self, task: Task, size: int, seed: int, pulse: Pulse) -> None:
        self._task, self._seed, self._pulse = task, seed, pulse
        self._envs = []
        for _ in range(size):
            self._envs.append(task.make())
            pulse()
        if len({id(env.unwrapped) for env in self._envs}) < size:
            raise UsageError(f"{task.name} should build a new environment on every call")
        self._observations: list[Any] = [None] * size
        self._infos: list[Any] = [None] * size
        self._masks: list[Any] = [None] * size
        self._ended = [False] * size

    def reset(self) -> Outcome:
        for i, env in enumerate(self._envs):
            self._observations[i], self._infos[i] = env.reset(seed=self._seed + i)
            self._pulse()
        return self._annotated(Outcome.at_start(self._observations))

    def step(self, actions: Sequence[Any] | np.ndarray, idle: np.ndarray | None = None) -> Outcome:
        outcome = Outcome.at_start(self._observations)
        _, rewards, terminated, truncated, _, _ = outcome
        observations, infos = self._observations, self._infos
        for i in range(len(infos)) if idle is None else np.flatnonzero(~idle).tolist():
            if self._ended[i]:
                observations[i], infos[i] = self._envs[i].reset()
            else:
                result = self._envs[i].step(actions[i])
                observations[i], rewards[i], terminated[i], truncated[i], infos[i] = result
            self._pulse()
        self._ended = (terminated | truncated).tolist()
        return self._annotated(outcome)

    def _annotated(self, outcome: Outcome) -> Outcome:
        if self._task.spaces.masked:
            for i, env in enumerate(self._envs):
                mask = action_mask(env, self._infos[i])
                if mask is not None:
                    self._masks[i] = mask
                elif not self._ended[i]:
                    raise UsageError(f"{self._task.name} gave an action mask on some steps only")
            outcome = outcome._replace(masks=self._masks)
        if self._task.labelled:
            labels = [info.get("label") for info in self._infos]
            whole = [label if isinstance(label, int | np.integer) else -1 for label in labels]
            outcome = outcome._replace(labels=np.array(whole, np.int64))
        return outcome

    def close(self) -> None:
        for env in self._envs:
            env.close()
