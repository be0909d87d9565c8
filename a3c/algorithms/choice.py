"""Choice networks: any method, acting on frozen bases instead of on the task."""

from collections.abc import Callable
from dataclasses import dataclass

from a3c.algorithms.imitation import LabelLearner
from a3c.blueprint import Blueprint
from a3c.contracts import Algorithm, Learner, Seat
from a3c.networks.agent import Agent
from a3c.networks.choice import ChoiceAgent, chooser_extras, chooser_spaces
from a3c.runs.array_files import Layout


@dataclass(frozen=True)
class Choice:
    blueprint: Blueprint
    build: Callable[[Blueprint], Algorithm]  # for the chooser's method and for each basis's

    @property
    def _method(self) -> Algorithm:
        settings, spaces = self.blueprint.settings, self.blueprint.spaces
        inner = chooser_spaces(settings.choice, spaces)
        return self.build(Blueprint(settings, inner, (), chooser_extras(settings.choice, spaces)))

    def agent(self) -> ChoiceAgent:
        blueprint = self.blueprint
        bases = [self.build(basis).agent().stripped() for basis in blueprint.bases]
        chooser, ways = self._method.agent(), [basis.stochastic for basis in blueprint.bases]
        return ChoiceAgent(blueprint.settings.choice, blueprint.spaces, chooser, bases, ways)

    def layout(self) -> Layout:
        return self._method.layout()

    def learner(self, agent: Agent, seat: Seat) -> Learner:
        assert isinstance(agent, ChoiceAgent)
        if agent.settings.choice_mode == "labels":
            return LabelLearner(agent.chooser, "have a basis; give one for each with --route")
        return self._method.learner(agent.chooser, seat)
