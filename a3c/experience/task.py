"""Building and probing the environment that a user names."""

import contextlib
import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from a3c.errors import UsageError, one_line
from a3c.experience import identity
from a3c.experience.atari import AtariGame, preprocessed
from a3c.experience.batched_envs import FirstOfBatch
from a3c.experience.boundary import Instance, MaskReader, from_observation, mask_reader
from a3c.experience.building import Factory, build_env, parameters
from a3c.experience.registry import find_factory, find_spec
from a3c.experience.repeat import ActionRepeat
from a3c.experience.speed import Speed, family_bytes, timed
from a3c.isolation import isolated, users_code
from a3c.references import install_command
from a3c.settings.groups import TaskSettings
from a3c.spaces import Spaces
from a3c.spaces.masks import KEY
from a3c.spaces.observations import Arrays
from a3c.spaces.structure import plain_copy

__all__ = ["Factory", "Task", "open_task"]

NORMALIZING = tuple(
    getattr(wrappers, name)
    for wrappers in (gym.wrappers, gym.wrappers.vector)
    for name in ("NormalizeReward", "NormalizeObservation")
)


@dataclass(frozen=True)
class Task:
    """A recipe for an environment that any process can follow, and what one try of it showed."""

    settings: TaskSettings
    source: EnvSpec | Factory
    spaces: Spaces
    threshold: float | None
    time_limit: int | None
    labelled: bool  # whether `info` has an integer "label"
    read_mask: MaskReader | None
    first_observation: Any = dataclasses.field(compare=False)
    hides_mask: bool = False  # whether a wrapper has taken one out of the observation
    fails_at_once: bool = False  # whether any exception of the environment's is passed on
    is_vector: bool = False  # whether its source gives a gymnasium.vector.VectorEnv
    fixed_envs: int | None = None  # the size of that, if it cannot be chosen
    speed: Speed = dataclasses.field(default=Speed(), compare=False)
    memory_bytes: int = dataclasses.field(default=0, compare=False)  # of one instance, at most
    threads: int = 1  # that step a batch, where the simulator is EnvPool or ale-py
    # For the concurrent back ends:
    timeout: float = 60.0  # seconds that a step may take
    skips_stragglers: bool = False  # whether the other environments go on without a slow one

    @property
    def name(self) -> str:
        return self.settings.env

    @property
    def is_stock(self) -> bool:
        """Whether it is all Gymnasium's or ale-py's code, which shares nothing with the process."""
        entry = getattr(self.source, "entry_point", None)
        known = entry is AtariGame or str(entry).startswith("gymnasium.envs.")
        return known and not self.settings.wrappers

    def make(self, size: int = 1, /, **overrides: Any) -> gym.Env:
        """Build one environment, with its wrappers and action repeat. A vector gets `size`."""
        env = build_env(self.settings, self.source, size, **overrides)
        repeats = self.settings.action_repeat
        return env if repeats == 1 else ActionRepeat(env, repeats, self.spaces, self.read_mask)

    def random_action(self, instance: Instance, random: np.random.Generator) -> Any:
        """A random legal action."""
        codec = self.spaces.actions
        scores = random.random(sum(codec.sizes))
        mask = self.read_mask and self.read_mask(instance.env, instance.observation, instance.info)
        if mask is not None:
            scores += codec.encode_masks([mask])[0]
        return codec.best(scores, random.uniform(-1, 1, len(codec.bounded)))

    def encoded_start(self, seed: int) -> Arrays:
        """The first observation of an episode, as an agent is given it: arrays [1, ...]."""
        with users_code(), contextlib.closing(Instance(self.make)) as instance:
            instance.reset(seed)
            return self.spaces.observations.encode([instance.observation])

    def as_seen_by(self, model: Spaces, complaint: str) -> Self:
        """This task with a saved model's order of keys and precision, so that it can play it."""
        if difference := model.difference(self.spaces):
            raise UsageError(f"{complaint}: its {difference}")
        # A file of format 1 may have learned to read such a mask as one more observation.
        ignored = self.read_mask is from_observation and not model.masked
        read_mask = None if ignored else self.read_mask
        spaces = dataclasses.replace(model, masked=bool(read_mask), stacked=self.spaces.stacked)
        return dataclasses.replace(self, spaces=spaces, read_mask=read_mask)


