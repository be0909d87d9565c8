"""Merging what the nodes have learned. The main process does it, and workers never wait for it."""

import math
import time

import numpy as np
import torch
from torch import Tensor

from a3c.errors import RunFailed
from a3c.maths.moments import from_sums, pooled, to_sums
from a3c.runtime.board import LASTING, PEERS, Board
from a3c.runtime.cluster import Cluster
from a3c.runtime.store import Store

LEAST_PAUSE_SECONDS = 0.02
CORE_SHARE = 0.05  # that merging may take
ENDINGS = ("solved", "total_steps", "max_time")


class Merger:
    """Each round sums the nodes' changes since the last, and puts that in place of each one's own.

    Changes that point the same way are one correction found several times, and their sum would
    overshoot. So it is scaled by sum |change|^2 / |sum change|^2, if that is below 1: unrelated
    changes add up, and equal ones are averaged (much as in Adasum, arXiv 2006.02924).
    """

    def __init__(self, cluster: Cluster, store: Store, board: Board) -> None:
        self.cluster, self.store, self.board = cluster, store, board
        self.ending: str | None = None  # once any node has met one
        self.all_idle = False
        self.rounds, self.message_bytes, self.pause = 0, 0, LEAST_PAUSE_SECONDS
        self._agreed = store.weights.clone()
        self._statistics = store.statistics.numpy()
        self._centre = self._statistics[-1, 1].copy()  # sums about the mean lose no precision

    def merge(self, ending: str | None, idle: bool) -> None:
        """One round. `idle` says that this node's workers have left."""
        began, store, rows = time.process_time(), self.store, self.board.rows
        change = store.weights - self._agreed
        parts = (
            [change.double().square().sum().item(), idle],
            [ending == name for name in ENDINGS],
            rows[:PEERS, LASTING].sum(0),
            to_sums(pooled(self._statistics[:PEERS].copy()), self._centre).ravel(),
        )
        own = np.concatenate(parts, dtype=np.float64)
        total, summed = own.copy(), change.clone()
        self.cluster.add_up(torch.from_numpy(total), summed)
        cuts = np.cumsum([len(part) for part in parts[:-1]])
        (squares, idlers), endings, _, sums = np.split(total, cuts)
        _, _, counts, others = np.split(total - own, cuts)
        if not math.isfinite(squares):
            raise RunFailed("a node's weights are not finite")

        self._apply(change, summed.mul_(damping(squares, summed)))
        rows[PEERS, LASTING] = counts
        self._statistics[PEERS] = from_sums(others.reshape(3, -1), self._centre)
        if (known := sums.reshape(3, -1))[0].all():
            self._centre = from_sums(known, self._centre)[1]
        self.ending = self.ending or next(
            (n for n, met in zip(ENDINGS, endings, strict=True) if met), None
        )
        self.all_idle = idlers == self.cluster.size
        self.rounds, self.message_bytes = self.rounds + 1, own.nbytes + change.nbytes
        self.pause = max(LEAST_PAUSE_SECONDS, (time.process_time() - began) / CORE_SHARE)

    def _apply(self, own: Tensor, merged: Tensor) -> None:
        """What the workers did while the message travelled stays, and goes in the next one."""
        self._agreed += merged
        self.store.weights += merged.sub_(own)


def damping(squares: float, summed: Tensor) -> float:
    length = summed.double().square().sum().item()
    return squares / length if length > squares else 1.0
