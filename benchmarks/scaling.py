"""Steps a second against the number of workers, on the CPU and on a GPU."""

import tyro

from benchmarks.harness import header, row, trained


def main(
    env: str = "BipedalWalker-v3",
    workers: tuple[int, ...] = (1, 4, 16),
    gpu_ids: tuple[int, ...] = (-1, 0),
    seconds: float = 13,
    flags: tuple[str, ...] = (),
) -> None:
    """`flags` go to every run, as in `--flags hidden-size=1024 algo=ppo`."""
    header("Task", "Device", *workers)
    usual = ["--env", env, "--max-time", seconds, "--target-return", 1e9, "--eval-episodes", 1]
    usual += [f"--{flag}" for flag in flags]
    for gpu in gpu_ids:
        speeds = []
        for count in workers:
            with trained(*usual, "--workers", count, "--gpu-ids", gpu) as (_, summary):
                speeds.append(f"{summary['steps_per_second']:,.0f}")
        row(" ".join([env, *flags]), "CPU" if gpu < 0 else "GPU", *speeds)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
