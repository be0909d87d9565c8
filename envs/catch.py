"""A game small enough to learn from pixels in seconds."""

from typing import Any

import gymnasium as gym
import numpy as np

SIDE, CELL, BALLS = 8, 4, 5


class Catch(gym.Env):
    """Five balls fall in turn on a screen of 8 x 8 cells, each 4 x 4 pixels.

    The actions move a paddle in the bottom row left, not at all, or right. The step after a ball
    has come to rest in the row above pays 1 if the paddle was under it, and else -1.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(0, 255, (SIDE * CELL, SIDE * CELL), np.uint8)
        self.action_space = gym.spaces.Discrete(3)
        self._paddle = self._column = self._row = self._balls = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._paddle, self._balls = SIDE // 2, 0
        self._drop()
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward = 0.0
        self._row += 1
        if self._row == SIDE - 1:
            reward, self._balls = 1.0 if self._paddle == self._column else -1.0, self._balls + 1
            self._drop()
        self._paddle = min(max(self._paddle + int(action) - 1, 0), SIDE - 1)
        return self._observe(), reward, self._balls == BALLS, False, {}

    def render(self) -> Any:
        return np.dstack([self._observe().repeat(8, 0).repeat(8, 1)] * 3)

    def _drop(self) -> None:
        """Always within the paddle's reach."""
        ends = max(self._paddle - 5, 0), min(self._paddle + 6, SIDE)
        self._row, self._column = 0, int(self.np_random.integers(*ends))

    def _observe(self) -> np.ndarray:
        cells = np.zeros((SIDE, SIDE), np.uint8)
        cells[self._row, self._column] = cells[-1, self._paddle] = 255
        return cells.repeat(CELL, 0).repeat(CELL, 1)
