"""The settings that every method has, in the groups that `--help` shows."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from a3c.errors import UsageError, did_you_mean
from a3c.settings.fields import (
    AnyCase,
    Count,
    Finite,
    Fraction,
    Keywords,
    NotNegative,
    PathText,
    Positive,
    Seconds,
    Several,
    Whole,
    build,
    flag,
    setting,
)
from a3c.settings.methods import METHODS, Method

Backend = Annotated[Literal["auto", "gymnasium", "envpool"], AnyCase]
ModelName = Annotated[
    str, BeforeValidator(lambda name: name if ":" in str(name) else str(name).lower())
]


@dataclass(frozen=True)
class TaskSettings:
    """The environment."""

    env: str = setting("", "A Gymnasium id, or module:ID to import the module first.", "ID")
    env_kwargs: Keywords = setting({}, "Arguments for it: pairs, or a JSON object.", "KEY=VALUE")
    wrappers: Annotated[tuple[str, ...], Several] = setting(
        (), "Gymnasium wrappers to apply, innermost first.", "MODULE:CLASS"
    )
    max_episode_length: Count | None = setting(None, "Replace the task's time limit, in steps.")
    action_repeat: Count = setting(1, "Play each action this many times and sum the rewards.")
    backend: Backend = setting("auto", "The simulator. auto takes EnvPool where it matches.")

    def changes(self) -> list[str]:
        """The arguments and flags that may make it another task than the one its id names."""
        flags = {"wrappers": self.wrappers, "max_episode_length": self.max_episode_length}
        flags |= {"action_repeat": self.action_repeat > 1}
        arguments = [name for name in self.env_kwargs if name != "render_mode"]
        return arguments + [flag(name) for name, value in flags.items() if value]


@dataclass(frozen=True)
class NetworkSettings:
    """The model."""

    model: ModelName = setting(
        "auto",
        "auto, a3c2016, nature, vin, MLP, CONV, CONV6, CONV_Choice1, or your module:Class.",
        "NAME",
    )
    lstm: bool = setting(True, "Give the policy a memory.")
    feedback: bool = setting(
        False, "Show it its last action and reward. --aux unreal turns this on for an LSTM."
    )
    vin_steps: Annotated[Count, Field(le=1000)] | None = setting(
        None, "Steps of value iteration in --model vin (default: the map's height plus width)."
    )
    hidden_size: Count | None = setting(
        None, "Width of the hidden layers (default: 64, or 256 with images)."
    )
    extra_layers: Annotated[Whole, Field(le=100)] = setting(
        0, "Further dense layers in the policy."
    )
    activation: Annotated[Literal["tanh", "relu", "silu"], AnyCase] = setting(
        "tanh", "Of the dense layers."
    )
    stack_frames: Annotated[Count, Field(le=1000)] | None = setting(
        None, "Show the network this many observations (default: 1; CONV6 and CONV_Choice1: 4)."
    )
    policy: Annotated[Literal["gaussian", "state-gaussian", "beta"], AnyCase] = setting(
        "gaussian", "For continuous actions. A state-gaussian's spread depends on the state."
    )
    initial_std: Positive = setting(0.5, "A Gaussian's first spread, in half ranges of the action.")
    min_std: NotNegative = setting(0.0, "A floor under a Gaussian's spread.")
    noise_correlation: Annotated[Fraction, Field(lt=1)] = setting(
        0.0, "How much a Gaussian's noise resembles the last step's. Legged tasks like about 0.6."
    )
    separate_critic: bool = setting(False, "Give the critic its own network and optimizer.")
    critic_shapes_actor: bool = setting(False, "Let the default critic train the policy's layers.")
    normalize_observations: bool = setting(True, "Standardise inputs by running statistics.")


@dataclass(frozen=True)
class OptimizerSettings:
    """How gradients reach the shared model."""

    optimizer: Annotated[Literal["adam", "rmsprop"], AnyCase] = setting("adam", "The update rule.")
    amsgrad: bool = setting(False, "Use Adam's AMSGrad form.")
    whiten: bool = setting(True, "Decorrelate each layer's gradient before the update rule.")
    shared_optimizer: bool = setting(True, "Share the optimizer's statistics among the workers.")
    lr: Positive = setting(1e-3, "Learning rate.")
    critic_lr: Positive | None = setting(None, "The critic's learning rate (default: 3 x --lr).")
    lr_schedule: Annotated[Literal["linear", "cosine", "constant"], AnyCase] = setting(
        "linear", "How the learning rate falls to zero over the budget."
    )
    max_grad_norm: Positive = setting(3.0, "Scale longer gradients down to this norm.")
    locked_updates: bool = setting(False, "Let only one worker at a time update the model.")
    average_span: Fraction = setting(
        0.03, "Evaluate the weights averaged over this last part of the run; 0 for the newest."
    )

    def rate(self, group: str) -> float:
        """The learning rate of a group of parameters. A critic must keep up with its policy."""
        return (self.critic_lr or 3 * self.lr) if group.startswith("critic") else self.lr


@dataclass(frozen=True)
class MachineSettings:
    """Processes and devices."""

    workers: Annotated[Count, Field(le=1024)] | None = setting(
        None, "Worker processes (default: the usable cores)."
    )
    envs_per_worker: Annotated[Count, Field(le=65536)] = setting(
        16, "Environments that each worker steps together."
    )
    gpu_ids: Annotated[tuple[Annotated[int, Field(ge=-1)], ...], Several] = setting(
        (-1,), "GPUs to deal the workers round; -1 is the CPU.", "N"
    )
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = setting(
        "auto",
        "Of the learning passes. auto takes bfloat16 for large networks on CPUs that have it.",
    )
    stall_timeout: Seconds = setting(60.0, "Restart a process that is stuck this long.", "TIME")
    max_restarts: Whole = setting(5, "Restarts of one process in ten minutes before giving up.")
    debug: bool = setting(False, "Run everything in this process, for a debugger or profiler.")


@dataclass(frozen=True)
class RunSettings:
    """Budget and evaluation."""

    seed: Whole = setting(1, "Seeds the weights, the environments and the exploration.")
    total_steps: Count | None = setting(
        None, "Steps to train for (default: the preset's or method's)."
    )
    max_time: Seconds | None = setting(None, "Time to train for: 90, 90s, 30m or 2h.", "TIME")
    stop_when_solved: bool = setting(False, "Stop once unseen episodes confirm the target.")
    target_return: Finite | None = setting(
        None, "The mean return that counts as solved (default: the task's threshold)."
    )
    solve_margin: NotNegative = setting(0.0, "Stop only this far above the target.")
    eval_every: Seconds = setting(2.0, "The least time between evaluations.", "TIME")
    eval_episodes: Count = setting(10, "Episodes in each evaluation.")
    checkpoint_every: Seconds = setting(30.0, "Time between checkpoints.", "TIME")
    load: PathText | None = setting(None, "Start from this model's weights.", "MODEL")

    def progress(self, steps: int, seconds: float) -> float:
        """The part of the budget that schedules take as spent. Steps, being repeatable, win."""
        if self.total_steps:
            return steps / self.total_steps
        assert self.max_time
        return seconds / self.max_time


@dataclass(frozen=True)
class ChoiceSettings:
    """Choice networks and mixed training."""

    basis: Annotated[tuple[PathText, ...], Several] = setting(
        (), "Frozen models to choose among.", "MODEL"
    )
    choice_mode: Annotated[Literal["switch", "blend", "labels"], AnyCase] = setting(
        "switch", "Pick one basis, weigh them all, or predict the environment's label."
    )
    hold: Count = setting(1, "Steps that a switch, or hdqn, keeps its choice for.")
    blend_each_action: bool = setting(False, "Blend each continuous value with its own weights.")
    blend_freely: bool = setting(False, "Let the weights be negative, and sum to anything.")
    route: Annotated[tuple[Whole, ...], Several] = setting(
        (), "The basis, counted from 0, for each label in turn.", "N"
    )
    env2: str | None = setting(None, "A second task that feeds the same model.", "ID")
    workers2: Annotated[Count, Field(le=1024)] | None = setting(
        None, "Further workers on the second task (default: 1)."
    )


# Those that are part of a choice model, rather than of the run that trains it.
CHOOSER_SETTINGS = ("basis", "choice_mode", "hold", "blend_each_action", "blend_freely", "route")
PLUGIN_SETTINGS = ("env", "env2", "wrappers", "model")  # those that can name a user's code


@dataclass(frozen=True)
class Invocation:
    """Where settings come from and results go. These are not saved with a run."""

    run_dir: PathText | None = setting(None, "The run's folder (default: runs/ID).", "FOLDER")
    config: PathText | None = setting(None, "Read settings from a TOML file.", "FILE")
    resume: PathText | None = setting(None, "Go on with this run.", "FOLDER")
    preset: bool = setting(True, "Use the tuned settings for the task, if it has any.")
    trust: bool = setting(False, "Import the modules that saved models name.")
    quiet: bool = setting(False, "Print nothing but warnings.")


GROUPS: dict[str, type] = {
    "task": TaskSettings,
    "network": NetworkSettings,
    "optimizer": OptimizerSettings,
    "machine": MachineSettings,
    "run": RunSettings,
    "choice": ChoiceSettings,
}


def method_name(algo: object) -> str:
    """The name, as METHODS spells it, of the method that a user asked for."""
    name = str(algo).lower()
    if name not in METHODS:
        raise UsageError(
            f"--algo should be one of {', '.join(METHODS)} (got {algo!r:.80})"
            + did_you_mean(name, METHODS)
        )
    return name


def defaults_of(algo: str) -> dict[str, Any]:
    """Every setting that applies to a method, with its default there."""
    method = METHODS[algo]
    values = {k: v for g in (method, *GROUPS.values()) for k, v in dataclasses.asdict(g()).items()}
    return {k: v for k, v in {**values, **method.usual}.items() if k not in method.unused}


@dataclass(frozen=True)
class Settings:
    """All the settings of a run. Names are unique across the groups."""

    algo: str
    method: Method
    task: TaskSettings
    network: NetworkSettings
    optimizer: OptimizerSettings
    machine: MachineSettings
    run: RunSettings
    choice: ChoiceSettings

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Settings from a flat mapping, with defaults for what it leaves out."""
        algo = method_name(values.get("algo", "a3c"))
        method = METHODS[algo]
        values = {**method.usual, **{k: v for k, v in values.items() if k not in method.unused}}
        groups: dict[str, Any] = {name: build(group, values) for name, group in GROUPS.items()}
        return cls(algo, build(method, values), **groups)

    def values(self) -> dict[str, Any]:
        """The flat mapping that `from_values` takes back."""
        flat = {"algo": self.algo}
        for group in ("method", *GROUPS):
            flat |= dataclasses.asdict(getattr(self, group))
        return {name: value for name, value in flat.items() if name not in self.method.unused}

    def to_json(self) -> dict[str, Any]:
        """The same, with `env_kwargs` as text: JSON would change its tuples and keys."""
        return self.values() | {"env_kwargs": repr(self.task.env_kwargs)}

    @property
    def discount(self) -> float:
        """Over one of the agent's steps, which may be several of the simulator's."""
        return self.method.gamma**self.task.action_repeat

    def replace(self, **changes: Any) -> Self:
        return self.from_values(self.values() | changes)

    def plugins(self) -> dict[str, tuple[str, ...]]:
        """By setting, the `module:name` references that make us import a user's code."""
        values = self.values()
        return {name: references(values[name]) for name in PLUGIN_SETTINGS}


def references(value: object) -> tuple[str, ...]:
    """The `module:name` words in a setting's value, or in lists of them."""
    if isinstance(value, list | tuple):
        return tuple(word for each in value for word in references(each))
    return (value,) if isinstance(value, str) and ":" in value else ()
