"""Who learns from which steps in hierarchical DQN."""

import numpy as np
import pytest
import torch

import a3c
from a3c.algorithms.hdqn import HDQN
from a3c.experience.collecting import collect
from tests.support import Clock, metrics, new_actor, parts, quick


def test_a_sub_policy_is_held_and_each_episode_begins_with_a_choice():
    task, algorithm = parts(lambda: Clock(7), algo="hdqn", hold=3)
    agent = algorithm.build_agent()
    agent.epsilon = 1.0
    samples = collect(new_actor(task, agent, 16), 16).samples
    chosen, members = samples["discrete"][..., 1], samples["members"]
    starts = [0, 3, 6, 8, 11, 14]  # step 7 is filler
    assert all(column.nonzero().flatten().tolist() == starts for column in members[..., 0].T)
    assert (chosen[:6] == chosen[[0, 0, 0, 3, 3, 3]]).all() and chosen.unique().numel() == 3
    assert (members[..., 1:].int().argmax(2) == chosen).all()


def test_the_macro_learns_from_the_sum_over_its_hold_and_the_others_from_their_own_steps(
    monkeypatch,
):
    batches, original = [], HDQN.td_loss
    monkeypatch.setattr(HDQN, "td_loss", lambda s, b: batches.append(b) or original(s, b))
    options = {"gamma": 0.5, "hold": 3, "bonus": 0, "normalize_rewards": False, "warm_up": 200}
    quick(lambda: Clock(7), algo="hdqn", **options)
    batch = batches[-1]
    macro, times = batch.weights[0] > 0, batch.observations["vector"][:, 0]
    assert ((batch.weights > 0).sum(0) == 1).all() and (batch.weights > 0).any(1).all()
    rows = torch.stack([times, batch.returns, batch.discounts], 1)
    assert set(map(tuple, rows[macro].tolist())) == {
        (0, 1.75, 1 / 8),
        (3, 1.75, 1 / 8),
        (6, 1, 0),
    }
    assert (batch.returns[~macro] == 1).all() and batch.actions[~macro].max() == 1
    assert batch.actions[macro].max() == 2
    priorities, members = (np.load(f"run/replay/{n}.npy") for n in ("member_priority", "members"))
    assert ((priorities > 0) == members).all()


def test_use_is_logged_and_reported_and_a_model_can_be_trained_on():
    quick(algo="hdqn", sub_policies=2, hold=2)
    row = metrics(source="worker-0")[-1]
    assert row["sub_policy_0"] + row["sub_policy_1"] == pytest.approx(1)
    quick(load="run", run_dir="more")
    policy = a3c.load("more")
    policy.act(np.zeros(4))
    assert sorted(policy.report["shares"]) == [0, 1] and policy.agent.hold.steps == 2
