import tyro

from benchmarks import probes
from benchmarks.harness import header, row
from benchmarks.probes import PROBES


def main(names: tuple[str, ...] = tuple(PROBES), seeds: tuple[int, ...] = (1, 2, 3)) -> None:
    header("Probe", *(f"Seed {seed}: with / without" for seed in seeds), "Passes")
    for name in names:
        figures = [PROBES[name].run(seed) for seed in seeds]
        passed = sum(PROBES[name].passes(*pair) for pair in figures)
        row(name, *(f"{a:.4g} / {b:.4g}" for a, b in figures), f"{passed} of {len(seeds)}")


if __name__ == "__main__":
    tyro.cli(main, description=probes.__doc__)
