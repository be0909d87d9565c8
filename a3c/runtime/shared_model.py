"""The shared model, and each process's private copy of it.

Weights and optimizer moments are flat tensors: a refresh is one copy, an update one fused kernel,
and a model of any depth costs a handful of descriptors.
"""

import copy
import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from a3c.devices import to_device
from a3c.maths.moments import pooled
from a3c.networks.agent import Agent
from a3c.runtime.optimizers import moment_count
from a3c.settings.groups import OptimizerSettings

OTHER_NODES = -2  # the row of `statistics` that has their workers' samples


class SharedModel:
    """The weights, optimizer state and running statistics that all workers share."""

    def __init__(
        self, agent: Agent, settings: OptimizerSettings, workers: int, has_target: bool = False
    ) -> None:
        """Share the state of `agent`."""
        self.weights = _flatten(_trained(agent)).share_memory_()  # [P]
        self.average = self.weights.clone().share_memory_()  # [P], what is evaluated
        self.target = self.weights.clone().share_memory_() if has_target else None  # [P]
        # The run's update count when each worker last moved the target, and at the latest move
        # of all. That one is held twice, as checkpoints have it.
        self.target_claims = torch.zeros(workers + 1, dtype=torch.int64).share_memory_()
        self.target_moved_at = torch.zeros(2, dtype=torch.int64).share_memory_()
        self.frozen = _flatten(_frozen(agent)).share_memory_()
        optimizers = 1 if settings.shared_optimizer else workers
        shape = (optimizers, moment_count(settings), len(self.weights))
        self.moments = torch.zeros(shape).share_memory_()
        # Below, each worker writes only its own row, and the last row is what the run began with.
        self.optimizer_steps = torch.zeros(workers + 1, optimizers, dtype=torch.int64)
        self.optimizer_steps.share_memory_()
        # These also have a row, the last but one, for the other nodes' workers.
        known = [normalizer.moments for normalizer in agent.normalizers()]
        width = sum(moments.shape[1] for moments in known)
        self.statistics = torch.zeros(workers + 2, 3, width, dtype=torch.float64).share_memory_()
        if known:
            self.statistics[-1] = torch.cat(known, 1)
        self.buffers = _flatten(list(agent.buffers()), torch.float64).share_memory_()

    def training_state(self) -> dict[str, Tensor]:
        """What resuming needs beside the agent's own state."""
        steps = self.optimizer_steps.sum(0)
        state = {"average": self.average, "moments": self.moments, "optimizer_steps": steps}
        return state | self._target_state()

    def restore(self, state: dict[str, Tensor]) -> None:
        """Load a checkpoint's `training_state`, in place so that the tensors stay shared.

        If workers have private optimizers, they take the saved ones round-robin.
        """
        sources = torch.arange(len(self.moments)) % len(state["moments"])
        self.average.copy_(state["average"])
        self.moments.copy_(state["moments"][sources])
        self.optimizer_steps[-1] = state["optimizer_steps"][sources]
        for name, tensor in self._target_state().items():
            tensor.copy_(state[name])
        self.target_claims[-1] = self.target_moved_at[0]

    def _target_state(self) -> dict[str, Tensor]:
        if self.target is None:
            return {}
        return {"target": self.target, "target_moved_at": self.target_moved_at}


class LocalModel:
    """An agent whose trained parameters are views of one private tensor.

    Autograd would silently use weights that another worker changed between forward and backward,
    so nothing is ever computed on the shared ones.
    """

    def __init__(self, agent: Agent, shared_model: SharedModel, device: str = "cpu") -> None:
        buffers = list(agent.buffers())
        for buffer, shared in zip(buffers, views(shared_model.buffers, buffers), strict=True):
            buffer.copy_(shared)
        self.agent, self.shared_model = agent.to(device), shared_model
        self.parameters, self.parameter_groups = _trained(agent), agent.parameter_groups()
        self.weights = shared_model.weights.to(device, copy=True)
        _bind(self.parameters, self.weights)
        _bind(_frozen(agent), shared_model.frozen.to(device))
        sizes = {name: sum(map(_padded_size, ps)) for name, ps in self.parameter_groups.items()}
        self.groups = dict(zip(sizes, _slices(list(sizes.values())), strict=True))
        normalizers = agent.normalizers()
        columns = _slices([len(normalizer.mean) for normalizer in normalizers])
        self._normalizers = list(zip(normalizers, columns, strict=True))
        self._statistics = shared_model.statistics.numpy()
        self.pull_statistics()

    def twin[A: Agent](self, agent: A, weights: Tensor) -> A:
        """A copy of the agent, or of its trained part, whose parameters are views of `weights`."""
        twin = copy.deepcopy(agent, {id(p): p for p in _frozen(agent)})
        _bind(_trained(twin), weights)
        return twin.requires_grad_(False)

    def pull(self, averaged: bool = False) -> None:
        """Copy the shared weights, or their running average, into the agent."""
        source = self.shared_model.average if averaged else self.shared_model.weights
        self.weights.copy_(to_device(source, self.weights.device))

    def push_statistics(self, rank: int) -> None:
        """Move the normalizers' pending samples into this worker's row of the shared statistics."""
        own = self._statistics[rank]
        for normalizer, columns in self._normalizers:
            own[:, columns] = pooled(np.array([own[:, columns], normalizer.pending]))
            normalizer.pending[:] = 0

    def pull_statistics(self) -> None:
        """Pool all the workers' statistics, and give the result to the normalizers."""
        total = pooled(self._statistics.copy())
        for normalizer, columns in self._normalizers:
            normalizer.adopt(total[:, columns])

    def snapshot(self, averaged: bool) -> dict[str, Tensor]:
        """Refresh the agent, and return its state dict, which is valid until the next refresh."""
        self.pull(averaged)
        self.pull_statistics()
        return self.agent.state_dict()


def _trained(agent: Agent) -> list[nn.Parameter]:
    return [parameter for group in agent.parameter_groups().values() for parameter in group]


def _frozen(agent: Agent) -> list[nn.Parameter]:
    return [parameter for parameter in agent.parameters() if not parameter.requires_grad]


def _flatten(parameters: Sequence[Tensor], dtype: torch.dtype = torch.float32) -> Tensor:
    flat = torch.zeros(sum(map(_padded_size, parameters)), dtype=dtype)
    for parameter, view in zip(parameters, views(flat, parameters), strict=True):
        view.copy_(parameter.detach())
    return flat


def _bind(parameters: Sequence[Tensor], flat: Tensor) -> None:
    """Make the parameters views of `flat`."""
    for parameter, view in zip(parameters, views(flat, parameters), strict=True):
        parameter.data = view


def views(flat: Tensor, parameters: Sequence[Tensor]) -> list[Tensor]:
    """The part of a flat tensor that belongs to each parameter, in its shape."""
    parts = zip(parameters, _slices(list(map(_padded_size, parameters))), strict=True)
    return [flat[part][: parameter.numel()].view_as(parameter) for parameter, part in parts]


def _padded_size(parameter: Tensor) -> int:
    """A parameter's length in a flat tensor, padded so that the next is aligned to 64 bytes.

    A tensor of its own would be. Otherwise matrix products round differently here and in a loaded
    model, which then fails to reproduce its score.
    """
    return -(-parameter.numel() // 16) * 16


def _slices(sizes: list[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
