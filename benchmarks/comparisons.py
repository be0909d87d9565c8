"""A method with a part beside the same method without it, through the command line."""

from dataclasses import dataclass

import tyro

from benchmarks.harness import evaluated, header, row, trained

TIMED = "--stop-when-solved --max-time 5m"
MINIGRID = "--wrappers minigrid.wrappers:ImgObsWrapper --activation relu --hidden-size 128"
CATCH = "--env a3c/Catch-v0 --total-steps"
UNREAL = ("", "--aux unreal")


@dataclass(frozen=True)
class Comparison:
    flags: str
    variants: tuple[str, ...]
    tests: tuple[str, ...] = ("",)  # flags of `eval`, for each score


COMPARISONS = {
    "mountain-car": Comparison(
        f"--env MountainCar-v0 --algo ppo --no-lstm {TIMED}", ("", "--aux rnd", "--aux icm")
    ),
    "key-corridor": Comparison(
        f"--env MiniGrid-KeyCorridorS3R3-v0 {MINIGRID} --algo ppo --no-lstm {TIMED} "
        "--target-return 0.8",
        ("--aux rnd", ""),
    ),
    **{
        f"catch-{steps}{memory[1:]}": Comparison(f"{CATCH} {steps} {memory}", UNREAL)
        for steps in (15_000, 40_000)
        for memory in ("--no-lstm", "--lstm")
    },
    "pong": Comparison(
        "--env PongNoFrameskip-v4 --algo ppo --total-steps 2e5 --eval-every 1h --eval-episodes 1",
        UNREAL,
        ("--episodes 10",),
    ),
    "levels": Comparison(
        "--env a3c/Maze-v0 --env-kwargs levels=100 --total-steps 3e5 --hidden-size 128",
        ("--algo ppo", "--algo daac"),
        ("--episodes 500", "--episodes 500 --env-kwargs levels=null"),
    ),
    "lock": Comparison(
        "--env a3c/Lock-v0 --env-kwargs length=12",
        ("--algo hdqn", "--algo hdqn --bonus 0", "--algo dqn --n-step 1 --target-every 10"),
    ),
    "cart-pole": Comparison("--env CartPole-v1 --total-steps 6e4", ("--algo hdqn", "--algo dqn")),
}


def cell(comparison: Comparison, variant: str, seed: int) -> str:
    with trained(*f"{comparison.flags} {variant} --seed {seed}".split()) as (folder, summary):
        scores = [evaluated(folder, "--trust", *test.split()) for test in comparison.tests]
    means = " / ".join(f"{score['mean_return']:.3g}" for score in scores)
    return f"{means} ({summary['seconds']:.0f} s)"


def main(names: tuple[str, ...] = tuple(COMPARISONS), seeds: tuple[int, ...] = (1, 2, 3)) -> None:
    header("Comparison", "With", *(f"Seed {seed}" for seed in seeds))
    for name in names:
        for variant in COMPARISONS[name].variants:
            row(name, variant, *(cell(COMPARISONS[name], variant, seed) for seed in seeds))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
