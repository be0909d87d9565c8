"""What is learned: one file for each method."""

from collections.abc import Callable

from a3c.algorithms.a3c import A3C
from a3c.algorithms.choice import Choice
from a3c.algorithms.ppo import PPO
from a3c.blueprint import Blueprint
from a3c.contracts import Algorithm

# A2C is A3C with one worker, which its settings see to.
ALGORITHMS: dict[str, Callable[[Blueprint], Algorithm]] = {"a3c": A3C, "a2c": A3C, "ppo": PPO}


def build_algorithm(blueprint: Blueprint) -> Algorithm:
    if blueprint.bases:
        return Choice(blueprint, build_algorithm)
    return ALGORITHMS[blueprint.settings.algo](blueprint)
