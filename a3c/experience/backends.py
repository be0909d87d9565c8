"""Choosing a simulator back end."""

from collections.abc import Callable

from gymnasium.envs.registration import EnvSpec

from a3c.errors import UsageError
from a3c.experience.atari import VECTOR_ARGUMENTS, AtariBatch, AtariGame
from a3c.experience.batch import Batch, Pulse
from a3c.experience.envpool_batch import EnvPoolBatch, obstacle
from a3c.experience.gymnasium_batch import GymnasiumBatch
from a3c.experience.task import Task


def _atari_batch(task: Task, size: int, seed: int, pulse: Pulse) -> Batch:
    assert isinstance(task.source, EnvSpec)
    return AtariBatch(task.source.kwargs | task.settings.env_kwargs, size, seed, pulse)


BACKENDS: dict[str, Callable[[Task, int, int, Pulse], Batch]] = {
    "gymnasium": GymnasiumBatch,
    "envpool": EnvPoolBatch,
    "ale": _atari_batch,
}


def choose_backend(task: Task, wanted: str) -> str:
    """The name of the back end that `--backend` means for this task."""
    if wanted == "gymnasium":
        return wanted
    atari = getattr(task.source, "entry_point", None) is AtariGame
    if wanted == "auto" and atari and not {*task.settings.changes()} - {*VECTOR_ARGUMENTS}:
        return "ale"
    reason = obstacle(task)
    if reason and wanted == "envpool":
        raise UsageError(f"cannot use EnvPool: {reason}")
    return "gymnasium" if reason else "envpool"
