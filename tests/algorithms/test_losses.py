"""What the learners' losses are, and where their gradients may not flow."""

import dataclasses
from collections import namedtuple

import gymnasium as gym
import numpy as np
import pytest
import torch

from a3c.experience.collecting import collect
from a3c.learning import RewardShaper
from a3c.networks.normalizer import Spread
from a3c.settings import Settings
from tests.api.test_spaces import IMAGE, Strict
from tests.support import Clock, new_actor, parts, seasoned

Values = namedtuple("Values", "values")


def learning(env, steps=8, size=4, **values):
    task, algorithm = parts(env, **values)
    agent = seasoned(algorithm.build_agent())
    return algorithm, agent, collect(new_actor(task, agent, size), steps)


def returns_of(algorithm, agent, rollout, outputs):
    algorithm.attach(agent, None).estimate_targets(rollout, outputs)
    return rollout.extras["returns"]


def gradients(algorithm, agent, rollout):
    """By parameter, for each loss that the learner hands over."""
    trained = [(name, p) for name, p in agent.named_parameters() if p.requires_grad]
    found, (names, parameters) = [], zip(*trained, strict=True)

    def update(loss):
        values = torch.autograd.grad(loss, parameters, materialize_grads=True)
        found.append(dict(zip(names, values, strict=True)))

    torch.manual_seed(0)
    algorithm.attach(agent, None).learn(dataclasses.replace(rollout, extras={}), update)
    return found


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("terminated", [1 + 0.5 * 1, 1]),
        ("both", [1 + 0.5 * 1, 1]),
        ("truncated", [1 + 0.5 * (1 + 0.5 * 30), 1 + 0.5 * 30]),
    ],
)
def test_only_a_time_limit_bootstraps_and_from_the_final_observation(ending, expected):
    algorithm, agent, rollout = learning(
        lambda: Clock(2, ending), 4, 1, gamma=0.5, tau=1, normalize_rewards=False
    )
    values = torch.tensor([[10.0], [20.0], [30.0], [40.0], [50.0]])
    returns = returns_of(algorithm, agent, rollout, Values(values)).flatten().tolist()
    assert returns[:2] == expected
    assert returns[3] == 1 + 0.5 * 50  # the rollout's last reward counts, and its end bootstraps


@pytest.mark.parametrize(("above", "expected"), [(0.5, 1 + 0.5 * 10), (1, 1)])
def test_an_ending_that_pays_enough_can_be_bootstrapped(above, expected):
    values = {"gamma": 0.5, "normalize_rewards": False, "bootstrap_above": above}
    algorithm, agent, rollout = learning(lambda: Clock(1), 1, 1, **values)
    assert returns_of(algorithm, agent, rollout, Values(torch.full((2, 1), 10.0))) == expected


@pytest.mark.parametrize(("value", "cost"), [(10.0, 10 * (2 + 0.1 * 0.5)), (-10.0, 0)])
def test_caution_and_thrift_cost_nothing_until_there_is_value_to_lose(value, cost):
    values = {"gamma": 0, "normalize_rewards": False, "caution": 2, "thrift": 0.1}
    algorithm, agent, rollout = learning("Pendulum-v1", 1, 1, **values)
    actions = {"continuous": torch.tensor([[[-0.5]]])}
    rollout = dataclasses.replace(rollout, actions=actions, terminated=np.ones((1, 1), bool))
    returns = returns_of(algorithm, agent, rollout, Values(torch.full((2, 1), value)))
    assert returns.item() == pytest.approx(rollout.rewards.item() - cost, abs=1e-4)


@pytest.mark.parametrize("algo", ["a3c", "ppo"])
@pytest.mark.parametrize("lstm", [True, False])
def test_scrambling_filler_rows_changes_no_gradient(algo, lstm):
    algorithm, agent, rollout = learning(Clock, algo=algo, lstm=lstm, normalize_rewards=False)
    filler = torch.from_numpy(rollout.filler)
    vector, actions = rollout.observations["vector"].clone(), rollout.samples["discrete"].clone()
    vector[:-1][filler], actions[filler] = -7, 1 - actions[filler]
    scrambled = dataclasses.replace(
        rollout,
        observations={"vector": vector},
        samples={"discrete": actions},
        rewards=rollout.rewards + 99 * rollout.filler,
    )
    clean = gradients(algorithm, agent, rollout)
    assert filler.any() and clean[0]["head.linear.weight"].any()
    torch.testing.assert_close(gradients(algorithm, agent, scrambled), clean)


@pytest.mark.parametrize("separate", [False, True])
def test_the_policy_and_value_losses_keep_to_their_own_weights(separate):
    _, agent, rollout = learning("Pendulum-v1", separate_critic=separate)
    without, usual = (
        gradients(parts("Pendulum-v1", value=value, normalize_rewards=False)[1], agent, rollout)[0]
        for value in (0, 0.5)
    )
    for name, gradient in usual.items():
        if name.startswith("critic"):
            assert gradient.any() and not without[name].any(), name
        else:
            torch.testing.assert_close(gradient, without[name])


