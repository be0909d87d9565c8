"""The contract of every method, and small tasks that need memory or credit over time."""

import gymnasium as gym
import pytest

import a3c
from a3c.algorithms.a3c import A3C
from a3c.settings import Settings
from a3c.testing import check_algorithm
from tests.support import METHODS, TWO_PASSES, metrics, quick, undrawn, weights


@pytest.fixture(autouse=True)
def _undrawn():
    with undrawn():
        yield


@pytest.mark.parametrize("algo", METHODS)
def test_every_method_learns_on_real_workers_and_works_in_every_command(algo):
    replays = "replay_size" in Settings.from_values({"algo": algo}).own
    options = {"total_steps": 3000, "num_steps": 4, "hidden_size": 32} | TWO_PASSES.get(algo, {})
    options |= {} if algo == "imitation" else {"gamma": 0.5}
    if replays:  # about 80 updates
        options |= {"total_steps": 1600, "warm_up": 300, "batch_size": 64, "replay_ratio": 4}
    check_algorithm(algo, exports=False, **options)  # exporting has tests of its own


@pytest.mark.parametrize(
    ("algo", "env", "options"),
    [
        ("a3c", "Pendulum-v1", {"core": "gru"}),
        ("daac", "Pendulum-v1", {"core": "none"}),
        ("imitation", "a3c/Maze-v0", {"model": "vin"}),
        ("hdqn", "a3c/Doors-v0", {"prioritized": True, "sub_policies": 6, "warm_up": 100}),
        ("a3c", "a3c/Catch-v0", {"aux": ["rnd", "unreal"]}),
        ("ppo", "Pendulum-v1", {"aux": ["icm", "rnd", "unreal"]}),
    ],
    ids=str,
)
def test_so_do_other_networks_and_parts(algo, env, options):
    small = {"total_steps": 400, "max_episode_length": 8, "hidden_size": 16}
    check_algorithm(algo, env, exports=False, **small | TWO_PASSES.get(algo, {}) | options)


def test_the_contract_fails_a_method_that_does_not_learn():
    class Backwards(A3C):
        def objective(self, rollout, log_probabilities):
            return -super().objective(rollout, log_probabilities)

    with pytest.raises(AssertionError, match="should learn"):
        check_algorithm(
            Backwards, debug=True, workers=1, eval_every="1h", total_steps=3000, num_steps=4
        )


def test_best_models_and_policies_leave_out_what_only_training_needs():
    quick(algo="daac", aux="rnd", **TWO_PASSES["daac"])
    names = a3c.load("run").agent.state_dict().keys()
    assert weights("run/best.safetensors").keys() == names
    assert {name.split(".")[0] for name in weights().keys() - names} == {"training_only"}


@pytest.mark.parametrize(
    ("algo", "core"), [("a3c", "lstm"), ("ppo", "lstm"), ("a3c", "gru"), ("a3c", "none")]
)
def test_only_a_recurrent_core_recalls_a_cue(algo, core):
    options = {"lr": 1e-2, "hidden_size": 32} | TWO_PASSES.get(algo, {})
    quick("a3c/Recall-v0", algo=algo, core=core, total_steps=12_000, **options)
    score = a3c.evaluate("run", 200).mean_return
    assert score <= 0.6 if core == "none" else score >= 0.95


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
    options = {"lstm": False, "hidden_size": 16, "envs_per_worker": 32, "num_steps": 3, "lr": 1e-2}
    options |= {"algo": algo} | TWO_PASSES.get(algo, {})
    for gamma, steps in ((1, 6000), (0, 4000)):
        quick(Investment, gamma=gamma, total_steps=steps, run_dir=f"{gamma}", **options)
    assert a3c.load("1").act(0)[0] == pytest.approx(1.5, abs=0.15)
    assert a3c.load("0").act(0)[0] < 0.3


def test_a_noisy_network_learns_its_noise_and_explores_with_no_epsilon():
    options = {"env_kwargs": {"delay": 1}, "stack_frames": 2, "warm_up": 0, "total_steps": 2000}
    quick("a3c/Recall-v0", algo="dqn", noisy=True, lr=3e-3, hidden_size=32, **options)
    assert metrics(source="worker-0")[-1]["epsilon"] == 0
    assert weights()["network.trained.output.weight_sigma"].std() > 0.001
    assert a3c.evaluate("run").mean_return >= 0.95
