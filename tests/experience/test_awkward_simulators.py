"""Simulators that share state, nest their masks or follow a convention loosely."""

import dataclasses
import functools
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv

import a3c
from a3c.experience.collecting import collect
from a3c.experience.concurrent_envs import ProcessVectorEnv
from tests.algorithms.test_sac_and_hindsight import Walk
from tests.algorithms.test_value_losses import learner_for
from tests.experience.simulators import Counter, Fragile, Shared
from tests.support import new_actor, parts, quick, wait_for


def test_the_others_go_on_while_a_dead_simulator_is_replaced():
    task, algorithm = parts(Fragile, env_kwargs={"fault": "crash"})
    task = dataclasses.replace(task, skips_stragglers=True)
    actor = new_actor(task, algorithm.build_agent(), 4, "processes")
    with closing(actor.envs):
        wait_for(lambda: collect(actor, 3).failures)
        wait_for(lambda: collect(actor, 3).valid[:, 0].any())


def test_what_a_module_opens_on_import_is_not_shared_among_processes(monkeypatch):
    Path("connected.py").write_text(
        "import os\n"
        "from tests.experience.simulators import Counter\n"
        "connection, owner = os.pipe(), os.getpid()\n"
        "class Connected(Counter):\n"
        "    def step(self, action):\n"
        "        return [0], owner == os.getpid(), False, False, {}\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    task, _ = parts("connected:Connected")
    with closing(ProcessVectorEnv(task, 2, 0, lambda: None)) as envs:
        envs.reset()
        assert envs.step([0, 0]).rewards.tolist() == [1, 1]


def test_a_function_in_another_process_finds_the_ids_that_were_registered_here(monkeypatch):
    monkeypatch.setitem(gym.registry, "Mine-v0", gym.envs.registration.EnvSpec("Mine-v0", Counter))
    task, _ = parts(lambda: gym.make("Mine-v0", disable_env_checker=True))
    with closing(ProcessVectorEnv(task, 1, 0, lambda: None)) as envs:
        envs.reset()
        assert envs.step([0]).rewards.tolist() == [1]


def test_a_simulator_with_one_world_is_scored_alone_in_this_process():
    quick(Shared, backend="processes", envs_per_worker=3, total_steps=20)
    assert a3c.evaluate("run", 3, env=Shared, backend="gymnasium").returns == (15,) * 3


def test_an_index_that_the_user_has_fixed_is_kept():
    seen = set()

    def make(env_index):
        seen.add(env_index)
        return Counter()

    parts(functools.partial(make, env_index=777))
    assert seen == {777}


class Levers(gym.Env):
    """Two choices, whose one legal value each depends on the seed."""

    action_space = gym.spaces.Dict(a=gym.spaces.Discrete(3), b=gym.spaces.Discrete(3))

    def __init__(self, place):
        self.place, mask = place, gym.spaces.MultiBinary(3)
        masks = {"action_mask": gym.spaces.Dict(a=mask, b=mask)} if place == "observation" else {}
        self.observation_space = gym.spaces.Dict({"x": gym.spaces.Discrete(1)} | masks)

    def show(self):
        masks = {"action_mask": {k: np.eye(3, dtype="i1")[v] for k, v in self.legal.items()}}
        return ({"x": 0} | masks, {}) if self.place == "observation" else ({"x": 0}, masks)

    def reset(self, *, seed=None, options=None):
        self.legal = {"a": seed % 3, "b": (seed + 1) % 3}
        return self.show()

    def step(self, action):
        observation, info = self.show()
        return observation, action == self.legal, False, False, info


@pytest.mark.parametrize("place", ["info", "observation"])
def test_a_vectors_nested_masks_reach_their_own_environments(place):
    task, algorithm = parts(lambda num_envs: SyncVectorEnv([lambda: Levers(place)] * num_envs))
    assert collect(new_actor(task, algorithm.build_agent(), 3, "vector"), 5).rewards.all()


@pytest.mark.parametrize("name", ["NormalizeReward", "NormalizeObservation"])
def test_a_normalizing_wrapper_inside_a_vector_is_refused(name):
    with pytest.raises(a3c.UsageError, match=f"leave out {name}"):
        parts(lambda: gym.make_vec("Pendulum-v1", 2, wrappers=[getattr(gym.wrappers, name)]))


def test_a_vectors_time_limit_is_read_from_its_spec():
    assert parts(lambda: gym.make_vec("Pendulum-v1", 2))[0].time_limit == 200


def test_a_limit_that_envpool_ignores_is_refused():
    pytest.importorskip("envpool")
    with pytest.raises(a3c.UsageError, match="ignores --max-episode-length"):
        quick("envpool:CliffWalking-v0", max_episode_length=3)


class Unbatched(Walk):
    def compute_terminated(self, achieved, desired, info):
        return bool(np.linalg.norm(achieved - desired) < 0.5)


@pytest.mark.parametrize("env", [Unbatched, lambda num_envs: SyncVectorEnv([Walk] * num_envs)])
def test_hindsight_finds_the_endings_of_a_vector_or_of_a_task_that_takes_no_batch(env):
    learner, _ = learner_for(env, algo="dqn", her=True, hidden_size=8)
    assert learner.hindsight.goals.reached(np.array([[1.0, 1], [1, 2]])).tolist() == [True, False]
