"""EnvPool's C++ versions of Gymnasium's tasks."""

import importlib.util

from gymnasium.envs.registration import EnvSpec

from a3c.experience.batched_envs import BatchedVectorEnv, FirstOfBatch
from a3c.experience.envpool_tasks import EnvPoolTask
from a3c.experience.identity import is_redefined
from a3c.experience.task import Task
from a3c.experience.vector_env import Heartbeat, VectorEnv
from a3c.references import install_command

# The tasks that a parity test compares with Gymnasium's. Ant and the humanoids differ.
MATCHING = frozenset(
    {
        "Acrobot-v1",
        "BipedalWalker-v3",
        "BipedalWalkerHardcore-v3",
        "CartPole-v1",
        "HalfCheetah-v5",
        "Hopper-v5",
        "InvertedDoublePendulum-v5",
        "InvertedPendulum-v5",
        "LunarLander-v3",
        "LunarLanderContinuous-v3",
        "MountainCar-v0",
        "MountainCarContinuous-v0",
        "Pendulum-v1",
        "Swimmer-v5",
        "Walker2d-v5",
    }
)


def obstacle(task: Task) -> str | None:
    """Why EnvPool cannot stand in for Gymnasium on this task, if it cannot."""
    source, settings = task.source, task.settings
    if not isinstance(source, EnvSpec) or source.id not in MATCHING:
        return f"it is not known to match Gymnasium on {task.name}"
    if is_redefined(source):
        return f"{source.id} has been registered again, as another task"
    if settings.env_kwargs or settings.wrappers or settings.action_repeat > 1:
        return "it takes no --env-kwargs, --wrappers or --action-repeat"
    if importlib.util.find_spec("envpool") is None:
        return f"it is not installed; {install_command('envpool')}"
    return None


def envpool_envs(task: Task, size: int, seed: int, heartbeat: Heartbeat) -> VectorEnv:
    """EnvPool's twin of a Gymnasium task."""
    envs = EnvPoolTask(task.name.rpartition(":")[2], size, task.time_limit)
    envs.threads = task.threads
    return BatchedVectorEnv(FirstOfBatch(envs), size, seed, heartbeat)
