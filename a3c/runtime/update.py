"""From a worker's loss to the shared weights."""

import contextlib
import math
from collections import deque
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor

from a3c.devices import Download
from a3c.errors import RunFailed
from a3c.maths.whitening import Whitener
from a3c.runtime.counters import Count, Counters
from a3c.runtime.job import Node
from a3c.runtime.optimizers import adam_momentum, apply_gradient
from a3c.runtime.shared_model import LocalModel, views
from a3c.settings.groups import OptimizerSettings

MAX_SKIPS_IN_A_ROW = 100

SCHEDULES = {
    "constant": lambda progress: 1.0,
    "linear": lambda progress: 1 - progress,
    "cosine": lambda progress: (1 + math.cos(math.pi * progress)) / 2,
}


class HogwildUpdate:
    """Applies a loss's gradient to the shared weights with no lock (Niu et al., 2011).

    The gradient is taken on the local copy, and is checked, whitened, clipped and turned into the
    optimizer's step on that copy's device. The host adds the step to the shared weights, and then
    refreshes the copy.
    """

    def __init__(
        self,
        local: LocalModel,
        settings: OptimizerSettings,
        counters: Counters,
        rank: int,
        lock: Path,
        node: Node,
    ) -> None:
        self.local, self.settings, self.counters, self.rank = local, settings, counters, rank
        self.progress = 0.0  # the part of the budget that is spent
        self.gradient_norm = 0.0
        # For each recent update, how many others were applied since its weights were copied.
        self.staleness: deque[int] = deque(maxlen=256)
        self._copied_at = counters.total(Count.UPDATES)  # the update count at the last `pull`
        self._skips_in_a_row = self._own_updates = 0
        self._group_updates = dict.fromkeys(local.groups, 0)
        self._gradient, self._step = (torch.zeros_like(local.weights) for _ in range(2))
        self._gradient_parts = views(self._gradient, local.parameters)
        self._group_gradients = {name: self._gradient[part] for name, part in local.groups.items()}
        factors = local.agent.learning_agent().rate_factors
        self._rates = {name: settings.rate(name) * factors.get(name, 1) for name in local.groups}
        self._group_of = [name for name, own in local.parameter_groups.items() for _ in own]
        self._whiteners = {
            name: Whitener(views(self._gradient[group], local.parameter_groups[name]))
            for name, group in local.groups.items()
            if settings.whiten
        }
        self._heartbeat = counters.heartbeat(rank)
        optimizer = rank % len(local.shared_model.moments)
        self._shared_moments = local.shared_model.moments[optimizer]
        self._shared_steps = local.shared_model.optimizer_steps.numpy()[:, optimizer]
        self._moments, self._steps = self._shared_moments, self._shared_steps
        if not local.weights.is_cpu:
            self._moments, self._steps = self._moments.to(local.weights.device), self._steps.copy()
        self._tensors = {
            name: (self._step[group], self._gradient[group], self._moments[:, group].unbind())
            for name, group in local.groups.items()
        }
        local_workers = len(self._steps) - 1
        self._momentum = (
            adam_momentum(local_workers + node.other_workers)
            if settings.momentum is None
            else settings.momentum
        )
        # Only this node's updates move the average, but all of them are counted.
        self._span = settings.average_span * local_workers / (local_workers + node.other_workers)
        # The kernel frees a file lock when its holder is killed.
        self._lock = FileLock(lock) if settings.locked_updates else None

    @property
    def lr_factor(self) -> float:
        """The schedule's multiplier on the learning rate."""
        return SCHEDULES[self.settings.lr_schedule](min(self.progress, 1))

    def __call__(self, loss: Tensor) -> None:
        groups = self._differentiate(loss)
        norms = torch.stack(torch.foreach.norm([self._group_gradients[name] for name in groups]))
        # Momentum must not move a group that has no gradient. A NaN or infinity stops them all.
        skips = torch.where(norms / norms.sum() > 0, 0.0, 1.0).unbind()
        divisors = (norms / self.settings.max_grad_norm).clamp_(min=1).unbind()
        for name in groups if self._whiteners else ():
            self._group_gradients[name].nan_to_num_(0, 0, 0)
            self._whiteners[name]()
        self._step.zero_()
        with self._maybe_locked():
            for arguments in zip(groups, divisors, skips, strict=True):
                self._optimize(*arguments)
            arrays = Download({"step": self._step, "norms": norms}).wait()
            sizes = dict(zip(groups, arrays["norms"].tolist(), strict=True))
            self._apply(torch.from_numpy(arrays["step"]), sizes)
        self.pull()
        self._heartbeat()

    def save_moments(self) -> None:
        """Copy a GPU's optimizer moments to shared memory, where checkpoints and restarts look."""
        if self._moments is not self._shared_moments:
            self._shared_moments.copy_(self._moments)
            self._shared_steps[self.rank] = self._steps[self.rank]

    def pull(self) -> None:
        """Copy the shared weights to the local agent."""
        self._copied_at = self.counters.total(Count.UPDATES)
        self.local.pull()

    def _maybe_locked(self) -> contextlib.AbstractContextManager:
        if self._lock is None:
            return contextlib.nullcontext()
        # Waiting for a stalled holder is not a stall of our own.
        while True:
            with contextlib.suppress(TimeoutError):
                return self._lock.acquire(timeout=0.2, poll_interval=0.0002)
            self._heartbeat()

    def _differentiate(self, loss: Tensor) -> list[str]:
        """Fill in the gradient, and return the parameter groups that the loss depends on."""
        local = self.local
        parts = torch.autograd.grad(loss, local.parameters, allow_unused=True)
        used = [index for index, part in enumerate(parts) if part is not None]
        if len(used) < len(parts):
            self._gradient.zero_()
        torch.foreach.copy_([self._gradient_parts[i] for i in used], [parts[i] for i in used])
        return list(dict.fromkeys(self._group_of[i] for i in used))

    def _optimize(self, name: str, divisor: Tensor, skip: Tensor) -> None:
        """Advance a group's moments, and put the optimizer's step for it in `_step`."""
        # Adam corrects for a group's own number of steps. Other workers leave it out as often.
        steps, share = int(self._steps.sum()) + 1, self._group_updates[name] + 1
        count = max(steps * share // (self._own_updates + 1), 1)
        lr = self._rates[name] * self.lr_factor
        apply_gradient(
            self.settings, *self._tensors[name], divisor, skip, count, lr, self._momentum
        )

    def _apply(self, step: Tensor, norms: dict[str, float]) -> None:
        """Add a step to the shared weights and move their average, unless it was skipped."""
        if not math.isfinite(norm := math.hypot(*norms.values())):
            self._skip()
            return
        self.gradient_norm, self._skips_in_a_row, shared_model = norm, 0, self.local.shared_model
        shared_model.weights.add_(step)
        self._steps[self.rank] += 1
        self._own_updates += 1
        for name, size in norms.items():
            self._group_updates[name] += size > 0
        self.counters.rows[self.rank, Count.UPDATES] += 1
        updates = self.counters.total(Count.UPDATES)
        self.staleness.append(updates - 1 - self._copied_at)
        span = self._span * updates
        shared_model.average.lerp_(shared_model.weights, 1 / max(span, 1))

    def _skip(self) -> None:
        """Count a gradient that was not finite, and fail after too many in a row."""
        self.counters.rows[self.rank, Count.SKIPPED_UPDATES] += 1
        self._skips_in_a_row += 1
        if self._skips_in_a_row >= MAX_SKIPS_IN_A_ROW:
            raise RunFailed(f"the gradient was not finite {MAX_SKIPS_IN_A_ROW} times in a row")
