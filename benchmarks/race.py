"""Seconds from a command's start to a model that reaches a score, for us and for our peers.

Each run's result and curve is also kept in runs/races, for `benchmarks.curves`.
"""

import json
import shutil
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import tyro

from a3c.runs.model_file import read_model
from benchmarks.harness import ROOT, evaluated, header, json_of, row, trained

RESULTS = ROOT / "runs" / "races"
SB3 = sys.executable, "-m", "benchmarks.peers.sb3", "race"
PEERS = {
    "sb3": SB3,
    **{f"sb3-{algo}": (*SB3, "--algo", algo) for algo in ("lstm", "dqn", "ddpg")},
    "sample-factory": (ROOT / ".venv-appo/bin/python", "-m", "benchmarks.peers.appo"),
}


@dataclass(frozen=True)
class Race:
    targets: dict[str, float]  # by task
    peers: tuple[str, ...] = ("sb3",)
    limit: float = 120  # seconds that a peer is given
    seeds: tuple[int, ...] = (41, 42, 43)
    flags: tuple[str, ...] = ()
    episodes: int = 100
    methods: tuple[str, ...] = ("ppo", "a3c")


RACES = {
    "walker": Race({"BipedalWalker-v3": 300}, seeds=(51, 52, 53, 54, 55)),
    "walker-lstm": Race(
        {"BipedalWalker-v3": 300},
        peers=("sb3-lstm", "sample-factory"),
        flags=("--lstm", "--backend", "gymnasium"),
    ),
    "hardcore": Race({"BipedalWalkerHardcore-v3": 300}, peers=(), seeds=(33, 34), episodes=500),
    "pong": Race({"PongNoFrameskip-v4": 18}, peers=()),
    "classic": Race(
        {
            "CartPole-v1": 475,
            "Acrobot-v1": -100,
            "Pendulum-v1": -200,
            "LunarLander-v3": 200,
            "LunarLanderContinuous-v3": 200,
        },
        limit=30,
        seeds=(31, 32, 33),
    ),
    # The returns that the zoo publishes for its PPO after a million steps.
    "mujoco": Race({"HalfCheetah-v5": 5819, "Hopper-v5": 2410, "Walker2d-v5": 3479}),
    "dqn": Race({"CartPole-v1": 475, "LunarLander-v3": 200}, ("sb3-dqn",), methods=("dqn",)),
    "ddpg": Race({"Pendulum-v1": -200}, ("sb3-ddpg",), methods=("ddpg",)),
    "value": Race({"CartPole-v1": 475}, (), methods=("nstep-q", "bootstrapped-dqn", "iqn", "eqn")),
    "noisy": Race({"CartPole-v1": 475}, (), methods=("dqn",), flags=("--noisy",)),
}


def ours(race: Race, env: str, algo: str, seed: int, keep: Path) -> dict[str, Any]:
    """`seconds` is when the test process took the snapshot that became the best model."""
    target = race.targets[env]
    flags = "--env", env, "--algo", algo, "--seed", seed, "--target-return", target, *race.flags
    with trained(*flags, "--stop-when-solved") as (folder, summary):
        mean = evaluated(folder, "--episodes", race.episodes)["mean_return"]
        record = read_model(shutil.copy(folder / "best.safetensors", keep)).record
        rows = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
        return {
            "solved": mean >= target,
            "mean_return": mean,
            "seconds": record["seconds"],
            "steps": record["steps"],
            "start_up_seconds": summary["first_update_seconds"],
            "command_seconds": summary["seconds"],
            "curve": [(r["seconds"], r["mean_return"]) for r in rows if r["source"] == "test"],
        }


def results(name: str, race: Race, env: str, system: str) -> Iterator:
    for seed in race.seeds:
        path = RESULTS / name / env / system / f"{seed}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        if system in PEERS:
            flags = (
                "--env",
                env,
                "--seed",
                seed,
                "--target",
                race.targets[env],
                "--limit",
                race.limit,
            )
            result = json_of([*PEERS[system], *flags])
        else:
            result = ours(race, env, system, seed, path.with_suffix(".safetensors"))
        path.write_text(json.dumps(result))
        yield result


def median(runs: list[dict[str, Any]], key: str) -> str:
    return f"{statistics.median(run[key] for run in runs):.1f}" if key in runs[0] else ""


def cell(run: dict[str, Any]) -> str:
    return f"{'' if run['solved'] else 'not by '}{run['seconds']:.1f} s: {run['mean_return']:.0f}"


def main(
    name: Literal[tuple(RACES)],  # type: ignore[valid-type]
    /,
    systems: tuple[str, ...] = (),
    envs: tuple[str, ...] = (),
    seeds: tuple[int, ...] = (),
    limit: float | None = None,
    max_time: str | None = None,
) -> None:
    """Without flags, a race has all its tasks and seeds, for its methods and its peers.

    `limit` is the seconds that a peer gets, and `max_time` replaces our preset's budget.
    """
    race = RACES[name]
    flags = race.flags + (("--max-time", max_time) if max_time else ())
    race = replace(race, seeds=seeds or race.seeds, limit=limit or race.limit, flags=flags)
    medians = {"Median": "seconds", "Of it, start-up": "start_up_seconds"}
    medians["Command ends"] = "command_seconds"
    header("Task", "System", *(f"Seed {seed}" for seed in race.seeds), *medians)
    for env in envs or race.targets:
        for system in systems or (*race.methods, *race.peers):
            runs = list(results(name, race, env, system))
            row(env, system, *map(cell, runs), *(median(runs, key) for key in medians.values()))


if __name__ == "__main__":
    tyro.cli(main)
