"""Choosing a simulator back end."""

import contextlib
from collections.abc import Callable

from gymnasium.envs.registration import EnvSpec

from a3c.errors import UsageError
from a3c.experience.atari import VECTOR_ARGUMENTS, AtariGame, AtariVectorEnv
from a3c.experience.batched_envs import BatchedVectorEnv
from a3c.experience.concurrent_envs import ProcessVectorEnv, ThreadVectorEnv
from a3c.experience.envpool_envs import envpool_envs, obstacle
from a3c.experience.envpool_tasks import EnvPoolTask
from a3c.experience.gymnasium_envs import GymnasiumVectorEnv
from a3c.experience.task import Task
from a3c.experience.vector_env import Heartbeat, VectorEnv
from a3c.isolation import users_code
from a3c.pickling import dumps


def _atari_envs(task: Task, size: int, seed: int, heartbeat: Heartbeat) -> VectorEnv:
    assert isinstance(task.source, EnvSpec)
    keywords = task.source.kwargs | task.settings.env_kwargs
    return AtariVectorEnv(keywords, size, min(task.threads, size), seed, heartbeat)


def _batched_envs(task: Task, size: int, seed: int, heartbeat: Heartbeat) -> VectorEnv:
    with users_code():
        env = task.make(size)
        if isinstance(pool := env.get_wrapper_attr("envs").unwrapped, EnvPoolTask):
            pool.threads = task.threads
        return BatchedVectorEnv(env, size, seed, heartbeat, users_code)


CONCURRENT = ("processes", "threads")
TWINS = ("envpool", "ale")  # native stand-ins for a Gymnasium task
BACKENDS: dict[str, Callable[[Task, int, int, Heartbeat], VectorEnv]] = {
    "gymnasium": GymnasiumVectorEnv,
    "processes": ProcessVectorEnv,
    "threads": ThreadVectorEnv,
    "vector": _batched_envs,
    "envpool": envpool_envs,
    "ale": _atari_envs,
}


def choose_backend(task: Task, wanted: str) -> str:
    """The name of the back end that `--backend` means for this task."""
    if task.is_vector:
        if wanted in CONCURRENT:
            raise UsageError(
                f"{task.name} is a vector environment, so leave out --backend {wanted}"
            )
        return "vector"
    if wanted in ("gymnasium", *CONCURRENT):
        return wanted
    atari = getattr(task.source, "entry_point", None) is AtariGame
    if wanted == "auto" and atari and not {*task.settings.changes()} - {*VECTOR_ARGUMENTS}:
        return "ale"
    reason = obstacle(task)
    if reason and wanted == "envpool":
        raise UsageError(f"cannot use EnvPool: {reason}")
    return "gymnasium" if reason else "envpool"


def scoring_backend(task: Task, trained_on: str, wave: int) -> str:
    """The back end for scores: the task's own simulator, concurrently where that is called for.

    `trained_on` is the run's `--backend`.
    """
    if task.is_vector:
        return "vector"
    # A function may depend on the state of this process, so it is not moved just for speed.
    pays = trained_on == "auto" and task.speed.waits and isinstance(task.source, EnvSpec)
    if trained_on == "processes" or (pays and wave > 1):
        with contextlib.suppress(Exception):  # a task that cannot be sent stays here
            dumps(task)
            return "processes"
    return "threads" if trained_on == "threads" else "gymnasium"
