"""Scoring a peer's policy as `eval` scores ours."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

# From a batch of observations and the recurrent state (None at first) to actions and the next one.
type Act = Callable[[np.ndarray, Any], tuple[np.ndarray, Any]]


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

    It is given up on once it would fall short even if all the rest matched its best so far.
    """
    scores = np.zeros(0)
    for end in (4, 10, 20, 40, 60, 100):
        scores = np.append(scores, returns(act, name, range(len(scores), end)))
        if scores.sum() + (100 - end) * scores.max() < 100 * target:
            break
    return {"solved": bool(scores.mean() >= target), "mean_return": float(scores.mean())}
