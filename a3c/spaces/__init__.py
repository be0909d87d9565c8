"""Between Gymnasium's spaces and the few flat arrays that networks read and write."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from gymnasium import Space

from a3c.spaces.actions import ActionCodec
from a3c.spaces.observations import ObservationCodec
from a3c.spaces.structure import describe, layout, restore


@dataclass(frozen=True)
class Spaces:
    observation_space: Space
    action_space: Space
    masked: bool = False  # whether the task says which actions are legal
    stacked: int = 1  # the frames that the task says an observation has; only a replay cares

    @cached_property
    def observations(self) -> ObservationCodec:
        return ObservationCodec(self.observation_space)

    @cached_property
    def actions(self) -> ActionCodec:
        return ActionCodec(self.action_space)

    def difference(self, other: Self) -> str | None:
        """Why a model made for these spaces cannot play `other`, if it cannot."""
        # Bounds on observations are advice, and simulators of one task disagree about them.
        if layout(self.observation_space) != layout(other.observation_space):
            ours, theirs = layout(self.observation_space), layout(other.observation_space)
            return f"observations are {ours}, not {theirs}"
        if self.action_space != other.action_space:
            return f"actions are {self.action_space}, not {other.action_space}"
        return None

    def to_json(self) -> dict[str, Any]:
        return {
            "observation": describe(self.observation_space),
            "action": describe(self.action_space),
            "masked": self.masked,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(restore(data["observation"]), restore(data["action"]), bool(data["masked"]))
