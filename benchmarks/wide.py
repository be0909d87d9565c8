"""Throughput away from the tuned settings, through the command line and through Python."""

import tempfile
import time
from typing import Any

import gymnasium as gym
import tyro

import a3c
from a3c.settings.fields import flag
from benchmarks.harness import ROOT, header, row, trained


class Slow(gym.Wrapper):
    """Spends a millisecond of Python on every step."""

    def step(self, action: Any) -> Any:
        until = time.perf_counter() + 1e-3
        while time.perf_counter() < until:
            pass
        return self.env.step(action)


CASES: dict[str, dict[str, Any]] = {
    "The defaults": {},
    "A step takes 1 ms of Python": {"wrappers": "benchmarks.wide:Slow"},
    "Ten times the weights": {"hidden_size": 216},
    "Ten times the environments": {"envs_per_worker": 160},
    "A switch over two bases": {"basis": sorted((ROOT / "models").glob("*.safetensors"))},
}


def main(seconds: float = 10) -> None:
    """All on BipedalWalker, without its preset."""
    header("Case", "Steps/s, command", "Steps/s, `a3c.train`", "Time in the simulator")
    for name, options in CASES.items():
        usual = {"env": "BipedalWalker-v3", "max_time": seconds, "eval_episodes": 1}
        options = usual | {"target_return": 1e9} | options
        words = ["--no-preset"]
        for key, value in options.items():
            words += [flag(key), *(value if isinstance(value, list) else [value])]
        with trained(*words) as (_, command), tempfile.TemporaryDirectory() as folder:
            python = a3c.train(**options, preset=False, quiet=True, run_dir=folder)
        speeds = command["steps_per_second"], python.steps_per_second
        row(name, *(f"{speed:,.0f}" for speed in speeds), f"{command['simulator_share']:.0%}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
