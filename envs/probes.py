"""Small tasks, each of which needs one idea."""

from typing import Any

import gymnasium as gym
import numpy as np

type Step = tuple[Any, float, bool, bool, dict[str, Any]]


class Places(gym.Env):
    """Numbered places, where every episode starts at 0."""

    def __init__(self, places: int, actions: int) -> None:
        self.observation_space = gym.spaces.Discrete(places)
        self.action_space = gym.spaces.Discrete(actions)
        self.place = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.place = 0
        return 0, {}

    def go(self, place: int, reward: float = 0.0, over: bool = False) -> Step:
        self.place = int(place)
        return self.place, float(reward), bool(over), False, {}


class Chain(Places):
    """The one action moves along, and the last step pays 1. It shows how fast value travels."""

    def __init__(self, length: int = 30) -> None:
        super().__init__(length + 1, 1)
        self.length = length

    def step(self, action: int) -> Step:
        over = self.place + 1 == self.length
        return self.go(self.place + 1, over, over)


class NoisyActions(Places):
    """Two steps. Each action of the second pays pure noise, so every true value is 0."""

    def __init__(self, actions: int = 10) -> None:
        super().__init__(3, actions)

    def step(self, action: int) -> Step:
        return self.go(2, self.np_random.normal(), True) if self.place else self.go(1)


class Corridor(Places):
    """Left or right. Only the far end pays, and single random steps hardly ever get there."""

    def __init__(self, length: int = 40) -> None:
        super().__init__(length + 1, 2)
        self.length = length

    def step(self, action: int) -> Step:
        place = max(self.place + 2 * action - 1, 0)
        return self.go(place, place == self.length, place == self.length)


class BlindCliffwalk(Places):
    """One wrong action ends the episode, and only a whole row of right ones pays 1.

    From Schaul et al., arXiv 1511.05952. The right action alternates.
    """

    def __init__(self, length: int = 10) -> None:
        super().__init__(length + 1, 2)
        self.length = length

    def step(self, action: int) -> Step:
        right = action == self.place % 2
        won = right and self.place + 1 == self.length
        return self.go(self.place + 1 if right else self.length, won, won or not right)


class DeepSea(Places):
    """Each step sinks a row and goes left for nothing, or right at a small cost.

    Going right every time pays 0.99 in all. Which action goes right differs from cell to cell, so
    random play takes 2^size episodes to find out. From Osband et al., arXiv 1806.03335.
    """

    def __init__(self, size: int = 14, layout: int = 0) -> None:
        super().__init__(size * size + 1, 2)
        self.size, self.right = size, np.random.default_rng(layout).integers(2, size=size * size)

    def step(self, action: int) -> Step:
        row, column = divmod(self.place, self.size)
        right = action == self.right[self.place]
        reward = right * ((column == self.size - 1) - 0.01 / self.size)
        if row == self.size - 1:
            return self.go(self.size**2, reward, True)
        return self.go((row + 1) * self.size + max(column + 2 * right - 1, 0), reward)


class Lock(Places):
    """A combination lock. The right action moves on, and any other goes back to the start.

    Only opening it pays, which random play takes actions^length steps to do.
    """

    def __init__(self, length: int = 20, actions: int = 3, layout: int = 0) -> None:
        super().__init__(length + 1, actions)
        self.code = np.random.default_rng(layout).integers(actions, size=length)

    def step(self, action: int) -> Step:
        place = self.place + 1 if action == self.code[self.place] else 0
        return self.go(place, place == len(self.code), place == len(self.code))


class Gamble(gym.Env):
    """One step. Action 0 pays 1. Action 1 pays 4 four times in five and else -6, so 2 on average.

    The observation is noise between -1 and 1, times `scale`, and means nothing.
    """

    def __init__(self, scale: float = 1.0) -> None:
        self.scale = scale
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
        self.action_space = gym.spaces.Discrete(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        return self.np_random.uniform(-self.scale, self.scale, 2).astype(np.float32), {}

    def step(self, action: int) -> Step:
        gamble = 4.0 if self.np_random.random() < 0.8 else -6.0
        return np.zeros(2, np.float32), gamble if action else 1.0, True, False, {}
