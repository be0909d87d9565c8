"""Scoring a peer's policy as `eval` scores ours."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

# From a batch of observations and the recurrent state (None at first) to actions and the next one.
Act = Callable[[np.ndarray, Any], tuple[np.ndarray, Any]]


def mean_return(act: Act, name: str, seeds: range) -> float:
    envs = [gym.make(name) for _ in seeds]
    observations = np.array([env.reset(seed=s)[0] for env, s in zip(envs, seeds, strict=True)])
    playing, state, total = set(range(len(envs))), None, 0.0
    while playing:
        actions, state = act(observations, state)
        for i in [*playing]:
            observations[i], reward, terminated, truncated, _ = envs[i].step(actions[i])
            total += float(reward)
            if terminated or truncated:
                playing.remove(i)
    return total / len(envs)


def verdict(act: Act, name: str, target: float) -> dict[str, Any]:
    """Whether a snapshot averages `target` over 100 episodes.

    Where those are dear, short trials screen out poor snapshots first. Pendulum must do without:
    its return depends so much on the start that they would screen out good ones too.
    """
    trials = [(range(1000, 1002), 0.5), (range(1002, 1012), 0.1)] * (name != "Pendulum-v1")
    for seeds, slack in (*trials, (range(100), 0)):
        mean = mean_return(act, name, seeds)
        if mean < target - slack * abs(target):
            break
    return {"solved": mean >= target, "mean_return": mean}
