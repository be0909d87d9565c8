"""Every GPU test and measurement. It exits with 0 only if all pass and meet their targets."""

import subprocess
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import tyro

from a3c.experience.backends import BACKENDS
from a3c.experience.task import open_task
from a3c.runtime.machine import usable_cores
from a3c.runtime.remote import in_parallel
from a3c.settings.groups import TaskSettings
from benchmarks.harness import ROOT, evaluated, header, row, trained

PONG = "PongNoFrameskip-v4"
EMULATOR_SECONDS, RESIDUAL_SECONDS, PONG_SECONDS = 8, 25, 180
WRAP_UP_SECONDS = 25  # past --max-time: starting Python, and the final evaluation


class Result(NamedTuple):
    name: str
    figure: str
    target: str = ""
    met: bool = True


def emulator_rate(size: int = 16) -> float:
    """One core's steps a second, with random actions and no network."""
    task, random = open_task(TaskSettings(PONG)), np.random.default_rng(0)
    envs = BACKENDS["ale"](task, size, 0, lambda: None)
    envs.reset()
    steps, began = 0, time.monotonic()
    while (seconds := time.monotonic() - began) < EMULATOR_SECONDS:
        envs.step(random.integers(task.spaces.actions.sizes[0], size=size))
        steps += size
    return steps / seconds


def tests() -> Iterator[Result]:
    processes = str(max(usable_cores() // 2, 1))
    command = sys.executable, "-m", "pytest", "-q", "-n", processes, "tests/runtime/test_gpu.py"
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
    last = done.stdout.strip().rpartition("\n")[2]
    yield Result("Tests", last, "all pass", not done.returncode and "skipped" not in last)


def pong(seed: int) -> Iterator[Result]:
    alone = sum(in_parallel([emulator_rate] * usable_cores()))
    yield Result("Pong's emulators alone, steps/s", f"{alone:,.0f}")
    flags = "--gpu-ids", 0, "--seed", seed, "--max-time", PONG_SECONDS - WRAP_UP_SECONDS
    began = time.monotonic()
    with trained("--env", PONG, *flags) as (folder, summary):
        seconds, score = time.monotonic() - began, evaluated(folder)["mean_return"]
    rate = summary["steps_per_second"]
    figure = f"{rate:,.0f}, or {rate / alone:.0%} of that"
    yield Result("Training on the GPU, steps/s", figure, "70%", rate >= 0.7 * alone)
    figure, met = f"{score:.1f}, {seconds:.0f} s", score >= 18 and seconds <= PONG_SECONDS
    yield Result("Its mean over 100 games, and the command's time", figure, "18, 180 s", met)


def residual(seed: int) -> Iterator[Result]:
    rates = []
    for gpu in (-1, 0):
        flags = "--gpu-ids", gpu, "--seed", seed, "--max-time", RESIDUAL_SECONDS
        with trained("--env", PONG, "--model", "impala", *flags) as (_, summary):
            rates.append(summary["steps_per_second"])
    cpu, gpu = rates
    yield Result("`--model impala` on the CPUs, steps/s", f"{cpu:,.0f}")
    yield Result("On the GPU", f"{gpu:,.0f}, or {gpu / cpu:.1f} times", "5 times", gpu >= 5 * cpu)


def duration(began: float) -> Iterator[Result]:
    minutes = (time.monotonic() - began) / 60
    yield Result("All of this, in minutes", f"{minutes:.1f}", "10", minutes < 10)


def main(seed: int = 1) -> None:
    if not torch.cuda.device_count():
        sys.exit("torch finds no GPU")
    header("Measurement", "Result", "Target", "Met")
    missed, began = False, time.monotonic()
    for part in (tests(), pong(seed), residual(seed), duration(began)):
        for name, figure, target, met in part:
            row(name, figure, target, ("Yes" if met else "No") if target else "")
            missed |= not met
    sys.exit(int(missed))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
