"""`sac` and `--her` with no preset, against SBX and Stable-Baselines3 with the zoo's settings.

Gymnasium-Robotics 1.4.2 fails on MuJoCo 4, so its tasks need an older one, such as 3.8.
"""

import sys
import time
from typing import Any, NamedTuple

import tyro

from benchmarks.harness import evaluated, header, json_of, row, trained

WRAP_UP_SECONDS = 5  # of our command, past --max-time


class Case(NamedTuple):
    flags: tuple[str, ...]
    seconds: float  # for our whole command
    peers: tuple[str, ...]
    peer_seconds: float = 240  # with goals, a peer stops once 90% of episodes succeed


SAC, HER = ("--algo", "sac"), ("--her", "--best-by", "info/is_success")
RUNNER = Case(SAC, 59, ("sbx-sac", "sbx-tqc", "sb3-sac"))
CASES = {
    "HalfCheetah-v5": RUNNER,
    "Hopper-v5": RUNNER,
    "Humanoid-v5": RUNNER,
    "benchmarks.tasks:reacher_hard": RUNNER,
    "a3c_envs:a3c/BitFlip-v0": Case(("--algo", "dqn", *HER), 20, ("sb3-dqn",)),
    "gymnasium_robotics:FetchReach-v4": Case((*SAC, *HER), 20, ("sb3-sac", "sb3-tqc")),
    "highway_env:parking-v0": Case((*SAC, *HER), 360, ("sb3-tqc",), 770),
    "gymnasium_robotics:FetchPush-v4": Case((*SAC, *HER), 120, ()),
}


def ours(env: str, case: Case, seed: int) -> dict[str, Any]:
    flags = "--no-preset", "--max-time", case.seconds - WRAP_UP_SECONDS, "--seed", seed
    began = time.monotonic()
    with trained("--env", env, *case.flags, *flags) as (folder, summary):
        seconds = time.monotonic() - began
        result = evaluated(folder, "--trust", "--episodes", 100 if "--her" in case.flags else 20)
    success = result["info"].get("is_success")
    return result | {"seconds": seconds, "steps": summary["steps"], "success": success}


def theirs(env: str, case: Case, seed: int, peer: str) -> dict[str, Any]:
    flags = "--peer", peer, "--env", env, "--seed", seed, "--seconds", case.peer_seconds
    return json_of([sys.executable, "-m", "benchmarks.peers.off_policy", *flags])


def main(
    envs: tuple[str, ...] = tuple(CASES),
    systems: tuple[str, ...] = (),
    seeds: tuple[int, ...] = (11, 12, 13),
) -> None:
    """`systems` has "ours" or names of peers. Without it, a task is raced by all of its own."""
    header("Task", "System", "Seed", "Seconds", "Steps", "Return", "Success")
    for env in envs:
        case = CASES[env]
        for system in systems or ("ours", *case.peers):
            for seed in seeds:
                run = ours(env, case, seed) if system == "ours" else theirs(env, case, seed, system)
                figures = f"{run['seconds']:.0f}", f"{run['steps']:,}", f"{run['mean_return']:,.1f}"
                success = f"{run['success']:.0%}" if "--her" in case.flags else ""
                row(env, system, seed, *figures, success)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
