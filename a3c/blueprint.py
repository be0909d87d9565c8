"""All that it takes to build an agent, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from a3c.settings import Settings
from a3c.spaces import Spaces


@dataclass(frozen=True)
class Blueprint:
    settings: Settings
    spaces: Spaces
    bases: tuple[Blueprint, ...] = ()  # of a choice network
    extra_inputs: int = 0  # numbers that a wrapping agent appends to each percept's vector

    def family(self) -> Iterator[Blueprint]:
        """This blueprint and those of all the models inside it."""
        yield self
        for basis in self.bases:
            yield from basis.family()

    def to_json(self) -> dict[str, Any]:
        return {
            "settings": self.settings.values(),
            "spaces": self.spaces.to_json(),
            "bases": [basis.to_json() for basis in self.bases],
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        settings = Settings.from_values(data["settings"])
        if unknown := sorted(data["settings"].keys() - settings.values().keys()):
            # Leaving it out could give the same weights another meaning.
            raise ValueError(f"it has the setting {unknown[0]!r:.80}; upgrade this package")
        bases = tuple(map(cls.from_json, data["bases"]))
        return cls(settings, Spaces.from_json(data["spaces"]), bases)
