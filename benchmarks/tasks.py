"""Public tasks that need a line of setting up, for `--env benchmarks.tasks:NAME`."""

import gymnasium as gym


def reacher_hard() -> gym.Env:
    import shimmy  # noqa: F401

    return gym.wrappers.FlattenObservation(gym.make("dm_control/reacher-hard-v0"))


def minatar_breakout() -> gym.Env:
    from minatar.gym import BaseEnv

    return gym.wrappers.TimeLimit(BaseEnv("breakout", use_minimal_action_set=True), 5000)
