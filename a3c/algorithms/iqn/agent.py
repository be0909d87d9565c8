"""The agent of IQN and of its ensemble, EQN (Hoel et al., arXiv 2105.10266)."""

from typing import NamedTuple

import torch
from torch import Tensor

from a3c import UsageError
from a3c.learning import to_device
from a3c.networks import (
    POLICY_QUANTILES,
    Decision,
    Memory,
    QAgent,
    Tensors,
    chosen,
    legal,
    midpoints,
)
from a3c.settings import NotNegative, Plugin, setting
from a3c.spaces import categories, leaves


class Thresholds(Plugin):
    """The settings of the backup action."""

    aleatoric_threshold: NotNegative | None = setting(
        None, "For iqn and eqn: play the backup action where the return's spread is above this."
    )
    epistemic_threshold: NotNegative | None = setting(
        None, "For eqn: likewise, where the spread among its members is above this."
    )
    backup_action: int | None = setting(
        None, "That action (default, and where it is illegal: the one with the best worst case)."
    )


class Backup(NamedTuple):
    """Uncertainties above which the preferred action is not played."""

    aleatoric: float | None
    epistemic: float | None
    action: int | None  # counted from 0; without it, or where it is illegal, the safest


class QuantileAgent(QAgent):
    """A QAgent that averages its members in tests, and reports two uncertainties of its action.

    Aleatoric: the spread over all quantiles of the members' mean, which no data will remove.
    Epistemic: the spread over the members of their expected values, which more data would.
    """

    backup: Backup | None = None

    def set_thresholds(
        self, aleatoric: float | None, epistemic: float | None, action: int | None
    ) -> None:
        """Above either uncertainty, play `action`, as the task numbers it, or else the safest."""
        typed = {"aleatoric_threshold": aleatoric, "epistemic_threshold": epistemic}
        aleatoric, epistemic, action = Thresholds.validated(
            typed | {"backup_action": action}
        ).values()
        if aleatoric is None and epistemic is None:
            if action is not None:
                raise UsageError("--backup-action needs an aleatoric or an epistemic threshold")
            self.backup = None
            return
        if epistemic is not None and self.members == 1:
            raise UsageError(
                "one network cannot measure epistemic uncertainty; train with --algo eqn"
            )
        if action is not None:
            ((_, space),) = leaves(self.spaces.action_space, "action")
            (count,), (first,) = categories(space)  # type: ignore[arg-type]
            if not first <= action < first + count:
                raise UsageError(f"--backup-action {action} is not in {space}")
            action -= int(first)
        self.backup = Backup(aleatoric, epistemic, action)

    def act(self, observation: Tensors, memory: Memory, explore: bool) -> Decision:
        if self.backup and (explore or self.test_epsilon):
            raise UsageError(
                "random actions would get past the thresholds; use them without --stochastic, "
                "on a model that has no --test-epsilon"
            )
        return super().act(observation, memory, explore)

    def exploit(self, inputs: Tensors, mask: Tensor | None) -> tuple[Tensor, Tensors]:
        risk = self.network.risk
        assert risk is not None
        fractions = torch.cat([risk, to_device(midpoints(POLICY_QUANTILES), risk.device)], 1)
        feared, values = self.network(inputs, fractions, False).chunk(2, 2)  # [K, B, Q, A]
        best = legal(feared.mean((0, 2)), mask).argmax(1)
        own = self.in_task_units(chosen(values, best[None]))
        report = {"aleatoric": own.mean(0).std(1, correction=0)}
        if self.members > 1:
            report["epistemic"] = own.mean(2).std(0, correction=0)
        unsure = torch.zeros_like(best, dtype=torch.bool)
        if self.backup:
            for name, spread in report.items():
                if (threshold := getattr(self.backup, name)) is not None:
                    unsure |= spread > threshold
            worst = values.amin((0, 2))
            if self.backup.action is not None:
                worst[:, self.backup.action] = torch.inf
            best = torch.where(unsure, legal(worst, mask).argmax(1), best)
        return best, report | {"backup": unsure}
