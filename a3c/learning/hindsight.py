"""Hindsight experience replay (Andrychowicz et al., arXiv 1707.01495), with "future" goals.

When an episode ends, each of its steps gets links to a few later observations. A step that is drawn
may take what one of those achieved as its goal, and the task computes the reward for that.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from a3c.errors import UsageError, one_line
from a3c.experience.batched_envs import FirstOfBatch
from a3c.experience.boundary import Instance
from a3c.experience.rollout import Rollout
from a3c.experience.task import Task
from a3c.isolation import users_code
from a3c.learning.replay import Replay, Replayed
from a3c.learning.rewards import RewardShaper
from a3c.networks import PreprocessingAgent
from a3c.spaces import ObservationCodec

FUTURES = "futures"  # the replay's array of links
GOALS_PER_STEP = 8
# A long episode counts as several of so many of the discount's horizons, and steps at most. A goal
# that lies further on teaches little, and the steps would wait long for their links.
HORIZONS, LONGEST = 2.5, 1000
ACHIEVED, DESIRED = "achieved_goal", "desired_goal"

type Judge = Callable[[np.ndarray, np.ndarray, Any], Any]  # of achieved and desired goals, and info


def check_goals(task: Task) -> None:
    """Raise UsageError unless the task follows the goal convention of Gymnasium-Robotics."""
    codec = task.spaces.observations
    leaves = {path: leaf for path, leaf, _, _ in codec.parts}
    first, second = leaves.get((ACHIEVED,)), leaves.get((DESIRED,))
    alike = first is not None and type(first) is type(second) and first.shape == second.shape
    if not alike or len({part.stop - part.start for part in _columns(codec)}) > 1:
        raise UsageError(
            f"--her needs a Dict observation with an {ACHIEVED} and a {DESIRED} of one shape, "
            "which are not images"
        )
    with users_code():
        with contextlib.closing(Instance(task.make)) as instance:
            if not (compute := _method(instance.env, "compute_reward")):
                raise UsageError(
                    f"--her needs {task.name} to have compute_reward(achieved, desired, info)"
                )
            instance.reset(0)
            reward, *_ = instance.step(task.random_action(instance, np.random.default_rng(0)))
            goals = [np.stack([instance.observation[key]] * 3) for key in (ACHIEVED, DESIRED)]
        try:
            rewards = _for_batch(compute, *goals).reshape(3)
        except Exception as error:
            raise UsageError(
                "--her needs compute_reward to take batches, with empty infos and after close(): "
                + one_line(error)
            ) from error
    if not np.allclose(rewards, reward, rtol=1e-4, atol=1e-5):
        raise UsageError(
            f"--her needs compute_reward to give the whole reward, but it gave {rewards[0]:g} "
            f"where step gave {reward:g}"
        )


def _columns(codec: ObservationCodec) -> tuple[slice, slice]:
    """Where the achieved and the desired goal lie in the vector."""
    columns = {path: part for path, _, part, _ in codec.parts}
    return columns[ACHIEVED,], columns[DESIRED,]


def _method(env: gym.Env, name: str) -> Judge | None:
    """An environment's method. For a vector, that of the vector or of its first environment."""
    if isinstance(first := env.unwrapped, FirstOfBatch):
        inner = first.envs.unwrapped
        if not (members := getattr(inner, "envs", None)) or hasattr(inner, name):
            return getattr(inner, name, None)
        env = members[0]
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def _for_batch(judge: Judge, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
    return np.asarray(judge(achieved, desired, np.array([{} for _ in achieved])))


class Goals:
    """Reads and writes the goals in stored vectors, and asks an environment about them."""

    def __init__(self, task: Task, agent: PreprocessingAgent, shaper: RewardShaper) -> None:
        codec, self.normalizer, self.shaper = task.spaces.observations, agent.normalizer, shaper
        self.achieved, self.desired = _columns(codec)
        self._leaf, self._table = next((x, t) for p, x, _, t in codec.parts if p == (ACHIEVED,))
        origin = None if self.normalizer is None else self.normalizer.origin
        self._origin = np.zeros(codec.size) if origin is None else origin.cpu().numpy()
        # It is closed at once, since the simulator may have room for one instance only.
        with users_code(), contextlib.closing(task.make()) as env:
            self._reward: Any = _method(env, "compute_reward")
            self._terminated = _method(env, "compute_terminated")
        # The highest reward after which an episode went on, and the lowest above it that ended one.
        self._went_on, self._ended = -np.inf, np.inf

    def watch(self, rollout: Rollout) -> None:
        """Learn which rewards end an episode, for a task that has no `compute_terminated`."""
        rewards = self.shaper.clipped(rollout.rewards[rollout.valid])
        terminated = rollout.terminated[rollout.valid]
        self._went_on = rewards[~terminated].max(initial=self._went_on)
        endings = np.append(rewards[terminated], self._ended)
        self._ended = endings[endings > self._went_on].min(initial=np.inf)

    def read(self, vectors: np.ndarray, columns: slice) -> np.ndarray:  # [N, ...]
        """The goals in these columns, as the task gave them."""
        values = vectors[:, columns] + self._origin[columns]
        if self._table is not None:  # one-hot
            starts, _, offsets = self._table
            values = np.nonzero(values)[1].reshape(len(values), -1) - offsets + starts
        return values.reshape(-1, *(self._leaf.shape or ())).astype(self._leaf.dtype)

    def as_desired(self, vectors: np.ndarray) -> np.ndarray:  # [N, width]
        """What these vectors achieved, as the columns of a desired goal."""
        return vectors[:, self.achieved] + (
            self._origin[self.achieved] - self._origin[self.desired]
        )

    def rewards(self, vectors: np.ndarray) -> np.ndarray:  # [N]
        """For reaching these observations."""
        with users_code():
            rewards = _for_batch(self._reward, *self._pairs(vectors))
        return self.shaper.clipped(rewards.reshape(len(vectors)))

    def reached(self, vectors: np.ndarray) -> np.ndarray:  # [N] bool
        """Whether their goals end the episode at these observations, as far as is known."""
        if judge := self._terminated:
            pairs = self._pairs(vectors)
            with users_code():
                with contextlib.suppress(Exception):  # many take only one pair at a time
                    return _for_batch(judge, *pairs).reshape(len(vectors)) != 0
                try:
                    return np.array([bool(judge(*pair, {})) for pair in zip(*pairs, strict=True)])
                except NotImplementedError:
                    self._terminated = None
        if self._ended == np.inf or self._went_on == -np.inf:
            return np.zeros(len(vectors), bool)
        return self.rewards(vectors) > (self._went_on + self._ended) / 2

    def _pairs(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.read(vectors, self.achieved), self.read(vectors, self.desired)


class Hindsight:
    """Links a replay's steps to their futures, and gives drawn steps other goals."""

    def __init__(
        self, replay: Replay, goals: Goals, share: float, random: np.random.Generator
    ) -> None:
        self.replay, self.goals, self.share, self.random = replay, goals, share, random
        self._futures = replay.arrays[FUTURES]
        # For each environment, the serials before and after each step of its episode so far.
        self._episodes: dict[int, list[Any]] = defaultdict(list)
        self._due = 0
        self._longest = round(HORIZONS / max(1 - goals.shaper.discount, HORIZONS / LONGEST))

    def add(self, rollout: Rollout, gone: np.ndarray) -> None:
        """Call this after the replay has taken the rollout, with the rows that it overwrote."""
        self._futures[self.replay.own.start + gone] = 0
        self.goals.watch(rollout)
        if rollout.start != self._due:  # the environments were built anew
            self._episodes.clear()
        self._due, serials = rollout.start + len(rollout.valid), self.replay.serials
        for step, env in np.argwhere(rollout.valid | rollout.ended).tolist():
            episode = self._episodes[env]
            if rollout.valid[step, env]:
                episode.append(serials[step : step + 2, env])
            if episode and (rollout.ended[step, env] or len(episode) == self._longest):
                self._link(*np.transpose(self._episodes.pop(env)))

    def _link(self, before: np.ndarray, after: np.ndarray) -> None:  # [steps] each
        steps = np.arange(len(before))[:, None]
        later = self.random.integers(steps, len(before), (len(before), GOALS_PER_STEP))
        rows, intact = self.replay.follow(before)
        self._futures[rows[intact]] = after[later[intact]]

    def relabel(self, rows: np.ndarray, found: Replayed) -> Replayed:
        """Change the goals of a share of single-step transitions, in place."""
        goals, count = self.goals, len(rows)
        links = self._futures[
            self.replay.own.start + rows, self.random.integers(GOALS_PER_STEP, size=count)
        ]
        sources, intact = self.replay.follow(links)
        if not len(chosen := np.flatnonzero(intact & (self.random.random(count) < self.share))):
            return found
        later = found.later["vector"][chosen]
        # An ending that the real goal did not cause, such as a crash, stays.
        otherwise_over = (found.discounts[chosen] == 0) & ~goals.reached(later)
        # So does its penalty, or an ending would be a free way out of the costs that follow.
        penalties = np.zeros(len(chosen), np.float32)
        if otherwise_over.any():
            real = found.returns[chosen[otherwise_over]]
            penalties[otherwise_over] = np.minimum(real - goals.rewards(later[otherwise_over]), 0)
        later[:, goals.desired] = goals.as_desired(self.replay.arrays["vector"][sources[chosen]])
        found.later["vector"][chosen] = later
        found.observations["vector"][chosen, goals.desired] = later[:, goals.desired]
        rewards = goals.rewards(later) + penalties
        found.returns[chosen] = rewards.clip(-goals.shaper.limit, goals.shaper.limit)
        found.discounts[chosen] = goals.shaper.discount * ~(otherwise_over | goals.reached(later))
        if goals.normalizer:  # or a goal that the task never varies would be taken for a constant
            goals.normalizer.observe(later[:8])
        return found
