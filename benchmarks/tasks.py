"""Public tasks that need a line of setting up, for `--env benchmarks.tasks:NAME`."""

import gymnasium as gym


def _control(name: str) -> gym.Env:
    import shimmy  # noqa: F401

    return gym.wrappers.FlattenObservation(gym.make(f"dm_control/{name}-v0"))


def _minatar(game: str) -> gym.Env:
    from minatar.gym import BaseEnv

    return gym.wrappers.TimeLimit(BaseEnv(game, use_minimal_action_set=True), 5000)


def cheetah_run() -> gym.Env:
    return _control("cheetah-run")


def reacher_hard() -> gym.Env:
    return _control("reacher-hard")


def minatar_breakout() -> gym.Env:
    return _minatar("breakout")


def minatar_asterix() -> gym.Env:
    return _minatar("asterix")


def door_key() -> gym.Env:
    from minigrid.wrappers import ImgObsWrapper

    return ImgObsWrapper(gym.make("MiniGrid-DoorKey-8x8-v0"))


def count_recall() -> gym.Env:
    from popgym.envs.count_recall import CountRecallEasy

    return CountRecallEasy()
