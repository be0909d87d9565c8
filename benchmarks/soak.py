"""Long runs under abuse, and left alone."""

import contextlib
import json
import os
import random
import signal
import tempfile
import time
from collections import Counter
from multiprocessing import get_context
from pathlib import Path

import psutil
import tyro

import a3c
from a3c.runs.model_file import SavedModel, read_model, write_model
from benchmarks.harness import MAIN, evaluated, header, row, trained

WALKER = ("--env", "BipedalWalker-v3")


def launch(*flags: object) -> psutil.Popen:
    return psutil.Popen([*MAIN, *map(str, flags), "--quiet"], start_new_session=True)


def members(session: int) -> list[psutil.Process]:
    """The living processes of a run that `launch` started, orphans too."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def orphans(main: psutil.Popen) -> int:
    """How many of a run's processes outlive its main one by five seconds. They are then killed."""
    main.wait()
    deadline = time.monotonic() + 5
    while members(main.pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in (left := members(main.pid)):
        process.kill()
    return len(left)


def chaos(minutes: float = 20, seed: int = 1) -> None:
    """Kill or stop a random process every 2 to 8 seconds, and resume whenever the main one goes."""
    dice, tally = random.Random(seed), Counter({"orphans": 0, "unreadable checkpoints": 0})
    with tempfile.TemporaryDirectory() as folder:
        # The restart limit is there to end hopeless runs, and this one only looks hopeless.
        flags = *WALKER, "--run-dir", folder, "--seed", seed, "--total-steps", 10**7
        flags += "--checkpoint-every", 2, "--stall-timeout", 5, "--max-restarts", 1000
        main, end = launch(*flags), time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            time.sleep(dice.uniform(2, 8))
            with contextlib.suppress(psutil.Error, IndexError):
                ours = [p for p in members(main.pid) if "resource_tracker" not in str(p.cmdline())]
                victim = dice.choice(ours)
                blow = dice.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
                is_main = victim.pid == main.pid
                victim.send_signal(blow)
                tally[f"{blow.name} to {'the main process' if is_main else 'a child'}"] += 1
                if is_main and blow == signal.SIGSTOP:
                    time.sleep(dice.uniform(1, 7))
                    victim.resume()
                elif is_main:
                    main.wait()
            if main.poll() is not None:
                tally[f"exits with code {int(main.returncode)}"] += 1
                tally["orphans"] += orphans(main)
                saved = Path(folder, "last.safetensors").exists()
                main = launch(*(("--resume", folder) if saved else flags))
            for file in Path(folder).glob("*.safetensors"):
                try:
                    a3c.load(file)
                except a3c.UsageError:
                    tally["unreadable checkpoints"] += 1
        time.sleep(5)
        main.terminate()
        tally["orphans"] += orphans(main)
        header("What", "Count")
        for name, count in sorted(tally.items()):
            row(name, count)
        row("steps", f"{read_model(Path(folder, 'last.safetensors')).record['steps']:,}")
        row("mean of 100 episodes", f"{evaluated(Path(folder))['mean_return']:.1f}")


def _save_for_ever(path: Path, model: SavedModel) -> None:
    while True:
        write_model(path, model)


def saves(kills: int = 200, seed: int = 1) -> None:
    """Kill a process in the middle of writing a checkpoint, again and again."""
    dice, landed, broken = random.Random(seed), 0, 0
    context = get_context("forkserver")
    context.set_forkserver_preload(["a3c.api"])
    with trained(*WALKER, "--total-steps", 1, "--eval-episodes", 1) as (folder, _):
        path, draft = folder / "last.safetensors", folder / ".last.safetensors.part"
        model = read_model(path)
        while landed < kills:
            draft.unlink(missing_ok=True)
            saver = context.Process(target=_save_for_ever, args=(path, model))
            saver.start()
            while not draft.exists():
                time.sleep(0.0002)
            time.sleep(dice.uniform(0, 0.01))
            saver.kill()
            saver.join()
            landed += draft.exists()
            try:
                read_model(path)
            except a3c.UsageError:
                broken += 1
    header("Kills that left a half-written draft", "Broken checkpoints")
    row(landed, broken)


def steady(env: str = "CartPole-v1", minutes: int = 20, max_episode_length: int = 8) -> None:
    """Memory, descriptors and log sizes of an undisturbed run. Short episodes are the hard case."""
    header("Minute", "Memory (USS), MB", "Descriptors", "Logs and metrics, kB")
    with tempfile.TemporaryDirectory() as folder:
        flags = "--env", env, "--max-episode-length", max_episode_length, "--run-dir", folder
        main, began = launch(*flags, "--max-time", 60 * minutes + 30), time.monotonic()
        for minute in sorted({2, minutes // 2, minutes - 1, minutes}):
            time.sleep(max(began + 60 * minute - time.monotonic(), 0))
            processes = members(main.pid)
            memory = sum(process.memory_full_info().uss for process in processes)
            files = [p for p in Path(folder).rglob("*") if "safetensors" not in p.name]
            logs = sum(path.stat().st_size for path in files if path.is_file())
            descriptors = sum(process.num_fds() for process in processes)
            row(minute, f"{memory / 1e6:.0f}", descriptors, f"{logs / 1e3:.0f}")
        main.terminate()
        main.wait()


def resume(env: str = "BipedalWalker-v3", steps: int = 800_000, seeds: int = 3) -> None:
    """A run killed half-way and resumed, beside one left alone."""
    header("Seed", "Left alone", "Killed half-way and resumed")
    for seed in range(1, seeds + 1):
        flags = "--env", env, "--seed", seed, "--total-steps", steps, "--target-return", 1e9
        with trained(*flags) as (folder, _):
            alone = evaluated(folder, "--episodes", 50)
        with tempfile.TemporaryDirectory() as name:
            last = Path(name, "last.safetensors")
            main = launch(*flags, "--run-dir", name, "--checkpoint-every", 1)
            while not last.exists() or read_model(last).record["steps"] < steps / 2:
                time.sleep(0.5)
            main.kill()
            orphans(main)
            launch("--resume", name).wait()
            assert json.loads(Path(name, "summary.json").read_text())["steps"] >= steps
            resumed = evaluated(Path(name), "--episodes", 50)
        cells = [f"{r['mean_return']:.1f} ± {r['standard_error']:.1f}" for r in (alone, resumed)]
        row(seed, *cells)


if __name__ == "__main__":
    commands = {command.__name__: command for command in (chaos, saves, steady, resume)}
    tyro.extras.subcommand_cli_from_dict(commands, description=__doc__)
