"""Any task of EnvPool's, as a `gymnasium.vector.VectorEnv`."""

import warnings
from typing import Any

import gymnasium as gym
import numpy as np

from a3c.errors import UsageError, did_you_mean
from a3c.references import import_extra

BOOKKEEPING = frozenset({"env_id", "players", "elapsed_step"})  # in its `info`
GYMNASIUMS_KEYS = {"reward_run": "reward_forward", "reward_fwd": "reward_forward"}


class EnvPoolTask(gym.vector.VectorEnv):
    """EnvPool takes its seed when it is built, so `reset` builds it."""

    threads = 1

    def __init__(
        self, task_id: str, /, num_envs: int, max_episode_steps: int | None = None, **config: Any
    ) -> None:
        self._envpool = envpool = import_extra("envpool", "envpool", "an envpool: task")
        if task_id not in (known := envpool.list_all_envs()):
            raise UsageError(f"EnvPool has no task {task_id!r:.80}{did_you_mean(task_id, known)}")
        self._id, self._config, self.num_envs = task_id, config, num_envs
        self._config |= {"max_episode_steps": max_episode_steps} if max_episode_steps else {}
        with warnings.catch_warnings(action="ignore"):  # about bounds, which we do not read
            spec = envpool.make_spec(task_id, **self._config)
            self.single_observation_space = spec.gymnasium_observation_space
            self.single_action_space = spec.gymnasium_action_space
        if spec.config.max_num_players > 1:
            raise UsageError(f"EnvPool's {task_id} has several players, and a policy plays one")
        limit = spec.config.max_episode_steps
        self.max_episode_steps = limit if limit < 2**31 - 1 else None
        self._pool: Any = None
        self._limit = max_episode_steps

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        with warnings.catch_warnings(action="ignore"):
            if seed is not None or self._pool is None:
                seed = int(self.np_random.integers(2**30)) if seed is None else seed
                threads = min(self.threads, self.num_envs)
                self._pool = self._envpool.make_gymnasium(
                    self._id, num_envs=self.num_envs, num_threads=threads, seed=seed, **self._config
                )
            observations, info = self._pool.reset()
        return observations, _renamed(info)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self._pool.step(actions)
        if self._limit and info["elapsed_step"].max() > self._limit + 1:
            raise UsageError(f"EnvPool's {self._id} ignores --max-episode-length, so leave it out")
        return observations, rewards, terminated, truncated, _renamed(info)

    def close_extras(self, **keywords: Any) -> None:
        self._pool = None  # its `close` leaves its thread running; its destructor does not


def _renamed(info: dict[str, Any]) -> dict[str, Any]:
    return {GYMNASIUMS_KEYS.get(k, k): value for k, value in info.items() if k not in BOOKKEEPING}
