"""Scoring a peer's policy as `eval` scores ours."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

# From a batch of observations and the recurrent state (None at first) to actions and the next one.
Act = Callable[[np.ndarray, Any], tuple[np.ndarray, Any]]


def returns(act: Act, name: str, seeds: range) -> np.ndarray:
    envs = [gym.make(name) for _ in seeds]
    observations = np.array([env.reset(seed=s)[0] for env, s in zip(envs, seeds, strict=True)])
    playing, state, total = set(range(len(envs))), None, np.zeros(len(envs))
    while playing:
        actions, state = act(observations, state)
        for i in [*playing]:
            observations[i], reward, terminated, truncated, _ = envs[i].step(actions[i])
            total[i] += float(reward)
            if terminated or truncated:
                playing.remove(i)
    return total


def verdict(act: Act, name: str, target: float) -> dict[str, Any]:
    """Whether a snapshot averages `target` over 100 episodes.

    Short trials first screen out those that are short of it by 2% and three standard errors.
    """
    for seeds in (range(1000, 1004), range(1004, 1020), range(100)):
        scores = returns(act, name, seeds)
        mean = float(scores.mean())
        if mean + 3 * scores.std(ddof=1) / len(seeds) ** 0.5 < target - 0.02 * abs(target):
            break
    return {"solved": mean >= target, "mean_return": mean}
