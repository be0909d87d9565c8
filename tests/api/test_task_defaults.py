"""Defaults that follow from a task's spaces, and the network for small grids."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

import a3c
from a3c.algorithms.a3c import A3C
from a3c.api.jobs import trial_job
from tests.support import Cue, learned, parts


class Board(Cue):
    """Shows the sign as the kind of a piece that stands in one of four cells."""

    def __init__(self, shape=(6, 6, 2), dtype=bool):
        self.observation_space = gym.spaces.Box(0, 1, shape, dtype)

    def show(self):
        board = np.zeros(self.observation_space.shape, self.observation_space.dtype)
        board[(*self.np_random.integers(2, size=2), self.sign)] = 1
        return board


class Timid(A3C):
    lr, initial_std = 1e-4, 0.03


def settings(env, **options):
    name, factory = (env, None) if isinstance(env, str) else ("<test>", env)
    return trial_job({"env": name, "debug": True} | options, factory, Path("run"))[0].settings


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (1.5e-3, 0.5, 0.05)),
        ({"lr": 1e-4}, (1e-4, 0.5, 0.05)),
        ({"initial_std": 0.01}, (1.5e-3, 0.01, 0)),
        ({"preset": True}, (3e-3, 0.8, 0)),
        ({"config": "textbook-a3c"}, (7e-4, 1, 0)),
        ({"algo": Timid}, (1e-4, 0.03, 0)),
        ({"algo": "ppo"}, (1e-3, 0.5, 0)),
    ],
)
def test_continuous_actions_have_defaults_that_give_way(options, expected):
    found = settings("Pendulum-v1", **{"preset": False} | options)
    assert (found["lr"], found["initial_std"], found["min_std"]) == expected


@pytest.mark.parametrize(
    ("shape", "dtype", "model"),
    [((6, 6, 2), bool, "grid"), ((6, 6, 2), np.float32, "auto"), ((4, 4, 2), bool, "auto")],
)
def test_only_a_grid_of_flags_gets_a_convolution(shape, dtype, model):
    assert settings(lambda: Board(shape, dtype))["model"] == model


@pytest.mark.parametrize("options", [{}, {"stack_frames": 2, "feedback": True}])
def test_a_grid_is_learned(options):
    assert learned(Board, total_steps=10_000, **options) >= 3.9


@pytest.mark.parametrize(
    ("shape", "axis"), [((6, 6, 2), 2), ((6, 6, 9), 2), ((2, 6, 7), 0), ((9, 6, 6), 0)]
)
def test_the_channels_are_found_at_either_end(shape, axis):
    encoder = parts(lambda: Board(shape), model="grid")[1].build_agent().trunk.encoder
    seen, grids = [], torch.rand(1, *shape)
    encoder.convolution.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    encoder({"vector": grids.flatten(1)})
    assert torch.equal(seen[0], grids.movedim(axis + 1, 1))


def test_the_grid_network_refuses_other_observations():
    with pytest.raises(a3c.UsageError, match="three axes"):
        settings("CartPole-v1", model="grid")


def test_a_setting_of_the_flat_network_keeps_it():
    assert settings(Board, activation="relu")["model"] == "auto"
