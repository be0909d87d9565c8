"""What surviving faults costs, as a part of throughput."""

import contextlib
import statistics
import tempfile
import time
from unittest.mock import patch

import tyro

import a3c
from a3c.experience import actor
from a3c.runtime.counters import _Heartbeat
from a3c.runtime.machine import usable_cores
from a3c.runtime.worker import Worker
from benchmarks.harness import header, row
from benchmarks.soak import launch


def unguarded() -> contextlib.ExitStack:
    """Takes out the heartbeat and the checks of every observation, reward and action."""
    stack = contextlib.ExitStack()
    for owner, name, stub in (
        (_Heartbeat, "__call__", lambda self: None),
        (actor.Actor, "_cleaned", lambda self, values: (values, self._none)),
        (actor, "finite", lambda action: action),
    ):
        stack.enter_context(patch.object(owner, name, stub))
    return stack


def in_a_worker(env: str, seconds: float) -> float:
    """Rollouts alternate between guarded and not, so that the machine's drift cancels."""
    work, times = Worker.work, []

    def timed(worker: Worker) -> bool:
        # In the order A B B A, lest some periodic cost always fall on one side.
        with unguarded() if len(times) % 4 in (1, 2) else contextlib.nullcontext():
            began = time.perf_counter()
            going_on = work(worker)
            times.append(time.perf_counter() - began)
        return going_on

    with patch.object(Worker, "work", timed), tempfile.TemporaryDirectory() as folder:
        quiet = {"debug": True, "quiet": True, "eval_every": "1h", "target_return": 1e9}
        a3c.train(env, max_time=seconds, eval_episodes=1, run_dir=folder, **quiet)
    fours = zip(*(times[start::4] for start in range(4)), strict=False)
    return statistics.median((a + d) / (b + c) for a, b, c, d in fours) - 1


def in_the_main_process(env: str, seconds: float) -> float:
    """Its part of the cores, with checkpoints three times as often as by default."""
    with tempfile.TemporaryDirectory() as folder:
        main = launch(
            "--env", env, "--run-dir", folder, "--max-time", "1h", "--checkpoint-every", 10
        )
        time.sleep(5)
        before = sum(main.cpu_times()[:2])
        time.sleep(seconds)
        spent = sum(main.cpu_times()[:2]) - before
        main.terminate()
        main.wait()
    return spent / (seconds * usable_cores())


def main(envs: tuple[str, ...] = ("BipedalWalker-v3", "CartPole-v1"), seconds: float = 10) -> None:
    header("Task", "Guards and heartbeats", "Supervision, logs and checkpoints")
    for env in envs:
        row(env, f"{in_a_worker(env, seconds):.1%}", f"{in_the_main_process(env, seconds):.1%}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
