"""The settings of each learning method."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from a3c.settings.fields import Count, Fraction, NotNegative, Positive, setting


@dataclass(frozen=True)
class Method:
    """What is learned."""

    preset_tables: ClassVar[tuple[str, ...]] = ()
    synchronous: ClassVar[bool] = False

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
    normalize_rewards: bool = setting(True, "Divide rewards by the running spread of the return.")


@dataclass(frozen=True)
class A3CSettings(Method):
    preset_tables = ("a3c",)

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
    preset_tables = ("ppo",)

    num_steps: Count = setting(64, "Steps of each environment in one rollout.")
    epochs: Count = setting(4, "Passes over each rollout.")
    minibatches: Count = setting(2, "Groups of environments that a pass is split into.")
    clip: Positive = setting(0.2, "How far from 1 a probability ratio is still rewarded.")


METHODS: dict[str, type[Method]] = {"a3c": A3CSettings, "a2c": A2CSettings, "ppo": PPOSettings}
