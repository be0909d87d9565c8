"""Refusing a setting that a user asked for, but that this task and network would not feel."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from a3c.errors import UsageError
from a3c.settings.fields import flag, names
from a3c.settings.groups import Settings, defaults_of
from a3c.settings.methods.base import CONTINUOUS, CRITIC_LAYOUT
from a3c.settings.methods.value import DDPGSettings, QSettings


@dataclass(frozen=True)
class Facts:
    """About the network that the settings have built, and its task."""

    continuous_policy: bool  # for a choice network, the chooser's
    continuous_task: bool
    classic: bool
    activated: bool  # whether any layer takes --activation
    tower_critic: bool
    scalable: bool  # whether there is an input that --normalize-observations would standardise
    loaded: bool  # whether the weights come from a file


def refuse_ineffective(settings: Settings, asked: Collection[str], facts: Facts) -> None:
    """Repeating a default does no harm."""
    values, defaults = settings.values(), defaults_of(settings.algo)
    for idle, reason in _ineffective(settings, facts):
        for name in idle:
            if name in asked and values.get(name) != defaults.get(name):
                raise UsageError(f"{flag(name)} would have no effect, since {reason}")


def _ineffective(settings: Settings, facts: Facts) -> Iterator[tuple[Collection[str], str]]:
    network, method, choice = settings.network, settings.method, settings.choice
    if not facts.continuous_policy:
        yield CONTINUOUS, "the policy gives no continuous values"
    if network.policy == "beta":
        yield ("initial_std", "min_std", "noise_correlation"), "--policy beta is no Gaussian"
    if facts.loaded:
        yield ("initial_std",), "the saved model has a spread of its own"
    if not facts.continuous_task:
        yield ("thrift",), "the task takes no continuous values"
    if facts.classic:
        fixed = ["initial_std", "extra_layers", "activation", "normalize_observations"]
        fixed += ["hidden_size"] * (not network.lstm) + ["policy"] * (network.policy != "beta")
        yield fixed, f"--model {network.model} fixes it"
    if not facts.activated:
        yield ("activation",), "this network has no dense layer that takes it"
    if not facts.tower_critic:
        yield ("critic_shapes_actor",), "it is for the default critic on vectors"
    if not facts.scalable:
        yield ("normalize_observations",), "no input is standardised anyway"
    if choice.choice_mode == "labels":
        unused = {*names(type(method)), *CRITIC_LAYOUT, "critic_lr"} - {"num_steps"}
        yield sorted(unused), "--choice-mode labels learns from labels alone"
    if settings.algo == "hdqn" and choice.basis:
        yield ("bonus",), "with --basis the sub-policies are frozen"
    if method.synchronous:
        yield ("shared_optimizer", "locked_updates"), f"--algo {settings.algo} has one worker"
    if not settings.run.stop_when_solved:
        yield ("solve_margin",), "there is no --stop-when-solved"
    if isinstance(method, QSettings) and not method.epsilons[1]:
        yield ("epsilon_spread",), "the last epsilon is 0"
    if isinstance(method, QSettings) and len({*method.epsilons}) == method.epsilon_spread == 1:
        yield ("exploration_steps",), "epsilon does not fall"
    if isinstance(method, DDPGSettings) and not method.noise_std:
        yield ("noise", "ou_theta"), "--noise-std is 0"
