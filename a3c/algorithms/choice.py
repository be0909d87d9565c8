"""Choice networks: any method, acting on frozen bases instead of on the task."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from a3c.blueprint import Blueprint
from a3c.contracts import Algorithm, Learner, Seat, Update
from a3c.errors import UsageError
from a3c.experience.rollout import Rollout
from a3c.maths.losses import masked_mean
from a3c.networks.actor_critic import ActorCritic
from a3c.networks.agent import Agent
from a3c.networks.choice import ChoiceAgent, chooser_extras, chooser_spaces
from a3c.runs.array_files import Layout


class LabelLearner:
    """Cross-entropy on the labels that the environment gives. Rewards play no part."""

    def __init__(self, agent: Agent, classes: int) -> None:
        assert isinstance(agent, ActorCritic)
        self.agent, self.classes = agent, classes

    def learn(self, rollout: Rollout, update: Update) -> dict[str, Tensor]:
        assert rollout.labels is not None
        if (largest := rollout.labels.max()) >= self.classes:
            raise UsageError(
                f"the task gave label {largest}, but only labels 0 to {self.classes - 1} have a "
                "basis; give one for each with --route"
            )
        self.agent.observe(rollout.percepts, rollout.valid)
        known = rollout.tensor(rollout.valid & (rollout.labels >= 0)).flatten()
        labels = rollout.tensor(np.maximum(rollout.labels, 0)).flatten()
        parameters, _ = self.agent.unroll(rollout.percepts, rollout.unrolling_memory())
        logits = parameters["discrete"][: len(labels)]
        losses = -self.agent.head.discrete.assess(logits, labels[:, None]).log_probability
        update(masked_mean(losses, known))
        hits = (logits.argmax(1) == labels).float()
        return {"label_loss": losses.detach()[known], "hit_ratio": hits[known]}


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
        bases = [self.build(basis).agent() for basis in blueprint.bases]
        return ChoiceAgent(blueprint.settings.choice, blueprint.spaces, self._method.agent(), bases)

    def layout(self) -> Layout:
        return self._method.layout()

    def learner(self, agent: Agent, seat: Seat) -> Learner:
        assert isinstance(agent, ChoiceAgent)
        if agent.settings.choice_mode == "labels":
            return LabelLearner(agent.chooser, len(agent.route))
        return self._method.learner(agent.chooser, seat)
