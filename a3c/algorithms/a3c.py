"""Asynchronous advantage actor-critic (Mnih et al., arXiv 1602.01783).

A worker plays a few steps with its copy of the weights, and sends the shared model the gradient of

    -log pi(a | s) A  -  entropy H(pi(s))  +  value (R - V(s))^2

where R is the n-step return and A = R - V(s) is the advantage.

Unlike in the paper, a worker steps a batch of environments, R is GAE's lambda-return, advantages
are normalized, and means beyond an action's bounds are penalised. `--config textbook-a3c` undoes
all of that.
"""

from collections.abc import Collection
from typing import Any

from torch import Tensor

from a3c import ActorCriticAlgorithm, Rollout
from a3c.learning import AdvantageNormalizer, Ineffective, Update
from a3c.maths import generalized_advantages
from a3c.networks import Grid, Outputs
from a3c.settings import Few, Fraction, NotNegative, setting
from a3c.spaces import Spaces

# Chosen on the suite of docs/results.md.
FOR_CONTROL = {
    "activation": "silu",
    "critic_shapes_actor": True,
    "lr": 1.5e-3,
    "noise_correlation": 0.3,
}
FOR_GRIDS = {"model": "grid", "lr": 3e-3, "entropy": 0.05, "num_steps": 8}
NOT_FOR_GRIDS = "activation", "critic_shapes_actor", "normalize_observations", "critic_lr"


class A3C(ActorCriticAlgorithm):
    """Advantage actor-critic with GAE, which makes one update from each rollout."""

    preset_tables = ("actor-critic", "a3c")

    tau: Fraction = setting(0.9, "GAE's lambda.")
    entropy: NotNegative | None = setting(
        None, "Weight of the entropy bonus (default: 0.01 for discrete actions, else 0)."
    )
    value: NotNegative = setting(0.5, "Weight of the value loss.")
    normalize_advantages: bool = setting(True, "Standardise advantages by their recent spread.")
    advantage_window: Few = setting(64, "Rollouts that the recent spread is measured on.")
    # Means past a bound all act alike, so nothing else would bring them back.
    overshoot_penalty: NotNegative = setting(0.01, "Weight of a mean's distance past its bounds.")

    def learn(self, rollout: Rollout, update: Update) -> None:
        outputs = self.unroll(rollout)
        self.estimate_targets(rollout, outputs)
        loss = self.policy_loss(rollout, outputs) + self.value_loss(rollout, outputs)
        update(loss + self.parts_loss(rollout, outputs))

    def estimate_targets(self, rollout: Rollout, outputs: Outputs) -> None:
        """Put the "returns" and the "advantages", [T, B], in `rollout.extras`."""
        values, valid = outputs.values.detach(), rollout.tensor(rollout.valid)
        rewards, terminated = self.rewards(rollout, outputs), self.terminated(rollout)
        advantages = generalized_advantages(
            rewards, values, terminated, valid, self.discount, self.tau
        )
        rollout.extras["returns"] = advantages + values[:-1]
        advantages = self.with_parts(rollout, outputs, advantages)
        if self.normalize_advantages:
            advantages = self.normalize(advantages, valid)
        rollout.extras["advantages"] = advantages

    def objective(self, rollout: Rollout, log_probabilities: Tensor) -> Tensor:
        """What the policy maximises at each step, [T, B]."""
        return log_probabilities * rollout.extras["advantages"]

    def policy_loss(self, rollout: Rollout, outputs: Outputs) -> Tensor:
        """Minus the objective and entropy bonus, plus the penalty on means past their bounds."""
        policy = outputs.policy(rollout.samples)
        objective = self.objective(rollout, policy.log_probability)
        loss = rollout.mean(self.overshoot_penalty * policy.overshoot - objective)
        entropy = rollout.mean(policy.entropy)
        self.log(policy_loss=loss, entropy=entropy)
        return loss - self.entropy * entropy if self.entropy else loss

    def value_loss(self, rollout: Rollout, outputs: Outputs) -> Tensor:
        """The critic's squared error and the parts' value losses, weighted by `--value`."""
        loss = rollout.mean((outputs.values[:-1] - rollout.extras["returns"]).square())
        self.log(value_loss=loss)
        return self.value * (loss + self.parts_value_loss(rollout, outputs))

    def start(self) -> None:
        self.normalize = AdvantageNormalizer(self.advantage_window)
        if self.entropy is None:
            self.entropy = 0.01 if self.spec.spaces.actions.sizes else 0.0

    @classmethod
    def task_defaults(cls, spaces: Spaces, given: Collection[str]) -> dict[str, Any]:
        subclasses = cls.__mro__[: cls.__mro__.index(A3C)]
        settled = {*given, *(name for each in subclasses for name in vars(each))}
        defaults: dict[str, Any] = {}
        if "model" in settled or spaces.observations.images:
            return defaults
        if not spaces.actions.sizes:
            defaults = FOR_CONTROL | ({} if "initial_std" in settled else {"min_std": 0.05})
        elif Grid.suits(spaces.observation_space) and settled.isdisjoint(NOT_FOR_GRIDS):
            defaults = FOR_GRIDS
        return {name: value for name, value in defaults.items() if name not in settled}

    def ineffective(self) -> Ineffective:
        yield from super().ineffective()
        if not self.normalize_advantages:
            yield ["advantage_window"], "advantages are not normalized"
        if not self.spec.spaces.actions.bounded:
            yield ["overshoot_penalty"], "the policy gives no continuous values"
