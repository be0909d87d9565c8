"""The seam between what is learned (`algorithms`) and how it is run (`runtime`)."""

from typing import Protocol

from torch import Tensor

from a3c.blueprint import Blueprint
from a3c.experience.rollout import Rollout
from a3c.networks.agent import Agent


class Update(Protocol):
    def __call__(self, loss: Tensor) -> None:
        """Differentiate `loss`, apply it to the shared model and refresh the private copy."""


class Learner(Protocol):
    def learn(self, rollout: Rollout, update: Update) -> dict[str, Tensor]:
        """Hand `update` any number of losses, and return figures whose means go in the logs."""


class Algorithm(Protocol):
    @property
    def blueprint(self) -> Blueprint: ...

    def agent(self) -> Agent:
        """A new agent with random weights."""

    def learner(self, agent: Agent) -> Learner:
        """One worker's learner, for an agent that `agent` built."""
