"""Which rows of a replay to learn from.

Both samplers keep their state in the replay's `priority` array, where zero means "no transition".
"""

import numpy as np

from a3c.maths.sum_tree import SumTree

LEAST_ERROR = 1e-4


class Uniform:
    """Draws every transition in the replay with equal probability, or leans to the new ones.

    A row's age, as a share of the replay, is a uniform number to the power `recency`.
    """

    def __init__(
        self, priorities: np.ndarray, random: np.random.Generator, recency: float = 1
    ) -> None:
        self.priorities, self.random, self.recency = priorities, random, recency
        self._newest = 0
        self._end = int(np.flatnonzero(priorities).max(initial=-1)) + 1

    def replace(self, gone: np.ndarray, new: np.ndarray) -> None:
        """Forget the rows that were overwritten, and admit those that have become transitions."""
        self.priorities[gone] = 0
        self.priorities[new] = 1
        self._newest = int(new[-1]) if len(new) else self._newest
        self._end = max(self._end, int(new.max(initial=-1)) + 1)

    def draw(self, count: int, beta: float) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows and their weights in the loss, each [count]. There must be a transition."""
        found = np.zeros(0, np.int64)
        while len(found) < count:
            rows = self.random.integers(self._end, size=2 * count + len(found))
            if self.recency != 1:
                ages = self._end * self.random.random(len(rows)) ** self.recency
                rows = (self._newest - ages.astype(int)) % self._end
            found = np.concatenate([found, rows[self.priorities[rows] > 0]])
        return found[:count], np.ones(count, np.float32)

    def revise(self, rows: np.ndarray, errors: np.ndarray) -> None:
        """Do nothing, since uniform sampling ignores the TD errors."""


class Prioritized:
    """Prioritized experience replay (Schaul et al., arXiv 1511.05952), the proportional kind.

    P(i) ~ (|error| + eps)^alpha, and a new transition gets the highest priority so far. Weights are
    P(i)^-beta over the batch's largest.
    """

    def __init__(self, priorities: np.ndarray, random: np.random.Generator, alpha: float) -> None:
        self.priorities, self.random, self.alpha = priorities, random, alpha
        self._tree = SumTree(priorities)
        self._highest = float(priorities.max(initial=1))

    @property
    def empty(self) -> bool:
        return self._tree.total == 0

    def replace(self, gone: np.ndarray, new: np.ndarray) -> None:
        self._set(gone, 0)
        self._set(new, self._highest)

    def draw(self, count: int, beta: float) -> tuple[np.ndarray, np.ndarray]:
        strata = (np.arange(count) + self.random.random(count)) / count
        rows = self._tree.find(strata * self._tree.total)
        chances = self.priorities[rows]
        return rows, (chances.min() / chances) ** beta

    def revise(self, rows: np.ndarray, errors: np.ndarray) -> None:
        """Set these rows' priorities from their TD errors."""
        usable = np.isfinite(errors) & (self.priorities[rows] > 0)  # still transitions
        priorities = (np.abs(errors[usable]) + LEAST_ERROR) ** self.alpha
        self._highest = float(priorities.max(initial=self._highest))
        self._set(rows[usable], priorities)

    def _set(self, rows: np.ndarray, priorities: np.ndarray | float) -> None:
        self.priorities[rows] = priorities
        self._tree.set(rows, self.priorities[rows])  # read back, since a row may come twice
