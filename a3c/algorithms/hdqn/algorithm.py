"""Hierarchical DQN with curiosity.

A macro Q-network learns from the m steps for which it held a sub-policy, as in the options
framework (Sutton, Precup and Singh, 1999): the target is their discounted sum plus gamma^m times
the next choice's value. Unlike in h-DQN (Kulkarni et al., arXiv 1604.06057) the sub-policies have
no goals. Each learns from its own steps, on the task's reward plus the bonus of its own ICM.

Over frozen sub-policies, the macro is a choice network's chooser, which learns that same sum one
step at a time.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from a3c import Algorithm, Rollout, Spec
from a3c.algorithms.dqn import DQN
from a3c.algorithms.hdqn.agent import HierarchicalAgent
from a3c.learning import Format, Ineffective, Layout, Prioritized, Transitions, Update, when_on_host
from a3c.networks import LIMIT, QDesign, Tensors
from a3c.parts.curiosity import ICMNetwork
from a3c.settings import Count, NotNegative, Settings, setting


class Macro(DQN):
    """The macro network alone, for frozen sub-policies."""

    preset_tables = ("q", "hdqn")
    unused = ("n_step", "her", "her_share", "recency")
    usual_epsilon = 0.15  # each sub-policy must find its own way on
    n_step, target_every, replay_ratio = 1, 10, 4.0

    def ineffective(self) -> Ineffective:
        yield from super().ineffective()
        if self.settings.run.basis:
            yield ["bonus"], "with --basis the sub-policies are frozen"


class HDQN(Macro):
    """The macro and its sub-policies.

    Each member's replay is a column of priorities over one buffer, so a frame is kept once.
    """

    structural = ("sub_policies", "hold")
    agent_type = HierarchicalAgent

    sub_policies: Annotated[Count, Field(le=100)] = setting(3, "How many the macro picks among.")
    hold: Count = setting(4, "Steps that the macro keeps a sub-policy for.")
    bonus: NotNegative = setting(0.05, "Weight of curiosity, where the task's reward has 1.")

    agent: HierarchicalAgent

    @classmethod
    def create(cls, spec: Spec) -> Algorithm:
        return Macro(spec) if spec.settings.run.basis else cls(spec)

    @classmethod
    def conflicts(cls, settings: Settings) -> Iterator[str]:
        yield from super().conflicts(settings)
        if settings.run.basis and settings.changed("sub_policies"):
            yield "with --basis, those are the sub-policies; leave out --sub-policies"

    def design(self, **changes: Any) -> QDesign:
        outputs = max(self.sub_policies, *self.spec.spaces.actions.sizes)
        return super().design(outputs=outputs, members=self.sub_policies + 1, **changes)

    def replay_format(self) -> Format:
        return replace(super().replay_format(), members=self.sub_policies + 1, choices=2)

    def shared_arrays(self) -> Layout:
        shape = self.replay_size, self.sub_policies + 1
        return super().shared_arrays() | {"member_priority": (shape, "float32")}

    def start(self) -> None:
        super().start()
        self.curiosities = [each for each in self.agent.modules() if isinstance(each, ICMNetwork)]
        alpha = self.priority_alpha * self.prioritized
        columns = self.worker.arrays["member_priority"][self.replay.own].T
        if not alpha:  # the run may have had priorities before it was resumed
            np.sign(columns, out=columns)
        self.samplers = [Prioritized(column, self.random, alpha) for column in columns]

    def learn(self, rollout: Rollout, update: Update) -> None:
        when_on_host(rollout.observations["vector"][1:], partial(self._observe, rollout.valid))
        super().learn(rollout, update)

    def _observe(self, valid: np.ndarray, vectors: np.ndarray) -> None:
        for curiosity in self.curiosities:
            curiosity.observe(vectors[valid])

    def decisions(self, samples: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {"action": samples["discrete"], "members": samples["members"]}

    def admit(self, gone: np.ndarray, new: np.ndarray) -> None:
        super().admit(gone, new)
        owners = self.worker.arrays["members"][self.replay.own][new].T
        self.log(**{f"sub_policy_{i}": torch.from_numpy(own) for i, own in enumerate(owners[1:])})
        for sampler, own in zip(self.samplers, owners, strict=True):
            sampler.replace(gone, new[own])

    def replay_once(self, beta: float, like: Rollout, update: Update) -> None:
        count = max(self.batch_size // len(self.samplers), 1)
        draws = {k: s.draw(count, beta) for k, s in enumerate(self.samplers) if not s.empty}
        batches, losses, inverse_errors, bonuses = [], [], [], []
        for member, (rows, weights) in draws.items():
            batch = self.batch(rows, weights, 1 if member else self.agent.hold.steps, like)
            own = torch.zeros_like(batch.weights)
            own[member] = batch.weights[member] * len(draws)  # the loss is a mean over all rows
            batch = batch._replace(actions=batch.actions[:, 0 if member else 1, None], weights=own)
            inverse_error = torch.zeros_like(batch.returns)
            if member and self.bonus:
                bonus, loss, inverse_error = self._curiosity(self.curiosities[member - 1], batch)
                batch = batch._replace(returns=batch.returns + self.bonus * bonus)
                losses.append((loss * own[member]).mean() / len(draws))
                bonuses.append(bonus)
            batches.append(batch)
            inverse_errors.append(inverse_error)
        loss, errors = self.td_loss(_joined(batches))
        for index, (member, (rows, _)) in enumerate(draws.items() if self.prioritized else ()):
            error = errors[member, index * count :][:count].abs() + inverse_errors[index]
            when_on_host(error, partial(self.samplers[member].revise, rows))
        update(sum(losses, loss))
        if losses:
            self.log(icm_bonus=torch.cat(bonuses), icm_loss=torch.stack(losses))

    def _curiosity(
        self, icm: ICMNetwork, batch: Transitions
    ) -> tuple[Tensor, Tensor, Tensor]:  # [N] each
        """The bonus, the ICM's losses and its inverse model's error. Bonuses are never stale."""
        observations = _rows([batch.observations, batch.later])
        with self.agent.learning_precision():
            inputs = icm.view(observations, self.agent.normalize(observations))
            errors, losses, inverse_error = icm(inputs, {"discrete": batch.actions})
        assert inverse_error is not None
        errors = errors.nan_to_num(posinf=0)
        when_on_host(errors, icm.bonus_statistics.including)
        return (errors / icm.bonus_statistics.divisor).clamp(max=LIMIT), losses, inverse_error


def _rows(parts: list[Tensors]) -> Tensors:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _joined(batches: list[Transitions]) -> Transitions:
    observations, actions, returns, discounts, later, weights = map(
        list, zip(*batches, strict=True)
    )
    columns = torch.cat(actions), torch.cat(returns), torch.cat(discounts)
    return Transitions(_rows(observations), *columns, _rows(later), torch.cat(weights, 1))
