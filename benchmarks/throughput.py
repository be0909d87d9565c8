"""Steps a second, beside Stable-Baselines3's A2C and the simulator's own rate."""

import sys
import time
from contextlib import closing

import numpy as np
import tyro

from a3c.experience.backends import BACKENDS, choose_backend
from a3c.experience.task import Task, open_task
from a3c.settings.groups import TaskSettings
from benchmarks.harness import header, json_of, row, trained


def ceiling(task: Task, backend: str, seconds: float) -> float:
    """Steps a second of 32 environments on one core, with random actions and no network."""
    space = task.spaces.action_space
    actions = [np.array([space.sample() for _ in range(32)]) for _ in range(50)]
    with closing(BACKENDS[backend](task, 32, 1, lambda: None)) as batch:
        batch.reset()
        began, steps = time.perf_counter(), 0
        while time.perf_counter() - began < seconds:
            for action in actions:
                outcome = batch.step(action)
                steps += 32 - np.count_nonzero(outcome.terminated | outcome.truncated)
        return steps / (time.perf_counter() - began)


def main(
    env: str = "BipedalWalker-v3", seconds: float = 20, workers: tuple[int, ...] = (1, 2)
) -> None:
    task = open_task(TaskSettings(env=env))
    header("System", "Simulator", "Steps/s", "Time in the simulator")
    backends = {choose_backend(task, wanted): wanted for wanted in ("auto", "gymnasium")}
    for backend, wanted in backends.items():
        row("The simulator alone, one core", backend, f"{ceiling(task, backend, 3):,.0f}", "")
        for count in workers:
            flags = "--backend", wanted, "--workers", count, "--max-time", seconds
            with trained("--env", env, *flags, "--target-return", 1e9) as (_, summary):
                speed, share = summary["steps_per_second"], summary["simulator_share"]
                row(f"a3c, --workers {count}", backend, f"{speed:,.0f}", f"{share:.0%}")
    for threads in (1, 2):
        peer = sys.executable, "-m", "benchmarks.peers.sb3", "speed", "--env", env
        speed = json_of([*peer, "--seconds", seconds / 2, "--threads", threads])["steps_per_second"]
        row(f"Stable-Baselines3 A2C, torch threads: {threads}", "gymnasium", f"{speed:,.0f}", "")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
