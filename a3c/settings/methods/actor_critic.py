"""The settings of the policy-gradient methods."""

from dataclasses import dataclass

from a3c.settings.fields import Count, Fraction, NotNegative, Positive, setting
from a3c.settings.methods.base import Method


@dataclass(frozen=True)
class A3CSettings(Method):
    preset_tables = ("actor-critic", "a3c")

    tau: Fraction = setting(0.9, "GAE's lambda.")
    entropy: NotNegative | None = setting(
        None, "Weight of the entropy bonus (default: 0.01 for discrete actions, else 0)."
    )
    value: NotNegative = setting(0.5, "Weight of the value loss.")
    caution: NotNegative = setting(
        0.0, "Make a termination also cost this many times the mean value, once that is positive."
    )
    thrift: NotNegative = setting(
        0.0, "Likewise, make each step at full continuous effort cost this part of the mean value."
    )
    normalize_advantages: bool = setting(True, "Standardise advantages by their recent spread.")


@dataclass(frozen=True)
class A2CSettings(A3CSettings):
    synchronous = True


@dataclass(frozen=True)
class PPOSettings(A3CSettings):
    preset_tables = ("actor-critic", "ppo")
    usual = {"num_steps": 64}

    epochs: Count = setting(4, "Passes over each rollout.")
    minibatches: Count = setting(2, "Groups of environments that a pass is split into.")
    clip: Positive = setting(0.2, "How far from 1 a probability ratio is still rewarded.")
