"""The settings of the core, in the groups that `--help` shows. Plug-ins add their own."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from a3c.catalog import ARCHITECTURES, CORES, DEFAULT_METHOD, METHODS, PARTS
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
    flag,
    names,
    setting,
)

ALIASES = {"gae_lambda": "tau"}


def _metric(name: str) -> str:
    if not re.fullmatch(r"-?(mean_return|mean_length|info/.+)", name):
        raise ValueError("should be mean_return, mean_length or info/KEY, with a - for the lowest")
    return name


Backend = Annotated[Literal["auto", "gymnasium", "processes", "threads", "envpool"], AnyCase]
# A built-in plug-in's name in any case, or a user's module:name.
Name = Annotated[str, BeforeValidator(lambda name: name if ":" in str(name) else str(name).lower())]
Names = Annotated[tuple[Name, ...], Several, AfterValidator(lambda some: tuple(sorted({*some})))]


@dataclass(frozen=True)
class TaskSettings:
    """The environment."""

    env: str = setting(
        "", "A Gymnasium id, envpool:ID, or your module:ID or module:function.", "ID"
    )
    env_kwargs: Keywords = setting({}, "Arguments for it: pairs, or a JSON object.", "KEY=VALUE")
    wrappers: Annotated[tuple[str, ...], Several] = setting(
        (), "Gymnasium wrappers to apply, innermost first.", "MODULE:CLASS"
    )
    max_episode_length: Count | None = setting(None, "Replace the task's time limit, in steps.")
    action_repeat: Count = setting(1, "Play each action this many times and sum the rewards.")
    backend: Backend = setting(
        "auto",
        "How to step the environments. auto takes EnvPool where it matches, and processes for a "
        "simulator that waits.",
    )

    def changes(self) -> list[str]:
        """The arguments and flags that may make it another task than the one its id names."""
        flags = {"wrappers": self.wrappers, "max_episode_length": self.max_episode_length}
        flags |= {"action_repeat": self.action_repeat > 1}
        arguments = [name for name in self.env_kwargs if name != "render_mode"]
        return arguments + [flag(name) for name, value in flags.items() if value]


@dataclass(frozen=True)
class LearningSettings:
    """The method, and the rewards that it learns from."""

    algo: Name = setting(
        DEFAULT_METHOD, f"auto, {', '.join(METHODS)}, or your module:Class.", "NAME"
    )
    aux: Names = setting((), f"Parts to add: {', '.join(PARTS)}, or your module:Class.", "NAME")
    gamma: Fraction = setting(0.99, "Discount on future rewards.")
    num_steps: Count = setting(16, "Steps of each environment in one rollout.")
    reward_floor: Annotated[float, Field(lt=math.inf)] = setting(
        -math.inf, "Learn from rewards raised to at least this."
    )
    reward_clip: Annotated[float, Field(gt=0)] = setting(
        math.inf, "Learn from rewards clipped to plus or minus this."
    )
    bootstrap_above: Annotated[float, Field(gt=-math.inf)] = setting(
        math.inf, "Treat an ending that pays more than this, such as a finish line, as a time-out."
    )
    reward_scale: Positive = setting(1.0, "Multiply rewards by this, last of all.")
    normalize_rewards: bool | None = setting(
        True,
        "Divide rewards by the running spread of the return. Without a default, they are scaled "
        "only if returns are tiny or huge.",
    )


@dataclass(frozen=True)
class NetworkSettings:
    """The model."""

    model: Name = setting("auto", f"{', '.join(ARCHITECTURES)}, or your module:Class.", "NAME")
    core: Name = setting("lstm", f"The memory: {', '.join(CORES)}, or your module:Class.", "NAME")
    feedback: bool = setting(False, "Show the policy its last action and reward.")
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
        None, "Show the network this many observations (default: 1, or the model's own)."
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
    momentum: Annotated[Fraction, Field(lt=1)] | None = setting(
        None, "Adam's first beta (default: 0.75 with one worker, falling to 0 with four)."
    )
    whiten: bool = setting(True, "Decorrelate each layer's gradient before the update rule.")
    shared_optimizer: bool = setting(
        True, "Share the optimizer's statistics among the workers, unless any has a GPU."
    )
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
        None, "Worker processes (default: the usable cores, or a few for each GPU)."
    )
    workers2: Annotated[Count, Field(le=1024)] | None = setting(
        None, "Further workers, on --env2 (default: 1)."
    )
    envs_per_worker: Annotated[Count, Field(le=65536)] = setting(
        16, "Environments that each worker steps together."
    )
    gpu_ids: Annotated[tuple[Annotated[int, Field(ge=-1)], ...], Several] = setting(
        (-1,), "GPUs, which workers get in turn; -1 is the CPU.", "N"
    )
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = setting(
        "auto",
        "Of the learning passes. auto takes bfloat16 for large networks on CPUs that have it.",
    )
    stall_timeout: Seconds = setting(
        60.0, "Restart a process or simulator that is stuck this long.", "TIME"
    )
    max_restarts: Whole = setting(5, "Restarts of one process in ten minutes before giving up.")
    debug: bool = setting(False, "Run everything in this process, for a debugger or profiler.")

    @property
    def has_gpu(self) -> bool:
        return max(self.gpu_ids) >= 0

    @property
    def all_on_gpus(self) -> bool:
        return min(self.gpu_ids) >= 0

    @property
    def all_workers(self) -> int:
        """The workers on both tasks."""
        return (self.workers or 1) + (self.workers2 or 0)


@dataclass(frozen=True)
class RunSettings:
    """Budget, evaluation and starting point."""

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
    eval_env: str | None = setting(None, "Evaluate on this task instead.", "ID")
    eval_env_kwargs: Keywords = setting(
        {}, "Its arguments. Without --eval-env, they add to --env-kwargs.", "KEY=VALUE"
    )
    best_by: Annotated[str, AfterValidator(_metric)] = setting(
        "mean_return", "What picks the best model, such as info/is_success or -info/cost.", "METRIC"
    )
    checkpoint_every: Seconds = setting(30.0, "Time between checkpoints.", "TIME")
    load: PathText | None = setting(None, "Start from this model's weights.", "MODEL")
    basis: Annotated[tuple[PathText, ...], Several] = setting(
        (), "Train a choice network over these frozen models.", "MODEL"
    )
    env2: str | None = setting(None, "A second task that feeds the same model.", "ID")

    def progress(self, steps: int, seconds: float) -> float:
        """The part of the budget that schedules take as spent. Steps, being repeatable, win."""
        if self.total_steps:
            return steps / self.total_steps
        assert self.max_time
        return seconds / self.max_time


@dataclass(frozen=True)
class Invocation:
    """Where settings come from and results go. These are not saved with a run."""

    run_dir: PathText | None = setting(None, "The run's folder (default: runs/ID).", "FOLDER")
    config: PathText | None = setting(None, "Read settings from a TOML file.", "FILE")
    resume: PathText | None = setting(None, "Go on with this run.", "FOLDER")
    preset: bool = setting(True, "Use the tuned settings for the task, if it has any.")
    lstm: bool | None = setting(None, "Short for --core lstm, and --no-lstm for --core none.")
    callbacks: Annotated[tuple[Any, ...], Several] = setting(
        (), "Subclasses of a3c.Callback, which watch and steer the run.", "MODULE:CLASS"
    )
    trust: bool = setting(False, "Import the modules that saved models name.")
    quiet: bool = setting(False, "Print nothing but warnings.")


GROUPS: dict[str, type] = {
    "task": TaskSettings,
    "learning": LearningSettings,
    "network": NetworkSettings,
    "optimizer": OptimizerSettings,
    "machine": MachineSettings,
    "run": RunSettings,
}
CORE_NAMES = frozenset(name for group in GROUPS.values() for name in names(group))
# What an agent with no stochastic policy head, or no actor-critic, has no use for.
POLICY_SETTINGS = ("policy", "initial_std", "min_std", "noise_correlation")
CRITIC_SETTINGS = ("separate_critic", "critic_shapes_actor")
REWARD_SETTINGS = tuple(n for n in names(LearningSettings) if n not in ("algo", "aux", "num_steps"))
