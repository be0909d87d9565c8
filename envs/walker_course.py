"""BipedalWalkerHardcore with a chosen mix of obstacles, and labels that say which is at hand."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.envs.box2d.bipedal_walker import (
    TERRAIN_GRASS,
    TERRAIN_LENGTH,
    TERRAIN_STEP,
    BipedalWalker,
)
from gymnasium.utils import EzPickle

LABELS = ("grass", "stump", "stairs", "pit")
IN_VIEW = 7  # cells ahead of the hull; beyond, the lidar's rays are too far apart to tell
UNDERFOOT = 1  # cells behind it, where a leg may still be

# Gymnasium has no hook for obstacles, so its draws are told apart by their ranges.
OBSTACLE_DRAW, GRASS_DRAW = (1, 4), (TERRAIN_GRASS // 2, TERRAIN_GRASS)


@dataclass
class Obstacle:
    label: int
    start: int  # in cells
    end: int = TERRAIN_LENGTH


class WalkerCourse(BipedalWalker):
    """`stumps`, `stairs` and `pits` are relative frequencies. Equal ones give Hardcore itself.

    With `labelled`, `info["label"]` indexes LABELS: the obstacle underfoot, or else that in view.
    """

    def __init__(
        self,
        render_mode: str | None = None,
        stumps: float = 1,
        stairs: float = 1,
        pits: float = 1,
        labelled: bool = False,
    ) -> None:
        mix = np.array([stumps, stairs, pits], float)
        if mix.min() < 0 or not 0 < mix.sum() < np.inf:
            raise ValueError("stumps, stairs and pits should be at least 0, and not all 0")
        super().__init__(render_mode, hardcore=True)
        EzPickle.__init__(self, render_mode, stumps, stairs, pits, labelled)
        self.mix, self.labelled = mix / mix.sum(), labelled
        self.obstacles: list[Obstacle] = []

    def _generate_terrain(self, hardcore: bool) -> None:
        random, self.obstacles = self.np_random, []
        self._np_random = _Surveyor(self, random)  # type: ignore[assignment]
        try:
            super()._generate_terrain(hardcore)
        finally:
            self._np_random = random
        if not self.obstacles:
            raise RuntimeError("this Gymnasium draws its obstacles in a way that is not known here")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self._destroy()
        self.world = type(self.world)()  # a used world orders contacts differently, seed or no seed
        return super().reset(seed=seed, options=options)[0], self._info()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, _ = super().step(action)
        return observation, reward, terminated, truncated, self._info()

    def _info(self) -> dict[str, Any]:
        if not self.labelled:
            return {}
        assert self.hull is not None
        cell = self.hull.position[0] / TERRAIN_STEP
        near = (o.label for o in self.obstacles if o.start - IN_VIEW <= cell < o.end + UNDERFOOT)
        return {"label": next(near, 0)}


class _Surveyor:
    """Stands in for the random generator while the terrain is laid, to pick and note obstacles."""

    def __init__(self, course: WalkerCourse, random: np.random.Generator) -> None:
        self._course, self._random = course, random

    def __getattr__(self, name: str) -> Any:
        return getattr(self._random, name)

    def integers(self, low: int, high: int) -> int:
        course, cell = self._course, len(self._course.terrain_x)
        drawn = int(self._random.integers(low, high))
        if (low, high) == OBSTACLE_DRAW:
            if np.ptp(course.mix):
                drawn = 1 + int(self._random.choice(3, p=course.mix))
            course.obstacles.append(Obstacle(drawn, cell))
        elif (low, high) == GRASS_DRAW and course.obstacles:
            course.obstacles[-1].end = min(course.obstacles[-1].end, cell)
        return drawn
