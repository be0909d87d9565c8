"""Sixteen public tasks, for two minutes each with no preset.

A task's share is (score - random play) / (goal - random play), at most 1, and the suite's score is
the mean share. Each run's result is kept in the folder, so the same command goes on where it was.
"""

import json
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tyro
from matplotlib.figure import Figure

from a3c.experience.envpool_tasks import EnvPoolTask
from a3c.runs.folder import RunFolder
from a3c.runs.model_file import read_model
from benchmarks.harness import ROOT, evaluated, header, row, trained

EPISODES = 20
TRAINING_SHARE = 0.93  # of a command's time; the rest is for the final evaluation


class Entry(NamedTuple):
    env: str
    random: float
    goal: float

    def share(self, score: float) -> float:
        return min((score - self.random) / (self.goal - self.random), 1)


SUITE = {
    "HalfCheetah": Entry("HalfCheetah-v5", -290, 8000),
    "Hopper": Entry("Hopper-v5", 17, 3700),
    "Ant": Entry("Ant-v5", -41, 5000),
    "Humanoid": Entry("Humanoid-v5", 119, 5000),
    "Swimmer": Entry("Swimmer-v5", 5, 280),
    "cheetah-run": Entry("benchmarks.tasks:cheetah_run", 4, 850),
    "reacher-hard": Entry("benchmarks.tasks:reacher_hard", 4, 950),
    "BipedalWalker": Entry("BipedalWalker-v3", -95, 320),
    "LunarLander": Entry("LunarLander-v3", -163, 285),
    "Breakout": Entry("benchmarks.tasks:minatar_breakout", 0.4, 50),
    "Asterix": Entry("benchmarks.tasks:minatar_asterix", 0.3, 20),
    "DoorKey": Entry("benchmarks.tasks:door_key", 0, 0.95),
    "CountRecall": Entry("benchmarks.tasks:count_recall", -0.94, 0.5),
    "highway": Entry("highway_env:highway-fast-v0", 10, 24),
    "parking": Entry("highway_env:parking-v0", -52, -8),
    "Inventory": Entry("a3c/Inventory-v0", -182_700, 121_400),
}

type Results = dict[str, dict[str, list[dict[str, Any]]]]  # by task and method, for each seed


def result(name: str, algo: str, seed: int, seconds: float, folder: Path) -> dict[str, Any]:
    """One run's result, which is trained for unless the folder has it."""
    path = folder / f"{name}-{algo}-{seconds:g}s-{seed}.json"
    if not path.exists():
        flags = "--algo", algo, "--seed", seed, "--max-time", TRAINING_SHARE * seconds
        began = time.monotonic()
        with trained("--env", SUITE[name].env, "--no-preset", *flags) as (run, summary):
            found = {"seconds": time.monotonic() - began, "steps": summary["steps"]}
            found["method"] = read_model(RunFolder(run).last, {"trust": True}).spec.settings.algo
            found["score"] = evaluated(run, "--trust", "--episodes", EPISODES)["mean_return"]
        draft = path.with_suffix(".tmp")
        draft.write_text(json.dumps(found))
        draft.replace(path)
    return json.loads(path.read_text())


def shares(name: str, runs: list[dict[str, Any]]) -> list[float]:
    return [SUITE[name].share(run["score"]) for run in runs]


def machine_speed(size: int = 16) -> float:
    """The steps a second of EnvPool's walker on one core, acting at random."""
    envs, random = EnvPoolTask("BipedalWalker-v3", size), np.random.default_rng(0)
    envs.reset(seed=0)
    steps, began = 2000, time.monotonic()
    for _ in range(steps):
        envs.step(random.uniform(-1, 1, (size, 4)))
    return steps * size / (time.monotonic() - began)


def draw(results: Results, algos: tuple[str, ...], picture: Path) -> None:
    figure = Figure((7, 1 + 0.2 * len(results) * len(algos)), layout="constrained")
    axes, height = figure.add_subplot(), 0.8 / len(algos)
    for index, algo in enumerate(algos):
        found = [shares(name, runs[algo]) for name, runs in results.items()]
        places = np.arange(len(found)) - 0.4 + (index + 0.5) * height
        means = np.mean(found, 1)
        axes.barh(places, means, height, label=f"{algo}: {means.mean():.2f}")
        axes.plot(found, places, "k|", markersize=4)
    axes.set_yticks(range(len(results)), list(results))
    axes.set(xlabel="Share of the way from random play to the goal", xlim=(0, 1.01))
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(algos))
    figure.savefig(picture, dpi=90)


def main(
    algos: tuple[str, ...] = ("auto", "a3c"),
    tasks: tuple[str, ...] = tuple(SUITE),
    seeds: tuple[int, ...] = (1, 2, 3),
    seconds: float = 120,
    folder: Path = ROOT / "runs" / "suite",
) -> None:
    if unknown := set(tasks) - SUITE.keys():
        raise SystemExit(f"the suite has no {', '.join(unknown)}; it has {', '.join(SUITE)}")
    folder.mkdir(parents=True, exist_ok=True)
    print(f"EnvPool's walker takes {machine_speed():,.0f} random steps a second on one core.\n")
    header("Task", "Random", "Goal", *(title for a in algos for title in (f"`{a}`", "Share")))
    results: Results = {}
    for name in tasks:
        results[name] = {a: [result(name, a, s, seconds, folder) for s in seeds] for a in algos}
        cells = []
        for algo, runs in results[name].items():
            picked = "".join(sorted({f" (`{run['method']}`)" for run in runs if algo == "auto"}))
            scores = ", ".join(
                f"{run['score']:,.{0 if abs(run['score']) > 99 else 2}f}" for run in runs
            )
            cells += [scores + picked, f"{statistics.fmean(shares(name, runs)):.2f}"]
        row(name, f"{SUITE[name].random:,g}", f"{SUITE[name].goal:,g}", *cells)
    means = (np.mean([shares(name, runs[a]) for name, runs in results.items()]) for a in algos)
    row("**Score**", "", "", *(cell for mean in means for cell in ("", f"**{mean:.2f}**")))
    draw(results, algos, folder / "suite.png")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
