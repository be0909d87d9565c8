"""The base class of Q-learning methods: epsilon-greedy play, bootstrapping and the Huber loss."""

from collections.abc import Collection, Iterator
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import huber_loss

from a3c.learning.algorithm import Ineffective
from a3c.learning.off_policy import TargetAlgorithm, TDLoss
from a3c.networks import QAgent, QDesign, Tensors, chosen
from a3c.settings import Count, Fraction, Positive, Settings, setting
from a3c.spaces import ActionCodec


class QLearning(TargetAlgorithm):
    """A method that trains a QAgent. Values are [K, N, Q], for K members and Q quantiles."""

    needs = "a single discrete choice"
    unused: ClassVar[Collection[str]] = ("critic_lr",)
    structural: ClassVar[Collection[str]] = ("dueling", "noisy")
    agent_type: ClassVar[type[QAgent]] = QAgent
    usual_epsilon: ClassVar[float] = 0.05  # the last; 0 for a method that explores in another way

    double: bool = setting(True, "Let the newest weights choose the action that the target values.")
    dueling: bool = setting(False, "Learn a state's value apart from its actions' advantages.")
    noisy: bool = setting(False, "Explore by learned noise on the weights, instead of by epsilon.")
    initial_epsilon: Fraction | None = setting(
        None, "The first share of random actions (default: 1; with --noisy or an ensemble, none)."
    )
    final_epsilon: Fraction | None = setting(
        None, "The last share (default: the method's own; with --noisy or an ensemble, none)."
    )
    exploration_steps: Count = setting(
        30_000,
        "Steps over which epsilon falls, in a line; with only --max-time, half of that at most.",
    )
    epsilon_spread: Annotated[Positive, Field(ge=1)] = setting(
        1.0, "Spread the environments' last epsilons over this ratio, from worker 0 upwards."
    )
    test_epsilon: Fraction = setting(0.0, "The share of random actions in tests and saved models.")

    agent: QAgent

    def design(self, **changes: Any) -> QDesign:
        """The shape of the Q-network. A subclass passes on what it changes."""
        own: dict[str, Any] = {
            "outputs": self.spec.spaces.actions.sizes[0],
            "dueling": self.dueling,
        }
        return QDesign(noisy=self.noisy, **own | changes)

    def build_agent(self) -> QAgent:
        last = self.epsilons(self.settings)[1]
        return self.agent_type(self.spec, self.design(), last, self.test_epsilon)

    @torch.no_grad()
    def bootstrap(self, observations: Tensors) -> Tensor:
        """The target network's value of the best legal action."""
        inputs, mask = self.agent.normalize(observations), self.agent.legal_outputs(observations)
        target = self.target.network
        selector = self.agent.network if self.double else target
        with self.agent.learning_precision():
            scores = selector.scores(inputs, mask, noise=True)
            if selector is target and target.risk is None:  # its scores are its values
                return scores.amax(2, keepdim=True)
            values = target(inputs, self.fractions(scores.shape[1]), noise=True)
        return chosen(values, scores.argmax(2))

    def q_loss(
        self,
        observations: Tensors,  # [N, ...]
        actions: Tensor,  # [N, 1]
        targets: Tensor,  # [K, N, Q]
        weights: Tensor,  # [K, N]
    ) -> TDLoss:
        """The loss that moves the values of these actions towards their targets."""
        fractions = self.fractions(len(actions))
        with self.agent.learning_precision():
            values = self.agent.network(self.agent.normalize(observations), fractions, noise=True)
        values = chosen(values, actions.T)
        loss = (self.losses(values, fractions, targets) * weights).mean()
        values = values.detach()
        self.log(value_loss=loss, value=values, epsilon=self.agent.epsilon)
        return TDLoss(loss, (targets - values).mean(2))

    def fractions(self, rows: int) -> Tensor | None:
        """The quantiles to ask a network for, [rows, Q], if it has any."""
        return None

    def losses(self, values: Tensor, fractions: Tensor | None, targets: Tensor) -> Tensor:
        """Each member's loss on each transition, [K, N]."""
        return huber_loss(values, targets, reduction="none").squeeze(2)

    def start(self) -> None:
        super().start()
        size, self.device = self.worker.acting_envs, self.agent.return_statistics.mean.device
        places = torch.linspace(0, 1, self.worker.workers * size).view(-1, size)[self.worker.rank]
        self._first_epsilon, last = self.epsilons(self.settings)
        self._last_epsilons = last * self.epsilon_spread ** places.to(self.device)

    def explore(self, warming_up: bool) -> None:
        # A slow simulator may never get through those steps in the time that it has.
        hurry = 0 if self.settings.run.total_steps else 2 * self.worker.progress()
        left = max(1 - max(self.worker.steps() / self.exploration_steps, hurry), 0)
        epsilons = self._last_epsilons * (1 - left) + self._first_epsilon * left
        self.agent.epsilon = torch.ones_like(epsilons) if warming_up else epsilons

    @classmethod
    def epsilons(cls, settings: Settings) -> tuple[float, float]:
        """The initial and the final epsilon: the share of random actions."""
        usual = 0.0 if settings["noisy"] else cls.usual_epsilon
        first, last = settings["initial_epsilon"], settings["final_epsilon"]
        last = usual if last is None else last
        return max(last, float(usual > 0)) if first is None else first, last

    @classmethod
    def fits(cls, actions: ActionCodec) -> bool:
        return len(actions.sizes) == 1 and not actions.bounded

    @classmethod
    def conflicts(cls, settings: Settings) -> Iterator[str]:
        if cls.epsilons(settings)[1] * settings["epsilon_spread"] > 1:
            yield "--final-epsilon times --epsilon-spread should be at most 1"

    def ineffective(self) -> Ineffective:
        first, last = self.epsilons(self.settings)
        if not last:
            yield ["epsilon_spread"], "the last epsilon is 0"
        if first == last and self.epsilon_spread == 1:
            yield ["exploration_steps"], "epsilon does not fall"
