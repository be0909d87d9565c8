"""The contract of every method, and a task that each learns while its ablation cannot."""

from dataclasses import replace

import gymnasium as gym
import pytest

import a3c
from a3c.algorithms import ALGORITHMS
from a3c.settings.methods import METHODS
from benchmarks.probes import PROBES
from tests.support import ACTOR_CRITICS, metrics, quick, same, weights


def test_every_method_has_settings_and_code():
    assert ALGORITHMS.keys() == METHODS.keys()


DISCRETE = [algo for algo in METHODS if algo not in ("ddpg", "imitation")]
CONTRACTS = [
    *((algo, "CartPole-v1", {}) for algo in DISCRETE),
    *((algo, "Pendulum-v1", {"lstm": False}) for algo in (*ACTOR_CRITICS, "ddpg")),
    ("imitation", "a3c/Maze-v0", {"model": "vin"}),
    ("nstep-q", "a3c/Maze-v0", {"model": "vin"}),
    ("hdqn", "a3c/Doors-v0", {"prioritized": True, "sub_policies": 6}),
    ("a3c", "a3c/Catch-v0", {"aux": ["rnd", "unreal"]}),
    ("a2c", "a3c/Catch-v0", {"aux": "unreal", "lstm": False}),
    ("ppo", "Pendulum-v1", {"aux": ["icm", "rnd", "unreal"]}),
]


@pytest.mark.parametrize(("algo", "env", "options"), CONTRACTS, ids=str)
def test_trains_on_processes_then_loads_acts_and_resumes(algo, env, options):
    workers = 1 if METHODS[algo].synchronous else 2
    first = quick(env, algo=algo, workers=workers, debug=False, total_steps=2000, **options)
    assert first.stop_reason == "total_steps" and first.steps >= 2000 and first.updates

    policy, task = a3c.load("run"), gym.make(env)
    observation, info = task.reset(seed=0)
    assert policy.act(observation, info.get("action_mask")) in task.action_space
    assert not any("training_only" in name for name in policy.agent.state_dict())
    assert weights("run/best.safetensors").keys() == policy.agent.state_dict().keys()

    before = weights()
    second = a3c.train(resume="run", total_steps=first.steps + 600, debug=True, quiet=True)
    assert second.steps >= first.steps + 600 and second.updates > first.updates
    assert not same(before, weights())


@pytest.mark.parametrize("algo", ["a3c", "ppo"])
def test_only_the_lstm_recalls_a_cue(algo):
    for lstm in (True, False):
        quick("a3c/Recall-v0", algo=algo, lstm=lstm, total_steps=32_000, run_dir=f"{lstm}")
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


# The slowest probes must pass here on fewer steps than the benchmark gives them.
STEPS = {"ddpg": 5500, "double": 25_000, "bootstrapped": 25_000, "hdqn": 18_000}
STEPS |= {"vin-imitation": 27_000, "vin-q": 75_000}
STEPS |= {"pixel-control": 12_000, "reward-prediction": 12_000}


@pytest.mark.parametrize("name", PROBES)
def test_an_idea_passes_its_probe_and_its_ablation_fails(name):
    """Rounding differs among processors, and acts as another seed would. So there is a spare."""
    probe = PROBES[name]
    if name in STEPS:
        probe = replace(probe, options=probe.options | {"total_steps": STEPS[name]})
    assert any(probe.passes(*probe.run(seed)) for seed in (102, 103))


def test_a_noisy_network_learns_its_noise_and_explores_with_no_epsilon():
    options = {"env_kwargs": {"delay": 1}, "stack_frames": 2, "warm_up": 0, "total_steps": 4000}
    quick("a3c/Recall-v0", algo="dqn", noisy=True, **options)
    assert metrics(source="worker-0")[-1]["epsilon"] == 0
    assert weights()["network.trained.output.weight_sigma"].std() > 0.001
    assert a3c.evaluate("run").mean_return >= 0.95
