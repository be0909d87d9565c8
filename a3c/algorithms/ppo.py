"""Proximal policy optimization (Schulman et al., arXiv 1707.06347).

Unlike in the paper, each worker takes its passes over its own rollout while the others do the same,
and every minibatch goes straight to the shared model. The clipping then also bounds the harm of
other workers' updates. Minibatches are whole sequences, so that a recurrent core can be unrolled.
`--config textbook-ppo` gives the paper's form.
"""

from collections.abc import Collection, Iterator
from typing import Any

import torch
from torch import Tensor

from a3c import Rollout
from a3c.algorithms.a3c import A3C
from a3c.learning import Update
from a3c.maths import clipped_surrogate
from a3c.networks import Outputs
from a3c.settings import Count, Positive, Settings, setting
from a3c.spaces import Spaces


class PPO(A3C):
    """Several epochs of minibatch updates on each rollout, with the clipped objective."""

    preset_tables = ("actor-critic", "ppo")
    num_steps = 64

    epochs: Count = setting(4, "Passes over each rollout.")
    minibatches: Count = setting(2, "Groups of environments that a pass is split into.")
    shuffle_steps: bool = setting(False, "Split single steps instead. It needs --core none.")
    clip: Positive = setting(0.2, "How far from 1 a probability ratio is still rewarded.")

    def learn(self, rollout: Rollout, update: Update) -> None:
        self.evaluate_old_policy(rollout)
        for batch, outputs in self.batches(rollout, self.epochs):
            loss = self.policy_loss(batch, outputs) + self.value_loss(batch, outputs)
            update(loss + self.parts_loss(batch, outputs))

    def evaluate_old_policy(self, rollout: Rollout) -> None:
        """Put the old log-probabilities and the targets in `rollout.extras`, before any update."""
        with torch.no_grad():
            outputs = self.unroll(rollout)
        rollout.extras["old_log_probabilities"] = outputs.policy(rollout.samples).log_probability
        self.estimate_targets(rollout, outputs)

    def objective(self, rollout: Rollout, log_probabilities: Tensor) -> Tensor:
        log_ratios = log_probabilities - rollout.extras["old_log_probabilities"]
        return clipped_surrogate(log_ratios, rollout.extras["advantages"], self.clip)

    def batches(self, rollout: Rollout, epochs: int) -> Iterator[tuple[Rollout, Outputs]]:
        """Shuffled minibatches, each with the outputs of the newest weights on it."""
        if self.shuffle_steps:
            rollout = rollout.single_steps()
        size = rollout.valid.shape[1]
        count = min(self.minibatches, size)
        self.updates_per_rollout = self.epochs * count
        for _ in range(epochs):
            for chosen in torch.randperm(size).tensor_split(count):
                batch = rollout.select(chosen.numpy())
                yield batch, self.unroll(batch)

    @classmethod
    def task_defaults(cls, spaces: Spaces, given: Collection[str]) -> dict[str, Any]:
        return {}  # A3C's are for one pass over each rollout

    @classmethod
    def conflicts(cls, settings: Settings) -> Iterator[str]:
        if settings["shuffle_steps"] and settings.network.core != "none":
            yield "--shuffle-steps needs --core none"
