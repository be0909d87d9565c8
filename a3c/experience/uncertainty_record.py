"""How unsure a quantile network was during an evaluation."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from a3c.experience.actor import Step


@dataclass(frozen=True)
class Spread:
    mean: float
    max: float


@dataclass(frozen=True)
class Uncertainty:
    """Over all the steps played, for the action that the network preferred."""

    aleatoric: Spread | None
    epistemic: Spread | None  # only an ensemble has it
    backup_share: float


class UncertaintyRecord:
    """A watcher for `play`."""

    def __init__(self) -> None:
        self._sums: Counter[str] = Counter()
        self._highest: dict[str, float] = {}
        self._steps = 0

    def __call__(
        self, episodes: np.ndarray, playing: np.ndarray, labels: np.ndarray | None, step: Step
    ) -> None:
        self._steps += int(playing.sum())
        for name, tensor in (step.decision.report or {}).items():
            values = tensor.numpy()[playing]
            self._sums[name] += values.sum().item()
            self._highest[name] = max(self._highest.get(name, 0.0), float(values.max()))

    def summary(self) -> Uncertainty:
        spreads = {k: Spread(self._sums[k] / self._steps, top) for k, top in self._highest.items()}
        return Uncertainty(spreads["aleatoric"], spreads.get("epistemic"), spreads["backup"].mean)
