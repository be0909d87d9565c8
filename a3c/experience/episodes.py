"""Playing a fixed quota of whole episodes."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from a3c.experience.actor import Actor, Step
from a3c.experience.backends import BACKENDS
from a3c.experience.batch import Pulse
from a3c.experience.task import Task
from a3c.networks.agent import Agent

WAVE = 20  # environments alive at once
ENDLESS = 10_000  # the steps that an episode gets on a task with no time limit

# Told of each step: the numbers of the wave's episodes, which of them played it, their labels
# before it, and the step.
type Watcher = Callable[[np.ndarray, np.ndarray, np.ndarray | None, Step], None]


@dataclass(frozen=True)
class Scores:
    returns: tuple[float, ...] = ()
    lengths: tuple[int, ...] = ()
    faulty_steps: int = 0  # with a NaN, infinite or huge number, which was taken as zero

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean_return(self) -> float:
        return float(np.mean(self.returns))

    @property
    def std_return(self) -> float:
        return float(np.std(self.returns))

    @property
    def standard_error(self) -> float:
        """Of the mean. One episode gives no estimate, and zero stands for it."""
        return self.std_return / math.sqrt(max(self.episodes - 1, 1))

    def __add__(self, other: Scores) -> Scores:
        faulty = self.faulty_steps + other.faulty_steps
        return Scores(self.returns + other.returns, self.lengths + other.lengths, faulty)


@torch.inference_mode()
def play(
    agent: Agent,
    task: Task,
    episodes: int,
    seed: int,
    *,
    backend: str = "gymnasium",
    explore: bool = False,
    pulse: Pulse = lambda: None,
    watchers: Sequence[Watcher] = (),
    wave: int = WAVE,
) -> Scores:
    """Episode i is the first of a new environment seeded with `seed + i`.

    So short episodes cannot crowd out long ones, and a score can be reproduced: a reused Box2D
    world does not replay a seed.
    """
    scores = Scores()
    for start in range(0, episodes, wave):
        numbers = np.arange(start, min(start + wave, episodes))
        returns, lengths = np.zeros(len(numbers)), np.zeros(len(numbers), int)
        playing, faulty = np.ones(len(numbers), bool), 0
        batch = BACKENDS[backend](task, len(numbers), seed + start, pulse)
        with closing(batch), _repeatable(seed + start):
            actor = Actor(batch, task.spaces, agent, explore)
            for _ in range(task.time_limit or ENDLESS):
                labels = actor.labels
                step = actor.step(idle=~playing)
                for watcher in watchers:
                    watcher(numbers, playing, labels, step)
                returns += step.rewards * playing
                lengths += playing
                faulty += int(np.count_nonzero(step.faulty & playing))
                playing = playing & ~step.ended
                if not playing.any():
                    break
        scores += Scores(tuple(returns.tolist()), tuple(lengths.tolist()), faulty)
    return scores


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """Seeded, and on one thread: more would change the rounding, and so the episodes."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
