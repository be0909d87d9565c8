"""Test returns against wall-clock time, from the races that `benchmarks.race` has kept."""

import json
import math
from pathlib import Path

import tyro
from matplotlib.figure import Figure

from benchmarks.race import RACES, RESULTS

COLOURS = {
    "ppo": "tab:blue",
    "a3c": "tab:green",
    "dqn": "tab:cyan",
    "ddpg": "tab:olive",
    "sb3": "tab:red",
    "sb3-dqn": "tab:pink",
    "sb3-ddpg": "tab:brown",
    "sb3-lstm": "tab:orange",
    "sample-factory": "tab:purple",
}
COLUMNS = 4
LEFT_OUT = ("value", "noisy")  # CartPole yet again


def main(picture: Path, /) -> None:
    panels = [
        (name, env) for name, race in RACES.items() if name not in LEFT_OUT for env in race.targets
    ]
    panels = [(name, env) for name, env in panels if (RESULTS / name / env).is_dir()]
    rows = math.ceil(len(panels) / COLUMNS)
    figure, lines = Figure((3.2 * COLUMNS, 2.5 * rows + 0.4), layout="constrained"), {}
    for place, (name, env) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, COLUMNS, place)
        axes.set_title(env + ", LSTM" * name.endswith("lstm"), fontsize=10)
        axes.axhline(RACES[name].targets[env], color="grey", linestyle=":")
        for system, colour in COLOURS.items():
            for path in (RESULTS / name / env / system).glob("*.json"):
                seconds, returns = zip(*json.loads(path.read_text())["curve"], strict=True)
                style = {"color": colour, "linewidth": 1, "marker": "o", "markevery": [-1]}
                (lines[system],) = axes.plot(seconds, returns, markersize=4, **style)
        axes.set_xlim(left=0)
    figure.supxlabel("Seconds from the command's start")
    figure.supylabel("Test return")
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(lines))
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