@isolated(seed=0)
def open_task(settings: TaskSettings, factory: Factory | None = None) -> Task:
    """Build the environment and step it once, so that a mistake shows before any process starts."""
    factory = factory or find_factory(settings.env)
    registered = None if factory else find_spec(settings.env)
    source = factory or preprocessed(registered, settings.env_kwargs)  # type: ignore[arg-type]
    before = family_bytes()
    try:
        with (
            users_code(),
            contextlib.closing(Instance(lambda: build_env(settings, source))) as probe,
        ):
            task = _probed(settings, source, registered, probe)
            return dataclasses.replace(task, memory_bytes=family_bytes() - before)
    except UsageError:
        raise
    except (gym.error.DependencyNotInstalled, ImportError) as error:
        entry = str(getattr(source, "entry_point", ""))
        extras = [extra for extra in ("box2d", "mujoco") if extra in f"{entry} {error}".lower()]
        remedy = install_command(extras[0]) if extras else one_line(error)
        raise UsageError(f"{settings.env} needs a package that is missing: {remedy}") from error
    except Exception as error:
        raise UsageError(f"cannot build {settings.env}: {one_line(error)}") from error


def _probed(
    settings: TaskSettings, source: EnvSpec | Factory, registered: EnvSpec | None, probe: Instance
) -> Task:
    """Reset and step one environment, and return the Task that describes it."""
    env = probe.env
    for layer in identity.layers(env):
        _refuse_normalizing(layer)
    stacked = env.has_wrapper_attr("stack_size") and env.get_wrapper_attr("stack_size")
    spaces = Spaces(env.observation_space, env.action_space)
    choices, codec = spaces.actions.sizes, spaces.observations
    spaces.to_json()  # what cannot be saved should not be trained
    probe.reset(seed=0)
    codec.encode([probe.observation])
    read_mask = mask_reader(env, probe.observation, probe.info) if choices else None
    task = Task(
        settings,
        source,
        spaces,
        identity.threshold(env, registered),
        identity.time_limit(env),
        isinstance(probe.info.get("label"), int | np.integer),
        read_mask,
        plain_copy(spaces.observation_space, probe.observation),
    )
    wide = codec.needs_float64(probe.observation)
    random, over = np.random.default_rng(0), False

    def step() -> None:
        nonlocal over
        if over:
            probe.reset()
        over = any(probe.step(task.random_action(probe, random))[1:])

    try:
        task = dataclasses.replace(task, speed=timed(step))
    except UsageError:
        raise
    except Exception:
        pass  # training outlasts a rare failure, and reports a steady one
    codec.encode([probe.observation])
    if choices and not read_mask and mask_reader(env, probe.observation, probe.info):
        raise UsageError(f"{settings.env} gave an action mask from step, but not from reset")
    inner = (getattr(each.observation_space, "spaces", ()) for each in identity.layers(env))
    hides = bool(choices) and not read_mask and any(isinstance(x, dict) and KEY in x for x in inner)
    spaces = dataclasses.replace(
        spaces,
        masked=bool(read_mask),
        stacked=stacked if type(stacked) is int else 1,
        wide=wide or codec.needs_float64(probe.observation),
    )
    task = dataclasses.replace(task, spaces=spaces, hides_mask=hides)
    return _as_vector(task, env.unwrapped.envs) if isinstance(env.unwrapped, FirstOfBatch) else task


def _as_vector(task: Task, envs: gym.vector.VectorEnv) -> Task:
    """Add to a task what its vector environment tells."""
    settings, source, layer = task.settings, task.source, envs
    if settings.action_repeat > 1:
        raise UsageError("a vector environment takes no --action-repeat")
    while isinstance(layer, gym.vector.VectorWrapper):
        _refuse_normalizing(layer)
        layer = layer.env
    for name, wrapper in (("obs_rms", "NormalizeObservation"), ("return_rms", "NormalizeReward")):
        if hasattr(layer, "call") and any(layer.call("has_wrapper_attr", name)):
            raise _normalizing_error(wrapper)
    spec = source if isinstance(source, EnvSpec) else None
    limit = getattr(layer, "max_episode_steps", None)
    limit = limit or getattr(spec or envs.spec, "max_episode_steps", None)
    sized = (spec or "num_envs" in parameters(source)) and "num_envs" not in settings.env_kwargs
    return dataclasses.replace(
        task,
        is_vector=True,
        fixed_envs=None if sized else envs.num_envs,
        time_limit=settings.max_episode_length or limit,
        threshold=spec.reward_threshold if spec and not settings.changes() else None,
    )


def _refuse_normalizing(wrapper: object) -> None:
    if isinstance(wrapper, NORMALIZING):
        raise _normalizing_error(type(wrapper).__name__)


def _normalizing_error(wrapper: str) -> UsageError:
    return UsageError(
        f"leave out {wrapper}: its statistics would differ in each environment and not be saved, "
        "and --normalize-observations and --normalize-rewards do its work"
    )
