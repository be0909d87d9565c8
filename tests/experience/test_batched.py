"""Tasks that come as a vector environment."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import a3c
from a3c.experience.collecting import collect
from tests.support import Cue, learned, new_actor, parts, quick

MODES = [mode.value for mode in AutoresetMode]


class Race(gym.Env):
    """Runs out of time after 2 to 4 steps, as its seed says. Only one action is legal at a time."""

    observation_space = gym.spaces.Dict(time=gym.spaces.Box(0, 9, (1,)))
    action_space = gym.spaces.Discrete(3)

    def __init__(self, masks):
        self.in_info = masks == "info"
        if not self.in_info:
            self.action_masks = self.legal

    def legal(self):
        return np.eye(3, dtype=bool)[self.time % 3]

    def show(self):
        return {"time": np.float32([self.time])}, {
            "action_mask": self.legal()
        } if self.in_info else {}

    def reset(self, *, seed=None, options=None):
        self.time, self.length = 0, self.length if seed is None else 2 + seed % 3
        return self.show()

    def step(self, action):
        assert self.legal()[action]
        self.time += 1
        observation, info = self.show()
        return observation, self.time, False, self.time == self.length, info | {"end": self.time}


def races(num_envs, mode, masks="info"):
    return SyncVectorEnv([lambda: Race(masks)] * num_envs, autoreset_mode=mode)


@pytest.mark.parametrize("masks", ["info", "method"])
@pytest.mark.parametrize("mode", MODES)
def test_every_step_is_kept_with_its_true_next_observation(mode, masks):
    task, algorithm = parts(races, env_kwargs={"mode": mode, "masks": masks}, hidden_size=8)
    actor, counts = new_actor(task, algorithm.build_agent(), 3, "vector"), np.zeros(3, int)
    lengths = 2 + (1 + np.arange(3)) % 3
    for rollout in (collect(actor, 7) for _ in range(3)):
        times = rollout.observations["vector"][..., 0]
        for t, env in np.argwhere(rollout.valid):
            now, counts[env] = counts[env] % lengths[env], counts[env] + 1
            assert (
                times[t : t + 2, env].tolist() == [now, now + 1]
                and rollout.rewards[t, env] == now + 1
            )
            assert rollout.ended[t, env] == (now + 1 == lengths[env])
        assert not rollout.terminated.any()
        assert sorted(info["end"] for info in rollout.infos) == sorted(
            rollout.rewards[rollout.ended]
        )
    assert counts.min() >= 10


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("fixed", [False, True])
def test_it_is_scored_as_single_environments_would_be(mode, fixed):
    env = (lambda: races(4, mode)) if fixed else lambda num_envs: races(num_envs, mode, "method")
    assert quick(env, total_steps=100).backend == "vector"
    result = a3c.evaluate("run", 6, env=env)
    assert result.returns == (3, 6, 10) * 2 and result.truncated_episodes == 6
    assert result.info == {"end": 3}


def test_it_learns_with_made_up_filler_steps():
    assert learned(lambda num_envs: SyncVectorEnv([Cue] * num_envs, autoreset_mode="SameStep")) == 4


def test_an_id_with_only_a_vector_entry_point(monkeypatch):
    entry = "gymnasium.envs.classic_control.cartpole:CartPoleVectorEnv"
    spec = gym.envs.registration.EnvSpec("Poles-v0", vector_entry_point=entry, max_episode_steps=99)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert quick("Poles-v0", max_episode_length=5).best_mean_return == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"envs_per_worker": 3}, "has 4 environments"),
        ({"max_episode_length": 3}, "takes num_envs and max_episode_steps"),
        ({"action_repeat": 2}, "no --action-repeat"),
        ({"backend": "threads"}, "leave out --backend"),
        ({"wrappers": gym.wrappers.vector.NormalizeReward}, "leave out NormalizeReward"),
    ],
)
def test_what_a_vector_cannot_do_is_refused(options, message):
    with pytest.raises(a3c.UsageError, match=message):
        quick(lambda: races(4, "NextStep"), **options)


@pytest.mark.parametrize("name", ["CheetahRun-v1", "MiniGrid-Empty-5x5-v0"])
def test_a_task_of_envpools_trains_and_is_scored_without_trust(name):
    pytest.importorskip("envpool")
    quick(f"envpool:{name}", total_steps=100, max_episode_length=9, hidden_size=8)
    assert max(a3c.evaluate("run", 3).lengths) == 9


def test_a_task_that_envpool_lacks_is_named():
    pytest.importorskip("envpool")
    with pytest.raises(a3c.UsageError, match="did you mean CheetahRun-v1"):
        quick("envpool:CheetaRun-v1")
