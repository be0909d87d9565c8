"""Atari games through ale-py's vector environment, which does the standard preprocessing in C++.

That is: up to 30 no-ops and a press of FIRE at the start, 4 frames a step with the last two pooled,
grey 84 x 84, and stacks of 4. Episodes are whole games with raw rewards. Training, evaluation and
`policy.make_env` all get their frames from here.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from a3c.experience.vector_env import Heartbeat, TimeStep

ATARI = "ale_py.env:AtariEnv"
FRAMES = 108_000  # half an hour of play
# What only the single game takes. With any of these, Gymnasium's wrappers do the preprocessing.
SINGLE_ARGUMENTS = ("mode", "difficulty", "sound_obs")
VECTOR_ARGUMENTS = (
    *("game", "repeat_action_probability", "full_action_space", "frameskip"),
    *("continuous", "continuous_action_threshold", "max_num_frames_per_episode"),
)


def preprocessed(spec: EnvSpec, given: Mapping[str, Any]) -> EnvSpec:
    """The spec of one of ale-py's games, with preprocessing added. Other specs pass unchanged.

    So does a game whose memory is asked for, or whose `obs_type` is among the `given` arguments.
    """
    if spec.entry_point != ATARI or "obs_type" in given or spec.kwargs.get("obs_type") == "ram":
        return spec
    kept = {k: v for k, v in spec.kwargs.items() if k in (*VECTOR_ARGUMENTS, *SINGLE_ARGUMENTS)}
    if kept.get("frameskip", 1) == 1:  # such an id leaves the skipping to the preprocessing
        kept["frameskip"] = 4
    values = kept | dict(given)
    skip = values["frameskip"]
    single = not isinstance(skip, int) or values.keys() & SINGLE_ARGUMENTS
    game: Any = wrapped_game if single else AtariGame
    steps = (values.get("max_num_frames_per_episode") or FRAMES) // int(np.min(skip))
    return dataclasses.replace(spec, entry_point=game, kwargs=kept, max_episode_steps=steps)


def wrapped_game(frameskip: int | tuple[int, int], **keywords: Any) -> gym.Env:
    """One game in any mode, or with a random number of frames in a step."""
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    inner, outer = (1, frameskip) if isinstance(frameskip, int) else (tuple(frameskip), 1)
    game = ale_py.AtariEnv(frameskip=inner, **keywords)
    frames = gym.wrappers.AtariPreprocessing(game, frame_skip=outer)
    return gym.wrappers.FrameStackObservation(frames, 4)


def _games(size: int, threads: int, /, **keywords: Any) -> Any:
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    return ale_py.AtariVectorEnv(
        num_envs=size, num_threads=threads, reward_clipping=False, **keywords
    )


class AtariGame(gym.Env):
    """One preprocessed Atari game as a Gymnasium environment."""

    stack_size = 4  # named as in Gymnasium's FrameStackObservation

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **keywords: Any) -> None:
        self.render_mode, self._games = render_mode, _games(1, 1, **keywords)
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


class AtariVectorEnv:
    """A VectorEnv that steps a batch of Atari games in one call."""

    def __init__(
        self, keywords: dict[str, Any], size: int, threads: int, seed: int, heartbeat: Heartbeat
    ) -> None:
        self._games, self._seed, self._heartbeat = (
            _games(size, threads, **keywords),
            seed,
            heartbeat,
        )

    def reset(self) -> TimeStep:
        return TimeStep.at_start(self._games.reset(seed=self._seed)[0])

    def step(self, actions: Sequence[Any] | np.ndarray, idle: np.ndarray | None = None) -> TimeStep:
        self._heartbeat()
        frames, rewards, terminated, truncated, _ = self._games.step(actions)
        return TimeStep(frames, rewards.astype(np.float64), terminated, truncated)

    def close(self) -> None:
        del self._games
