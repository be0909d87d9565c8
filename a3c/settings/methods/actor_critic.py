"""The settings of the policy-gradient methods."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from a3c.settings.fields import (
    AnyCase,
    Count,
    Fraction,
    NotNegative,
    Positive,
    Several,
    names,
    setting,
)
from a3c.settings.methods.base import CONTINUOUS, CRITIC_LAYOUT, Method, one_choice

Parts = Annotated[
    tuple[Annotated[Literal["rnd", "icm", "unreal"], AnyCase], ...],
    Several,
    AfterValidator(lambda parts: tuple(sorted(set(parts)))),
]


@dataclass(frozen=True)
class A3CSettings(Method):
    preset_tables = ("actor-critic", "a3c")
    shaping: ClassVar[tuple[str, ...]] = ("aux",)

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
    aux: Parts = setting((), "Add any of: a curiosity bonus (rnd, icm), auxiliary tasks (unreal).")
    bonus: NotNegative = setting(0.5, "Weight of curiosity, where the task's reward has 1.")
    bonus_gamma: Annotated[Fraction, Field(lt=1)] = setting(0.99, "Discount on future bonuses.")
    pixel_control: NotNegative = setting(0.01, "For unreal: weight of learning to change pixels.")
    reward_prediction: NotNegative = setting(0.1, "For unreal: weight of foreseeing rewards.")
    value_replay: NotNegative = setting(0.1, "For unreal: weight of the value loss on old steps.")

    @property
    def curious(self) -> bool:
        return "rnd" in self.aux or "icm" in self.aux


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


@dataclass(frozen=True)
class DAACSettings(PPOSettings):
    preset_tables = ("actor-critic", "daac")
    usual = {**PPOSettings.usual, "epochs": 1, "minibatches": 4, "separate_critic": True}
    usual |= {"lr": 3e-3}  # its policy takes a quarter of PPO's passes
    unused = frozenset(CRITIC_LAYOUT)

    value_epochs: Count = setting(9, "The critic's passes over each rollout.")
    advantage: NotNegative = setting(0.25, "Weight of the policy's prediction of advantages.")


@dataclass(frozen=True)
class ImitationSettings(Method):
    preset_tables = ("imitation",)
    needs = "a single discrete choice"
    usual_steps = 300_000
    usual = {"num_steps": 4}
    unused = frozenset({*names(Method), *CRITIC_LAYOUT, *CONTINUOUS, "critic_lr"} - {"num_steps"})

    fits = staticmethod(one_choice)