def test_a_critic_can_be_let_to_shape_the_actor():
    _, agent, rollout = learning("Pendulum-v1", critic_shapes_actor=True, extra_layers=1)
    without, usual = (
        gradients(parts("Pendulum-v1", value=value, normalize_rewards=False)[1], agent, rollout)[0]
        for value in (0, 0.5)
    )
    assert not torch.allclose(usual["trunk.extra.0.weight"], without["trunk.extra.0.weight"])
    torch.testing.assert_close(usual["head.linear.weight"], without["head.linear.weight"])


@pytest.mark.parametrize("env", ["Pendulum-v1", lambda: Strict(IMAGE, gym.spaces.Discrete(3))])
def test_bfloat16_gives_nearly_the_same_gradient(env):
    algorithm, agent, rollout = learning(env, normalize_rewards=False)
    found = []
    for agent.learns_in_bfloat16 in (False, True):
        parts = gradients(algorithm, agent, rollout)[0].values()
        found.append(torch.cat([part.flatten() for part in parts]))
    assert 0 < found[1].dist(found[0]) < 0.2 * torch.linalg.vector_norm(found[0])


def test_caution_goes_by_the_values_of_real_steps_alone():
    values = {"gamma": 0, "normalize_rewards": False, "caution": 1}
    algorithm, agent, rollout = learning(lambda: Clock(1), 2, 1, **values)
    outputs = Values(torch.tensor([[3.0], [1000], [1000]]))
    assert returns_of(algorithm, agent, rollout, outputs)[0].item() == 1 - 3


def test_values_that_are_first_read_without_gradients_still_have_them():
    _, agent, rollout = learning("Pendulum-v1", critic_shapes_actor=True)
    outputs = agent.unroll(rollout.observations, rollout.unrolling_memory())
    with torch.no_grad():
        values = outputs.values
    assert torch.autograd.grad(values.sum(), agent.trunk.core.weight_ih)[0].any()


def test_ppo_reports_the_mean_over_all_its_minibatches():
    algorithm, agent, rollout = learning("Pendulum-v1", algo="ppo", entropy=0, value=1)
    losses = []
    algorithm.attach(agent, None).learn(rollout, lambda loss: losses.append(loss.item()))
    logged = algorithm.take_metrics()
    assert (
        logged["policy_loss"] + logged["value_loss"]
        == pytest.approx(np.mean(losses), rel=1e-5)
        != losses[-1]
    )


def test_ppos_first_gradient_is_a3cs():
    algorithm, agent, rollout = learning("Pendulum-v1", normalize_rewards=False)
    ppo = parts("Pendulum-v1", algo="ppo", epochs=3, minibatches=1, normalize_rewards=False)[1]
    found = gradients(ppo, agent, rollout)
    assert len(found) == 3
    expected = gradients(algorithm, agent, rollout)[0]
    torch.testing.assert_close(found[0], expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("algo", ["a3c", "ppo"])
@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_a_batch_of_one_gives_a_finite_gradient(env, algo):
    found = gradients(*learning(env, steps=1, size=1, algo=algo))[0]
    assert all(gradient.isfinite().all() for gradient in found.values())
    assert found["head.linear.weight"].any()


def test_shuffled_steps_give_the_gradient_of_whole_sequences():
    values = {"algo": "ppo", "core": "none", "epochs": 1, "minibatches": 1, "stack_frames": 2}
    algorithm, agent, rollout = learning(Clock, normalize_rewards=False, **values)
    shuffling = parts(Clock, shuffle_steps=True, normalize_rewards=False, **values)[1]
    found, expected = (gradients(each, agent, rollout) for each in (shuffling, algorithm))
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_the_diagnostics_match_their_definitions(env):
    algorithm, agent, rollout = learning(env, steps=50, size=100, core="none")
    learner, bias = algorithm.attach(agent, None), agent.head.linear.bias.detach()
    agent.head.linear.weight.detach().zero_()
    with learner.diagnostics(rollout):
        rollout.extras["returns"] = 2 * learner.unroll(rollout).values.detach()[:-1] + 7
        bias[0] = 0.5
    found = learner.take_metrics()
    assert found["explained_variance"] == pytest.approx(0.75)
    if env == "CartPole-v1":  # from (0.5, 0.5) to (0.62, 0.38), so both ratios are past 0.2
        assert found["approx_kl"] == pytest.approx(0.0309, rel=0.05) and found["clip_fraction"] == 1
    else:  # the mean moved by one standard deviation
        assert found["approx_kl"] == pytest.approx(0.5, rel=0.15)
        assert found["policy_std"] == pytest.approx(0.5)


def shaped(rewards, **values):
    rollout = learning(lambda: Clock(99), steps=len(rewards), size=1)[2]
    rollout = dataclasses.replace(rollout, rewards=np.array(rewards, float)[:, None])
    return RewardShaper(Settings.from_values(values), Spread())(rollout).flatten()


def test_rewards_are_floored_and_clipped_before_they_are_scaled():
    values = {"reward_floor": -2, "reward_clip": 5, "reward_scale": 0.5, "normalize_rewards": False}
    assert shaped([-100, 1, 100], **values).tolist() == [-1, 0.5, 2.5]


def test_normalised_rewards_do_not_depend_on_the_tasks_unit():
    np.testing.assert_allclose(shaped([1e-6, -3e-6, 2e-6]), shaped([1e6, -3e6, 2e6]))
    assert not shaped([0, 0, 0]).any()
