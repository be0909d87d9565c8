"""Atari games through ale-py's vector environment, which does the standard preprocessing in C++.

That is: up to 30 no-ops, 4 frames a step with the last two pooled, grey 84 x 84, and stacks of 4.
Episodes are whole games with raw rewards. Training, evaluation and `policy.make_env` all get their
frames from here.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from a3c.experience.batch import Outcome, Pulse

MAX_STEPS = 108_000 // 4  # half an hour of play


def preprocessed(spec: EnvSpec) -> EnvSpec:
    """For one of ale-py's screen games, the same game with preprocessing. Others pass unchanged."""
    if spec.entry_point != "ale_py.env:AtariEnv" or spec.kwargs.get("obs_type") == "ram":
        return spec
    kept = ("game", "repeat_action_probability", "full_action_space")
    keywords = {name: spec.kwargs[name] for name in kept if name in spec.kwargs}
    game: Any = AtariGame
    return dataclasses.replace(spec, entry_point=game, kwargs=keywords, max_episode_steps=MAX_STEPS)


def _games(size: int, **keywords: Any) -> Any:
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    return ale_py.AtariVectorEnv(num_envs=size, num_threads=1, reward_clipping=False, **keywords)


class AtariGame(gym.Env):
    """One game."""

    stack_size = 4  # named as in Gymnasium's FrameStackObservation

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **keywords: Any) -> None:
        self.render_mode, self._games = render_mode, _games(1, **keywords)
        self.observation_space = self._games.single_observation_space
        self.action_space = self._games.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._frames = self._games.reset(seed=seed)[0][0]
        return self._frames, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if action not in self.action_space:  # the emulator would hang
            raise ValueError(f"{action!r} is not in {self.action_space}")
        frames, rewards, terminated, truncated, _ = self._games.step(np.array([action]))
        self._frames = frames[0]
        return self._frames, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), {}

    def render(self) -> Any:
        """What the agent sees, enlarged. The vector environment gives no other picture."""
        return np.atleast_3d(self._frames[-1]).repeat(5, 0).repeat(4, 1) * np.ones(3, np.uint8)


class AtariBatch:
    """Many games in one call."""

    def __init__(self, keywords: dict[str, Any], size: int, seed: int, pulse: Pulse) -> None:
        self._games, self._seed, self._pulse = _games(size, **keywords), seed, pulse

    def reset(self) -> Outcome:
        return Outcome.at_start(self._games.reset(seed=self._seed)[0])

    def step(self, actions: Sequence[Any] | np.ndarray, idle: np.ndarray | None = None) -> Outcome:
        self._pulse()
        frames, rewards, terminated, truncated, _ = self._games.step(actions)
        return Outcome(frames, rewards.astype(np.float64), terminated, truncated)

    def close(self) -> None:
        del self._games
