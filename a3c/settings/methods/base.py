"""The settings that all methods have, and what each method says about itself."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import Field

from a3c.settings.fields import Count, Fraction, Positive, setting

CONTINUOUS = ("policy", "initial_std", "min_std", "noise_correlation")
CRITIC_LAYOUT = ("separate_critic", "critic_shapes_actor")


def one_choice(choices: list[int], bounded: list[bool]) -> bool:
    return len(choices) == 1 and not bounded


@dataclass(frozen=True)
class Method:
    """What is learned."""

    preset_tables: ClassVar[tuple[str, ...]] = ()
    synchronous: ClassVar[bool] = False
    has_target: ClassVar[bool] = False  # whether it learns against a lagging copy of the weights
    needs: ClassVar[str] = ""  # the actions that `fits` accepts, in words
    usual_steps: ClassVar[int] = 2_000_000
    usual: ClassVar[Mapping[str, Any]] = {}  # its own defaults, for settings of any group
    unused: ClassVar[frozenset[str]] = frozenset()  # settings of other groups that do not apply
    shaping: ClassVar[tuple[str, ...]] = ()  # its settings that belong with the weights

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

    @staticmethod
    def fits(choices: list[int], bounded: list[bool]) -> bool:
        """Whether it can play these discrete choices and continuous values."""
        return True
