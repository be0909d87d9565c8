"""Imitation: cross-entropy on the labels that the environment gives. Rewards play no part.

The policy plays and the task labels what it meets, as in DAgger (Ross et al., arXiv 1011.0686).
"""

import numpy as np

from a3c import Algorithm, Rollout, Task, UsageError
from a3c.learning import Update
from a3c.maths import masked_mean
from a3c.networks import ActorCritic
from a3c.settings import CRITIC_SETTINGS, POLICY_SETTINGS, REWARD_SETTINGS
from a3c.spaces import ActionCodec


class Imitation(Algorithm):
    """Trains the policy to predict the environment's `info["label"]`."""

    preset_tables = ("imitation",)
    needs = "a single discrete choice"
    interchangeable, learns_values = True, False
    unused = (*REWARD_SETTINGS, *CRITIC_SETTINGS, *POLICY_SETTINGS, "critic_lr")
    total_steps, num_steps = 300_000, 4

    # For error messages: the flag that picked it, and the end of "only labels 0 to N ...".
    picked_by, labels_mean = "--algo imitation", "name an action; they count from 0"

    agent: ActorCritic

    def build_agent(self) -> ActorCritic:
        return ActorCritic(self.spec)

    def learn(self, rollout: Rollout, update: Update) -> None:
        assert rollout.labels is not None
        choice = self.agent.head.discrete
        if (largest := rollout.labels.max()) >= choice.inputs:
            raise UsageError(
                f"the task gave label {largest}, but only labels 0 to {choice.inputs - 1} "
                + self.labels_mean
            )
        labelled = rollout.valid & (rollout.labels >= 0)
        labels = rollout.tensor(np.maximum(rollout.labels, 0)).flatten()
        outputs = self.agent.unroll(rollout.observations, rollout.unrolling_memory())
        logits = outputs.parameters["discrete"][: len(labels)]
        losses = -choice.evaluate(logits, labels[:, None]).log_probability
        update(masked_mean(losses, rollout.tensor(labelled).flatten()))
        rows = rollout.tensor(np.flatnonzero(labelled))
        self.log(label_loss=losses.detach()[rows], hit_ratio=(logits.argmax(1) == labels)[rows])

    @classmethod
    def fits(cls, actions: ActionCodec) -> bool:
        return len(actions.sizes) == 1 and not actions.bounded

    def check(self, task: Task) -> None:
        if not task.labelled:
            raise UsageError(f'{self.picked_by} needs an integer info["label"] from {task.name}')
        if getattr(self.spec.spaces.action_space, "start", False):
            raise UsageError(f"{self.picked_by} needs actions that count from 0, as labels do")
