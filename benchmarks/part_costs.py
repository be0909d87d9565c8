"""What `--aux` costs in throughput, on LunarLander with its preset."""

import tyro

from benchmarks.harness import header, row, trained

PARTS = ("", "rnd", "icm", "unreal")


def speed(algo: str, part: str, steps: int) -> float:
    flags = ["--env", "LunarLander-v3", "--algo", algo, "--total-steps", steps]
    flags += ["--eval-every", "1h", "--eval-episodes", 1, "--target-return", 1e9]
    # The simulator's cost depends on how well the lander flies, so nothing is let to learn.
    with trained(*flags, "--lr", 1e-9, *["--aux", part] * bool(part)) as (_, summary):
        return summary["steps_per_second"]


def main(algos: tuple[str, ...] = ("a3c", "ppo"), rounds: int = 4, steps: int = 100_000) -> None:
    header("Steps/s", "Plain", *PARTS[1:])
    for algo in algos:
        table = [[speed(algo, part, steps) for part in PARTS] for _ in range(rounds)]
        plain, *others = map(max, zip(*table, strict=True))  # other load only slows a run
        row(algo, f"{plain:,.0f}", *(f"{each:,.0f} ({each / plain - 1:+.0%})" for each in others))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
