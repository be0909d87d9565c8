"""Finding, building and probing the environment that a user names."""

import dataclasses
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator, parse_env_id

from a3c.errors import UsageError, did_you_mean, one_line
from a3c.experience.atari import preprocessed
from a3c.experience.mujoco_log import compiler_silenced
from a3c.isolation import isolated
from a3c.plugins import import_extra, import_module, import_object, install_command
from a3c.settings.groups import TaskSettings
from a3c.spaces import Spaces

type Factory = Callable[[], gym.Env]

# Ids that exist only after an import: their pattern, the module, and the extra that installs it.
FAMILIES = (
    ("a3c/*", "a3c_envs", "box2d"),
    ("ALE/*", "ale_py", "atari"),
    ("*NoFrameskip-v?", "ale_py", "atari"),
    ("MiniGrid-*", "minigrid", "minigrid"),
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

    @property
    def name(self) -> str:
        return self.settings.env

    @property
    def unwrapped(self) -> bool:
        """Whether a simulator's own batch could stand in for the environments that `make` gives."""
        return not self.settings.wrappers and self.settings.action_repeat == 1

    def make(self, **overrides: Any) -> gym.Env:
        return _make(self.settings, self.source, **overrides)


def factory_name(factory: Factory) -> str:
    """What stands in for an id when the environment comes from a function."""
    return f"<{getattr(factory, '__name__', type(factory).__name__).strip('<>')}>"


@isolated()
def open_task(settings: TaskSettings, factory: Factory | None = None) -> Task:
    """Build the environment once, so that a mistake shows before any process starts."""
    source = factory or _find(settings.env)
    try:
        with _make(settings, source) as env:
            spaces = Spaces(env.observation_space, env.action_space)
            codec, choices = spaces.observations, spaces.actions.sizes
            observation, info = env.reset(seed=0)
            codec.encode([observation])
            mask = action_mask(env, info) if choices else None
            if mask is not None:
                spaces.actions.encode_masks([mask])
            stacked = env.has_wrapper_attr("stack_size") and env.get_wrapper_attr("stack_size")
            spec = env.spec or (source if isinstance(source, EnvSpec) else None)
    except UsageError:
        raise
    except (gym.error.DependencyNotInstalled, ImportError) as error:
        entry = str(getattr(source, "entry_point", ""))
        extras = [extra for extra in ("box2d", "mujoco") if extra in f"{entry} {error}".lower()]
        remedy = install_command(extras[0]) if extras else one_line(error)
        raise UsageError(f"{settings.env} needs a package that is missing: {remedy}") from error
    except Exception as error:
        raise UsageError(f"cannot build {settings.env}: {one_line(error)}") from error
    return Task(
        settings,
        source,
        dataclasses.replace(
            spaces, masked=mask is not None, stacked=stacked if type(stacked) is int else 1
        ),
        threshold=spec.reward_threshold if spec else None,
        time_limit=settings.max_episode_length or (spec.max_episode_steps if spec else None),
        labelled=isinstance(info.get("label"), int | np.integer),
    )


def action_mask(env: gym.Env, info: dict[str, Any]) -> Any:
    """The legal actions, in either of the ways that tasks give them, or None."""
    if "action_mask" in info:
        return info["action_mask"]
    return env.get_wrapper_attr("action_masks")() if env.has_wrapper_attr("action_masks") else None


def _find(env_id: str) -> EnvSpec:
    if env_id.startswith("<"):
        raise UsageError(
            f"this model's environment came from the function {env_id}; name it with --env, "
            "or pass env= in Python"
        )
    module, _, name = env_id.rpartition(":")
    if module:
        import_module(module)
    for pattern, package, extra in FAMILIES:
        if fnmatchcase(name, pattern):
            import_extra(package, extra, name)
    if name not in gym.registry:
        raise UsageError(f"unknown environment {name!r:.80}{_suggestion(name)}")
    spec = preprocessed(gym.registry[name])
    if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        # Workers do not run the user's script, so the class itself must travel to them.
        creator: Any = load_env_creator(spec.entry_point)
        spec = dataclasses.replace(spec, entry_point=creator)
    return spec


def _suggestion(name: str) -> str:
    stem = name.rpartition("-v")[0] or name
    versions = [known for known in gym.registry if known.rpartition("-v")[0] == stem]
    if versions:
        return f"; use {max(versions, key=lambda known: parse_env_id(known)[2] or 0)}"
    return did_you_mean(name, gym.registry) or "; for one of your own, use module:ID"


@compiler_silenced()
def _make(settings: TaskSettings, source: EnvSpec | Factory, **overrides: Any) -> gym.Env:
    keywords = settings.env_kwargs | overrides
    limit = settings.max_episode_length
    if isinstance(source, EnvSpec):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "builtin type .* has no __module__")  # from Box2D
            env = gym.make(source, max_episode_steps=limit, disable_env_checker=True, **keywords)
    else:
        env = source(**keywords)
        if not isinstance(env, gym.Env):
            raise UsageError(f"{settings.env} returned a {type(env).__name__}, not a gymnasium.Env")
        if limit and env.has_wrapper_attr("_max_episode_steps"):
            env.set_wrapper_attr("_max_episode_steps", limit)
        if limit:
            env = gym.wrappers.TimeLimit(env, limit)
    for wrapper in settings.wrappers:
        env = import_object(wrapper)(env)
    return ActionRepeat(env, settings.action_repeat) if settings.action_repeat > 1 else env


class ActionRepeat(gym.Wrapper):
    """Plays each action several times, or until the episode ends, and sums the rewards."""

    def __init__(self, env: gym.Env, repeats: int) -> None:
        super().__init__(env)
        self.repeats = repeats

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self.repeats):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info
