"""A new maze in every episode, so that a policy must plan and cannot learn by rote."""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))  # up, right, down, left
COLOURS = np.array([(50, 50, 60), (60, 180, 90), (230, 90, 60)])
type Cell = tuple[int, int]


class Maze(gym.Env):
    """Reaching the goal pays 1 and ends the episode. A step into a wall or the edge stays put.

    The observation is size x size x 3: walls, the goal and the agent. `info["label"]` is a first
    step of a shortest path. With `levels`, every episode is one of that many fixed mazes. The
    time limit of 40 steps suits the usual size.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(
        self,
        size: int = 8,
        walls: float = 0.3,
        levels: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        if not 4 <= size <= 256 or not 0 <= walls <= 0.4 or (levels or 1) < 1:
            raise ValueError("size should be 4 to 256, walls 0 to 0.4, and levels at least 1")
        self.size, self.walls, self.levels, self.render_mode = size, walls, levels, render_mode
        self.observation_space = gym.spaces.Box(0, 1, (size, size, 3))
        self.action_space = gym.spaces.Discrete(len(MOVES))
        self._map = np.zeros((size, size, 3), np.float32)
        self._ways: dict[Cell, int] = {}
        self._cell = self._goal = (0, 0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        random, self._ways = self.np_random, {}
        if self.levels:
            random = np.random.default_rng(int(random.integers(self.levels)))
        while len(self._ways) < self.size**2 // 4:  # or the goal is walled in
            walls = random.random((self.size, self.size)) < self.walls
            self._goal = divmod(int(random.integers(self.size**2)), self.size)
            walls[self._goal] = False
            self._ways = _ways_to(self._goal, walls)
        self._cell = list(self._ways)[random.integers(1, len(self._ways))]
        self._map[...] = 0
        self._map[..., 0], self._map[*self._goal, 1] = walls, 1
        return self._observe(), {"label": self._ways[self._cell]}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        ahead = self._cell[0] + MOVES[action][0], self._cell[1] + MOVES[action][1]
        self._cell = ahead if ahead in self._ways else self._cell
        there = self._cell == self._goal
        return self._observe(), float(there), there, False, {"label": self._ways[self._cell]}

    def render(self) -> Any:
        cells = np.full((self.size, self.size, 3), 245, np.uint8)
        for channel, colour in zip(self._observe().transpose(2, 0, 1), COLOURS, strict=True):
            cells[channel > 0] = colour
        return cells.repeat(32, 0).repeat(32, 1)

    def _observe(self) -> np.ndarray:
        observation = self._map.copy()
        observation[*self._cell, 2] = 1
        return observation


def _ways_to(goal: Cell, walls: np.ndarray) -> dict[Cell, int]:
    """For each cell that the goal can be reached from, nearest first, the move to make there."""
    free = {(row, column) for row, column in np.argwhere(~walls).tolist()}
    ways, queue = {goal: -1}, deque([goal])
    while queue:
        row, column = queue.popleft()
        for move, (down, right) in enumerate(MOVES):
            if (cell := (row - down, column - right)) in free and cell not in ways:
                ways[cell] = move
                queue.append(cell)
    return ways
