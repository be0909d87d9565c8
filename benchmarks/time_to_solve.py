"""Seconds from the command's start to a model that reaches the task's threshold."""

import tyro

from benchmarks.harness import evaluated, header, peer, row, trained


def main(
    envs: tuple[str, ...] = ("BipedalWalker-v3",),
    algos: tuple[str, ...] = ("a3c", "ppo"),
    seeds: tuple[int, ...] = (21, 22, 23, 24, 25),
    peer_seeds: tuple[int, ...] = (21, 22, 23),
) -> None:
    """The peer is tuned for the walker, and runs only on it."""
    header("Task", "System", "Seed", "Solved", "Seconds", "Steps", "Mean of 100 episodes")

    def show(env: str, system: str, seed: int, result: dict) -> None:
        figures = f"{result['seconds']:.0f}", f"{result['steps']:,}", f"{result['mean_return']:.1f}"
        row(env, system, seed, "yes" if result["solved"] else "no", *figures)

    for env in envs:
        for algo in algos:
            for seed in seeds:
                flags = "--env", env, "--algo", algo, "--seed", seed, "--stop-when-solved"
                with trained(*flags) as (folder, summary):
                    show(env, algo, seed, summary | evaluated(folder))
        for seed in peer_seeds if env == "BipedalWalker-v3" else ():
            show(env, "Stable-Baselines3 PPO", seed, peer("ppo", env, "--seed", seed))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
