"""Start-up, memory, and the time that saving, evaluating and one action take."""

import contextlib
import json
import statistics
import subprocess
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import psutil
import tyro

import a3c
from a3c.runs.model_file import read_model, write_model
from benchmarks.harness import MAIN, ROOT, evaluated, header, row


def proportional_bytes(process: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            total += each.memory_full_info().pss
    return total


def main(env: str = "BipedalWalker-v3", seconds: float = 20) -> None:
    header("What", "Measured")
    times = timeit.repeat(lambda: subprocess.check_output([*MAIN, "--help"]), number=1, repeat=5)
    row("`--help`, median of 5", f"{statistics.median(times):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        flags = [
            "--env",
            env,
            "--no-preset",
            "--max-time",
            str(seconds),
            "--run-dir",
            folder,
            "--quiet",
        ]
        process, peak = psutil.Popen([*MAIN, *flags]), 0
        while process.poll() is None:
            time.sleep(1)
            peak = max(peak, proportional_bytes(process))
        summary = json.loads(Path(folder, "summary.json").read_text())
        policy, saved = a3c.load(folder), read_model(last := Path(folder, "last.safetensors"))
        saving = statistics.median(timeit.repeat(lambda: write_model(last, saved), number=1))
    row("First update", f"{summary['first_update_seconds']:.1f} s")
    row("Peak memory of all processes (PSS)", f"{peak / 1e9:.2f} GB")
    row("Saving a checkpoint", f"{saving * 1e3:.0f} ms")
    model = ROOT / "models" / f"{env}.safetensors"
    for how, evaluate in (("`eval`", evaluated), ("`a3c.evaluate`", a3c.evaluate)):
        row(f"{how}, 100 episodes", f"{timeit.timeit(partial(evaluate, model), number=1):.1f} s")
    observation = policy.make_env().reset(seed=0)[0]
    each = statistics.median(timeit.repeat(lambda: policy.act(observation), number=1000)) / 1000
    row("`policy.act`", f"{each * 1e6:.0f} µs")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
