"""What a Dict observation costs beside the same numbers in a Box, on a task that costs nothing."""

import statistics
import tempfile
from typing import Any

import gymnasium as gym
import numpy as np

import a3c
from benchmarks.harness import header, row

PARTS = {"position": slice(0, 8), "sensors": slice(8, 20), "speed": slice(20, 24)}


class Noise(gym.Env):
    action_space = gym.spaces.Discrete(4)

    def __init__(self, split: bool) -> None:
        self.split = split
        boxes = {key: gym.spaces.Box(0, 1, (at.stop - at.start,)) for key, at in PARTS.items()}
        self.observation_space = gym.spaces.Dict(boxes) if split else gym.spaces.Box(0, 1, (24,))

    def observe(self) -> Any:
        values = self.np_random.random(24, np.float32)
        return {key: values[at] for key, at in PARTS.items()} if self.split else values

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        return self.observe(), {}

    def step(self, action: int) -> Any:
        return self.observe(), float(action == 0), False, False, {}


def speed(split: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        options = {"max_episode_length": 200, "total_steps": 300_000, "quiet": True}
        return a3c.train(lambda: Noise(split), run_dir=folder, **options).steps_per_second


if __name__ == "__main__":
    pairs = [(speed(False), speed(True)) for _ in range(3)]
    box, split = map(statistics.median, zip(*pairs, strict=True))
    header("Box, steps/s", "Dict of three boxes, steps/s", "Extra time for each step")
    row(f"{box:,.0f}", f"{split:,.0f}", f"{box / split - 1:.0%}")
