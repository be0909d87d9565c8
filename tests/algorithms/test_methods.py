"""The contract of every method, and a task that each learns while its ablation cannot."""

import gymnasium as gym
import pytest

import a3c
from a3c.algorithms import ALGORITHMS
from a3c.settings.methods import METHODS
from tests.support import quick, same, weights


def test_every_method_has_settings_and_code():
    assert ALGORITHMS.keys() == METHODS.keys()


@pytest.mark.parametrize("algo", METHODS)
@pytest.mark.parametrize(("env", "lstm"), [("CartPole-v1", True), ("Pendulum-v1", False)])
def test_trains_on_processes_then_loads_acts_and_resumes(algo, env, lstm):
    workers = 1 if METHODS[algo].synchronous else 2
    first = quick(env, algo=algo, lstm=lstm, workers=workers, debug=False, total_steps=3000)
    assert first.stop_reason == "total_steps" and first.steps >= 3000 and first.updates

    policy, task = a3c.load("run"), gym.make(env)
    assert policy.act(task.reset(seed=0)[0]) in task.action_space

    before = weights()
    second = a3c.train(resume="run", total_steps=first.steps + 3000, debug=True, quiet=True)
    assert second.steps >= first.steps + 3000 and second.updates > first.updates
    assert not same(before, weights())


@pytest.mark.parametrize("algo", ["a3c", "ppo"])
def test_only_the_lstm_recalls_a_cue(algo):
    for lstm in (True, False):
        quick("a3c/Recall-v0", algo=algo, lstm=lstm, total_steps=60_000, run_dir=f"{lstm}")
    assert a3c.evaluate("True", 200).mean_return >= 0.95
    assert a3c.evaluate("False", 200).mean_return <= 0.6


class Investment(gym.Env):
    """The first action is a sum to put by. It costs at once, and pays most at 1.5 a step later."""

    observation_space = gym.spaces.Discrete(2)
    action_space = gym.spaces.Box(0, 2, (1,))

    def reset(self, *, seed=None, options=None):
        self.saved = None
        return 0, {}

    def step(self, action):
        if self.saved is None:
            self.saved = float(action[0])
            return 1, -self.saved, False, False, {}
        return 1, self.saved - (self.saved - 1.5) ** 2, True, False, {}


@pytest.mark.parametrize("algo", ["a3c", "ppo"])
def test_a_continuous_action_is_credited_with_a_later_reward(algo):
    for gamma in (1, 0):
        quick(
            Investment, algo=algo, gamma=gamma, lstm=False, total_steps=25_000, run_dir=f"{gamma}"
        )
    assert a3c.load("1").act(0)[0] == pytest.approx(1.5, abs=0.15)
    assert a3c.load("0").act(0)[0] < 0.3
