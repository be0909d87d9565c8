"""Stable-Baselines3 and its contrib package."""

import json
import time
import tomllib
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
import tyro
from stable_baselines3 import A2C, DDPG, DQN, PPO
from stable_baselines3.common import env_util, vec_env
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.noise import NormalActionNoise

from benchmarks.peers import STARTED_AT
from benchmarks.peers.scoring import verdict

LOOK_EVERY = 0.08  # of the training time so far


class Pool(vec_env.VecEnv):
    """EnvPool, with the same-step resets that Stable-Baselines3 expects."""

    def __init__(self, name: str, size: int, seed: int) -> None:
        import envpool

        warnings.simplefilter("ignore")
        threads = 2 if size > 8 else 1  # a second thread slows small batches down
        self.pool = envpool.make_gymnasium(name, num_envs=size, num_threads=threads, seed=seed)
        env = gym.make(name)
        super().__init__(size, env.observation_space, env.action_space)

    def reset(self) -> np.ndarray:
        return self.pool.reset()[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, _ = self.pool.step(self.actions)
        infos: list[dict[str, Any]] = [{} for _ in rewards]
        for i in np.flatnonzero(ended := terminated | truncated):
            infos[i]["terminal_observation"] = observations[i].copy()
            infos[i]["TimeLimit.truncated"] = truncated[i] and not terminated[i]
            observations[i] = self.pool.reset(np.array([i]))[0][0]
        return observations, rewards, ended, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


class Shaped(vec_env.VecEnvWrapper):
    """The walker's rewards, floored and scaled as in our preset."""

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations, rewards, ended, infos = self.venv.step_wait()
        return observations, np.maximum(rewards, -10) * 0.2, ended, infos


class Referee(BaseCallback):
    """Scores the policy between updates, with the peer's clock stopped, and ends the race."""

    def __init__(self, env: str, target: float, limit: float) -> None:
        super().__init__()
        self.name, self.target, self.limit = env, target, limit
        self.stopped_seconds = self.due = 0.0
        self.result: dict[str, Any] = {"solved": False, "curve": []}

    def seconds(self) -> float:
        return time.monotonic() - STARTED_AT - self.stopped_seconds

    def act(self, observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        if normalizer := self.model.get_vec_normalize_env():
            observations = normalizer.normalize_obs(observations)
        return self.model.predict(observations, state, deterministic=True)

    def look(self) -> None:
        began, seconds, result = time.monotonic(), self.seconds(), self.result
        result |= verdict(self.act, self.name, self.target)
        result |= {"seconds": seconds, "steps": self.num_timesteps}
        result["curve"].append((seconds, result["mean_return"]))
        self.due = seconds + LOOK_EVERY * (seconds - result["start_up_seconds"])
        self.stopped_seconds += time.monotonic() - began

    def _on_training_start(self) -> None:
        self.result["start_up_seconds"] = self.seconds()
        self.due = self.seconds() + min(self.limit / 50, 2)

    def _on_rollout_start(self) -> None:
        if self.seconds() >= self.due:
            self.look()

    def _on_training_end(self) -> None:
        if not self.result["solved"]:
            self.look()

    def _on_step(self) -> bool:
        return not self.result["solved"] and self.seconds() < self.limit


def race(env: str, seed: int, target: float, limit: float, algo: str = "ppo") -> None:
    """On EnvPool, or for "lstm" RecurrentPPO on Gymnasium, until it reaches `target`."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    settings = tables.get(algo, tables)[env]
    size, steps, network = settings.pop("envs"), settings.pop("steps"), "MlpPolicy"
    keywords = settings.setdefault("policy_kwargs", {})
    if "activation_fn" in keywords:
        keywords["activation_fn"] = getattr(torch.nn, keywords["activation_fn"])
    if std := settings.pop("noise_std", None):
        settings["action_noise"] = NormalActionNoise(np.zeros(1), np.full(1, std))
    for name in settings.pop("decay", ()):
        settings[name] = partial(float.__mul__, settings[name])
    if algo == "lstm":
        from sb3_contrib import RecurrentPPO

        method, network = RecurrentPPO, "MlpLstmPolicy"
        keywords |= {"lstm_hidden_size": 64, "net_arch": [64]}
        envs = vec_env.DummyVecEnv([partial(gym.make, env)] * size)
    else:
        method, envs = {"ppo": PPO, "dqn": DQN, "ddpg": DDPG}[algo], Pool(env, size, seed * 1000)
    if shaped := settings.pop("shaped", False):
        envs = Shaped(envs)
    if settings.pop("normalize", False):
        envs = vec_env.VecNormalize(envs, norm_reward=not shaped, gamma=settings.get("gamma", 0.99))
    torch.set_num_threads(1)
    referee = Referee(env, target, limit)
    method(network, envs, seed=seed, **settings).learn(steps, referee)
    print(json.dumps(referee.result))


def speed(env: str, seconds: float, threads: int) -> None:
    """A2C's steps a second with the library's defaults, on as many environments as its zoo uses."""
    torch.set_num_threads(threads)
    if env.startswith("ALE/") or "NoFrameskip" in env:
        import ale_py  # noqa: F401

        keywords = {"frameskip": 1, "repeat_action_probability": 0}
        envs = vec_env.VecFrameStack(env_util.make_atari_env(env, 16, env_kwargs=keywords), 4)
        model = A2C("CnnPolicy", envs)
    else:
        model = A2C("MlpPolicy", env_util.make_vec_env(env, 8 if "CartPole" in env else 16))
    model.learn(1)
    began = time.monotonic()
    model.learn(10**9, ConvertCallback(lambda *_: time.monotonic() < began + seconds))
    print(json.dumps({"steps_per_second": model.num_timesteps / (time.monotonic() - began)}))


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"race": race, "speed": speed})
