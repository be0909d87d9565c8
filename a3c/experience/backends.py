"""Choosing a simulator back end."""

from collections.abc import Callable

from a3c.errors import UsageError
from a3c.experience.batch import Batch, Pulse
from a3c.experience.envpool_batch import EnvPoolBatch, obstacle
from a3c.experience.gymnasium_batch import GymnasiumBatch
from a3c.experience.task import Task

BACKENDS: dict[str, Callable[[Task, int, int, Pulse], Batch]] = {
    "gymnasium": GymnasiumBatch,
    "envpool": EnvPoolBatch,
}


def choose_backend(task: Task, wanted: str) -> str:
    """The name of the back end that `--backend` means for this task."""
    if wanted == "gymnasium":
        return wanted
    reason = obstacle(task)
    if reason and wanted == "envpool":
        raise UsageError(f"cannot use EnvPool: {reason}")
    return "gymnasium" if reason else "envpool"
