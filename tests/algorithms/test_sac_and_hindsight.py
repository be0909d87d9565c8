"""SAC's policy and losses, and the goals that hindsight gives."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import distributions

import a3c
from a3c.experience.collecting import collect
from tests.algorithms.test_value_losses import batch, fix, learner_for
from tests.support import Clock, quick


def test_sacs_log_probabilities_are_those_of_a_squashed_gaussian():
    agent = learner_for("Pendulum-v1", algo="sac")[0].agent
    fix(agent.actor.output, [0.7, 0.0])
    actions, found = agent.sample({"vector": torch.randn(500, 3)})
    gaussian = distributions.Normal(0.7, math.exp(-5 + 6 / (1 + math.exp(-1))))
    expected = distributions.TransformedDistribution(gaussian, distributions.TanhTransform())
    torch.testing.assert_close(found, expected.log_prob(actions[:, 0]), atol=1e-3, rtol=1e-3)


def test_sac_bootstraps_from_the_lower_critic():
    learner = learner_for("Pendulum-v1", algo="sac", temperature=1e-9)[0]
    fix(learner.agent.critics.layers[-1], [0.0, 1])
    fix(learner.target.critics.layers[-1], [6.0, 4])
    assert learner.td_loss(batch(3, [[0.0]])).errors.flatten().tolist() == pytest.approx([3, 2])


@pytest.mark.parametrize(("raw_spread", "rises"), [(-3.0, True), (0.0, False)])
def test_the_temperature_rises_while_the_entropy_is_below_its_target(raw_spread, rises):
    learner = learner_for("Pendulum-v1", algo="sac", policy_delay=1)[0]
    fix(learner.agent.actor.output, [0.0, raw_spread])
    learner.td_loss(batch(3, [[0.0]] * 200, weights=[[1.0] * 200])).loss.backward()
    assert (next(learner.agent.training_only.parameters()).grad < 0) == rises


@pytest.mark.parametrize(
    ("step_seconds", "options", "ratio"), [(0, {}, 16), (99, {}, 256), (99, {"replay_ratio": 8}, 8)]
)
def test_a_slow_simulator_gets_more_updates(step_seconds, options, ratio):
    learner, actor = learner_for("Pendulum-v1", algo="sac", warm_up=0, hidden_size=8, **options)
    learner.worker.step_seconds, updates = lambda: step_seconds, []
    learner.learn(collect(actor, 4), lambda loss: None)
    learner.learn(collect(actor, 4), updates.append)
    assert len(updates) == ratio * 64 / 256


class Walk(gym.Env):
    """Moves one place a step from a far offset. Its own goal is never reached."""

    place = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    observation_space = gym.spaces.Dict(achieved_goal=place, desired_goal=place)
    action_space = gym.spaces.Discrete(2)
    starts = iter(range(0, 10**9, 10))

    def reset(self, *, seed=None, options=None):
        self.at = next(self.starts) % 1000
        return self.show(), {}

    def show(self):
        return {"achieved_goal": np.array([self.at], float), "desired_goal": np.array([-1.0])}

    def step(self, action):
        self.at += 1
        return self.show(), -1.0, False, self.at % 10 == 5, {}

    def compute_reward(self, achieved, desired, info):
        return (achieved == desired)[..., 0] - 1.0

    def compute_terminated(self, achieved, desired, info):
        return (achieved == desired)[..., 0]


def test_a_new_goal_is_one_that_its_own_episode_went_on_to_reach():
    values = {"her": True, "gamma": 0.5, "envs_per_worker": 2, "replay_size": 50, "num_steps": 4}
    learner, actor = learner_for(Walk, algo="dqn", **values)
    for _ in range(20):  # the ring wraps
        learner.learn(rollout := collect(actor, 4), None)
    found = learner.batch(*learner.sampler.draw(2000, 1), 1, rollout)
    kept = found.weights[0] > 0
    (at, goal), (later, same_goal) = (
        x["vector"][kept].T for x in (found.observations, found.later)
    )
    new = goal != -1
    assert (later == at + 1).all() and (goal == same_goal).all() and 0.5 < new.float().mean() < 0.85
    assert ((goal > at) & (goal // 10 == at // 10))[new].all()
    assert set((goal - at)[new].tolist()) == {1, 2, 3, 4, 5}
    assert (found.returns[kept] == (later == goal).float() - 1).all()
    assert (found.discounts[kept] == 0.5 * (later != goal)).all()


class Crash(Walk):
    def step(self, action):
        observation, reward, _, over, info = super().step(action)
        return observation, reward - 5 * over, over, False, info


def test_an_ending_keeps_its_penalty_under_another_goal():
    learner, actor = learner_for(Crash, algo="dqn", her=True, envs_per_worker=2, num_steps=4)
    for _ in range(5):
        learner.learn(rollout := collect(actor, 4), None)
    found = learner.batch(*learner.sampler.draw(500, 1), 1, rollout)
    at, goal = found.later["vector"].T
    crashed = at % 10 == 5
    assert set(found.returns[crashed & (goal != -1)].tolist()) == {-5}
    assert not found.discounts[crashed].any() and found.returns[~crashed].min() == -1


class Silent(Walk):
    """Has no compute_terminated. Every other episode is given a goal that it reaches."""

    compute_terminated = None

    def __init__(self, ends):
        self.ends = ends

    def show(self):
        goal = self.at // 10 * 10 + 3.0 if self.at // 10 % 2 else -1.0
        return super().show() | {"desired_goal": np.array([goal])}

    def step(self, action):
        observation, _, _, over, info = super().step(action)
        won = bool(observation["desired_goal"] == self.at)
        return observation, won - 1.0, won and self.ends, over, info


@pytest.mark.parametrize("ends", [True, False])
def test_whether_a_goal_ends_an_episode_is_learned_from_the_real_ones(ends):
    learner, actor = learner_for(lambda: Silent(ends), algo="dqn", her=True, envs_per_worker=2)
    for _ in range(5):
        learner.learn(rollout := collect(actor, 4), None)
    found = learner.batch(*learner.sampler.draw(500, 1), 1, rollout)
    at, goal = found.later["vector"].T
    assert ((found.discounts == 0) == ((at == goal) & ends)).all()


def test_a_long_episode_gets_other_goals_before_it_ends():
    learner, actor = learner_for(Walk, algo="dqn", her=True, gamma=0, envs_per_worker=1)
    learner.learn(rollout := collect(actor, 4), None)
    found = learner.batch(*learner.sampler.draw(500, 1), 1, rollout)
    at, goal = found.observations["vector"].T
    assert set((goal - at)[goal != -1].tolist()) == {1, 2}


def test_hindsight_resumes_with_its_goals():
    quick("a3c/BitFlip-v0", algo="dqn", her=True, warm_up=100)
    before = np.load("run/replay/futures.npy")
    a3c.train(resume="run", total_steps=1200, debug=True, quiet=True)
    after = np.load("run/replay/futures.npy")
    assert (after == before)[before > 0].all() and (after > 0).sum() > (before > 0).sum() > 0


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (Clock, {}, "Dict observation"),
        (Walk, {"n_step": 3}, "single steps"),
        (lambda: gym.wrappers.TransformReward(Walk(), abs), {}, "whole reward"),
        (Walk, {"algo": "ppo"}, "does not apply"),
    ],
)
def test_what_hindsight_cannot_do_is_refused(env, options, message):
    with pytest.raises(a3c.UsageError, match=message):
        quick(env, **{"algo": "dqn", "her": True} | options)
