"""A policy does not depend on the units of its observations or rewards."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import a3c
from a3c.experience.collecting import collect
from a3c.learning import RewardShaper
from a3c.networks.memory import Memory
from a3c.networks.normalizer import LIMIT
from tests.algorithms.test_value_losses import learner_for
from tests.support import Clock, Cue, learned, parts, quick


def showing(transform, shape=(1,), dtype=np.float64, declared=None):
    class Shown(Cue):
        observation_space = gym.spaces.Box(-np.inf, np.inf, shape, declared or dtype)

        def show(self):
            return np.asarray(transform(2 * self.sign - 1, self), dtype)

    return Shown


def standardised(samples):
    """What a new agent's network is given for these observations, before and after seeing them."""
    task, algorithm = parts(showing(lambda *_: samples[0], samples.shape[1:]), hidden_size=2)
    agent, codec = algorithm.build_agent(), task.spaces.observations
    rows = {name: torch.from_numpy(values) for name, values in codec.encode(samples).items()}
    agent.measure_from(rows)
    observations, found = agent.preprocess(rows, Memory()), []
    for _ in range(2):
        found.append(next(iter(agent.normalize(observations).values())))
        twice = {name: torch.stack([x, x]) for name, x in observations.items()}
        agent.observe(twice, np.ones((1, len(samples)), bool))
        for normalizer in agent.normalizers():
            normalizer.adopt(normalizer.pending)
    return found


@given(
    st.sampled_from([(3,), (20, 20, 3)]),
    st.lists(st.tuples(st.integers(-20, 9), st.floats(-1e8, 1e8)), min_size=3, max_size=3),
)
def test_rescaling_and_shifting_features_leaves_the_networks_input_unchanged(shape, units):
    samples = np.random.default_rng(0).normal(size=(8, *shape)) * [1, 1, 0]
    scales, shifts = 10.0 ** np.array(units)[:, 0], np.array(units)[:, 1]
    expected = standardised(samples)
    assert expected[1].std() > 0.5
    torch.testing.assert_close(
        standardised((samples + shifts) * scales), expected, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(
    ("scale", "offset", "declared"), [(1e-6, 0, None), (1, 1.7e9, None), (1, 1.7e9, np.float32)]
)
def test_a_tiny_cue_and_one_on_a_huge_offset_are_learned(scale, offset, declared):
    env = showing(lambda sign, _: [offset + sign * scale], declared=declared)
    assert learned(env, stack_frames=2) == 4


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_drift_in_what_never_varied_changes_no_action(dtype):
    def reading(sign, env):
        rounding = 1 + np.finfo(dtype).eps * env.np_random.integers(2)
        return [sign, 9.81, 0, 20 * rounding]

    assert learned(showing(reading, (4,), dtype)) == 4
    drifted = showing(lambda sign, _: [sign, 9.811, 1e-4, 19.998], (4,), dtype)
    assert a3c.evaluate("run", 32, env=drifted).mean_return == 4


def test_a_feature_that_begins_to_vary_late_is_learned():
    def late(sign, env):
        env.age = getattr(env, "age", 0) + 1
        return [7 + sign * 1e-3 * (env.age > 60)]

    learned(showing(late), total_steps=5000)
    varying = showing(lambda sign, _: [7 + sign * 1e-3])
    assert a3c.evaluate("run", 32, env=varying).mean_return == 4


def test_dqn_learns_from_an_observation_that_never_changes():
    class Patience(gym.Env):
        """Waiting pays 1 a step, which is worth 20. Leaving pays 5."""

        observation_space, action_space = Cue.observation_space, Cue.action_space

        def reset(self, *, seed=None, options=None):
            return np.ones(1, np.float32), {}

        def step(self, action):
            return np.ones(1, np.float32), 1.0 + 4 * action, bool(action), False, {}

    options = {"target_every": 4, "lr": 5e-3, "hidden_size": 16, "total_steps": 4000}
    quick(Patience, algo="dqn", gamma=0.95, max_episode_length=2, **options)
    assert a3c.load("run/last.safetensors").act([1]) == 0


@pytest.mark.parametrize("unit", [1e-6, -1e-6, 1e6])
@pytest.mark.parametrize("algo", ["iqn", "bootstrapped-dqn"])
def test_ensembles_and_quantiles_learn_from_rewards_of_any_size(algo, unit):
    class Paying(Cue):
        def pay(self, action):
            return abs(unit) * (super().pay(action) - (unit < 0))

    assert learned(Paying, algo=algo, warm_up=200, target_every=10) == pytest.approx(
        max(4 * unit, 0)
    )


def test_a_reward_that_hardly_varies_is_still_learned_from():
    class Salary(Cue):
        length = 1

        def pay(self, action):
            return 100 + super().pay(action)

    assert learned(Salary, total_steps=8000) == 101


def test_the_first_rare_reward_gives_a_bounded_target():
    class Jackpot(Clock):
        def step(self, action):
            seen, _, *rest = super().step(action)
            return seen, float(seen[0] == 400), *rest

    learner, actor = learner_for(lambda: Jackpot(400), algo="dqn", envs_per_worker=1)
    settings = parts(Clock, algo="dqn")[1].spec.settings
    learner.shaper = RewardShaper(settings, actor.agent.return_statistics)
    learner.learn(rollout := collect(actor, 400), None)
    assert 1 / learner.shaper.spread > 1.5 * LIMIT
    returns = learner.batch(np.arange(400), np.ones(400), 1, rollout).returns
    assert returns.max().item() == pytest.approx(LIMIT)
