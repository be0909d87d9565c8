"""The one loop that steps environments, for training and for evaluation."""

import time
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from a3c.devices import Download, to_device
from a3c.errors import RunFailed
from a3c.experience.vector_env import TimeStep, VectorEnv
from a3c.infos import Info
from a3c.networks.agent import Agent, Decision, Tensors
from a3c.networks.memory import Memory, where_rows
from a3c.spaces import Spaces
from a3c.spaces.observations import Arrays

LARGEST = 1e18  # anything larger overflows float32 when squared, and is treated like a NaN


class Step(NamedTuple):
    """What one action in each of B environments led to. The arrays are [B]."""

    decision: Decision
    rewards: np.ndarray
    terminated: np.ndarray
    ended: np.ndarray  # terminated or truncated
    filler: np.ndarray  # this step only began a new episode
    faulty: np.ndarray  # a reward or an observation at either end of it was not a usable number
    failures: dict[int, Exception] | None = None  # the environments that raised on it
    infos: dict[int, Info] | None = None  # of those whose episodes ended
    busy: np.ndarray | None = None  # those whose step is not over, so that nothing here is theirs


class Unfinished(NamedTuple):
    """Actions that some environments are still playing."""

    rows: Tensor  # [B] bool
    decision: Decision
    memory: Memory  # as that decision left it


class Actor:
    """An agent playing a batch of environments. Call it under `torch.inference_mode`."""

    observation: Tensors  # the newest, preprocessed

    def __init__(self, envs: VectorEnv, spaces: Spaces, agent: Agent, explore: bool) -> None:
        self.envs, self.spaces, self.agent, self.explore = envs, spaces, agent, explore
        self.device = next(agent.parameters()).device
        self.memory = Memory()
        self.steps, self.simulator_seconds = 0, 0.0  # `collect` counts the steps
        self._unfinished: Unfinished | None = None
        self._decided: tuple[Decision, Download, Memory] | None = None  # and the memory before it
        result = envs.reset()
        # `_none` stands for "no faults", so that the usual step needs only an `is` test.
        self._ended = self._none = np.zeros(len(result.rewards), bool)
        self._reads_reward = agent.reads_reward
        self._observe(result, result.rewards)

    def decide(self) -> tuple[Decision, Download, Memory]:
        """Set the device to work on the next actions, if it is not yet. This does not wait."""
        if self._decided:
            return self._decided
        memory = self.memory.copy()
        decision = self.agent.act(self.observation, self.memory, self.explore)
        if earlier := self._unfinished:
            action = _where(earlier.rows, earlier.decision.action, decision.action)
            decision = Decision(
                action, _where(earlier.rows, earlier.decision.sample, decision.sample)
            )
            self.memory, self._unfinished = earlier.memory.where(earlier.rows, self.memory), None
        self._decided = decision, Download(decision.action), memory
        return self._decided

    def step(self, idle: np.ndarray | None = None) -> Step:
        """Act once in each environment, and observe what follows.

        `idle`, [B] bool, marks environments whose results are no longer wanted.
        """
        observation, (decision, action, memory) = self.observation, self.decide()
        self._decided = None
        actions = self.spaces.actions.decode(finite(action.wait()))
        began = time.perf_counter()
        result = self.envs.step(actions, idle)
        self.simulator_seconds += time.perf_counter() - began

        filler, ended = self._ended, result.terminated | result.truncated
        self._ended = ended
        if (busy := result.busy) is not None:
            filler, self._ended = filler & ~busy, np.where(busy, filler, ended)
            rows = to_device(busy, self.device)
            self._unfinished = Unfinished(rows, decision, self.memory.copy())
        # The step after an episode's end only resets its environment, so the memory is cleared.
        if np.count_nonzero(filler):
            self.memory.forget(to_device(filler.nonzero()[0], self.device))
        bad_before = self._bad_observations
        rewards, faulty = self._cleaned(result.rewards)
        self._observe(result, rewards)
        if not (bad_before is self._bad_observations is self._none):
            faulty = faulty | bad_before | self._bad_observations
        if failures := result.failures:
            faulty = faulty | np.isin(np.arange(len(faulty)), list(failures))
        if self._unfinished:  # they stay as they were before this step
            self.observation = _where(self._unfinished.rows, observation, self.observation)
            self.memory = memory.where(self._unfinished.rows, self.memory)
        flags = result.terminated, ended, filler, faulty
        return Step(decision, rewards, *flags, failures, result.infos, busy)

    def _observe(self, result: TimeStep, rewards: np.ndarray) -> None:
        """Encode, clean and preprocess a step's observations into `self.observation`."""
        arrays = self.spaces.observations.encode(result.observations)
        self._bad_observations = self._none
        for name, values in arrays.items():
            if values.size and values.dtype.kind == "f":
                arrays[name], bad = self._cleaned(values)
                if bad is not self._none:
                    self._bad_observations = self._bad_observations | bad
        if result.masks is not None:
            arrays["mask"] = self.spaces.actions.encode_masks(result.masks)
        if self._reads_reward:
            arrays["reward"] = rewards.astype(np.float32)
        self.labels = result.labels
        self.observation = self.agent.preprocess(to_tensors(arrays, self.device), self.memory)

    def _cleaned(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`values` [B, ...] with zero for what is unusable, and the rows that had any."""
        if _surely_usable(values):
            return values, self._none
        usable = np.abs(values) < LARGEST
        return np.where(usable, values, 0), ~usable.reshape(len(values), -1).all(1)


def _where(rows: Tensor, first: Tensors, second: Tensors) -> Tensors:
    return {name: where_rows(rows, first[name], second[name]) for name in second}


def _surely_usable(values: np.ndarray) -> bool:
    """A quick test that no value is NaN or huge. False means that each must be checked.

    It is one dot product, which on a step's few numbers is several times quicker than a reduction.
    """
    return np.vdot(values, values) < LARGEST**2


def to_tensors(arrays: Arrays, device: torch.device) -> Tensors:
    """An encoded observation on the device, which is also where an image's axes are reordered."""
    return {name: to_device(values, device).contiguous() for name, values in arrays.items()}


def finite(arrays: Arrays) -> Arrays:
    """An agent's action, which must be finite: simulators take a NaN silently."""
    values = arrays.get("continuous")
    if values is not None and not _surely_usable(values) and not np.isfinite(values).all():
        raise RunFailed("the policy gave an action that is not finite")
    return arrays
