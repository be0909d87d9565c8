"""The frames that came before recent rewards, and before as many steps with none."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from a3c import Rollout
from a3c.learning import to_device
from a3c.networks import Tensors

KEPT = 256  # windows of each kind
TAKEN = 16  # of each kind from one rollout, at most


class RewardWindows:
    """A buffer of windows for reward prediction: a step's observation and those before it.

    They may reach into the last rollout. An episode starts with copies of its first.
    """

    def __init__(self, frames: int, random: np.random.Generator) -> None:
        self.frames, self.random = frames, random
        self._kinds: list[deque[tuple[Tensors, int]]] = [deque(maxlen=KEPT) for _ in range(2)]
        self._last: Rollout | None = None

    def add(self, rollout: Rollout) -> None:
        observations, filler, last = rollout.observations, rollout.filler, self._last
        self._last, back = rollout, 0
        if last and last.start + len(last.valid) == rollout.start:
            back = min(self.frames - 1, len(last.valid))
            filler = np.concatenate([last.filler[-back:], filler])
            observations = {
                name: torch.cat([last.observations[name][-back - 1 : -1], tensor])
                for name, tensor in observations.items()
            }
        signs = np.sign(rollout.rewards).astype(int)
        for kind, wanted in zip(self._kinds, (signs == 0, signs != 0), strict=True):
            places = self.random.permutation(np.argwhere(wanted & rollout.valid))
            for step, env in places[:TAKEN].tolist():
                rows = [step + back]
                while len(rows) < self.frames:
                    rows.insert(0, rows[0] - int(rows[0] > 0 and not filler[rows[0] - 1, env]))
                window = {
                    k: torch.stack([x[row, env] for row in rows]) for k, x in observations.items()
                }
                kind.append((window, signs[step, env]))

    def draw(self, count: int) -> tuple[Tensors, Tensor]:
        """Windows [N, frames, ...] and their rewards' signs [N]. Half are not zero, once any is."""
        kinds = [kind for kind in self._kinds if kind]
        drawn = [
            kind[index]
            for kind in kinds
            for index in self.random.integers(len(kind), size=max(count // len(kinds), 1))
        ]
        windows = {name: torch.stack([w[name] for w, _ in drawn]) for name in drawn[0][0]}
        return windows, to_device(np.array([sign for _, sign in drawn]), windows["vector"].device)
