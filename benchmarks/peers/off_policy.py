"""SAC, TQC and DQN of SBX or Stable-Baselines3, for a time or until 90% of episodes succeed."""

import json
import pkgutil
import time
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import tyro
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common import vec_env
from stable_baselines3.common.callbacks import BaseCallback

from a3c.experience.envpool_envs import MATCHING
from benchmarks.peers import STARTED_AT
from benchmarks.peers.sb3 import Pool

METHODS = {
    "sbx-sac": "sbx:SAC",
    "sbx-tqc": "sbx:TQC",
    "sb3-sac": "stable_baselines3:SAC",
    "sb3-tqc": "sb3_contrib:TQC",
    "sb3-dqn": "stable_baselines3:DQN",
}
SUCCESS, LOOK_EVERY = 0.9, 0.15  # the second is a part of the time so far


def make(name: str) -> gym.Env:
    return pkgutil.resolve_name(name)() if name.startswith("benchmarks.") else gym.make(name)


def scores(model: Any, name: str, episodes: int, most_failures: float) -> dict[str, Any]:
    """The mean return and success of greedy play, which ends after too many failures."""
    env, normalizer, returns, wins = make(name), model.get_vec_normalize_env(), [], 0
    while len(returns) < episodes and len(returns) - wins <= most_failures:
        (observation, _), total, over = env.reset(seed=len(returns)), 0.0, False
        while not over:
            seen = normalizer.normalize_obs(observation) if normalizer else observation
            action = model.predict(seen, deterministic=True)[0]
            observation, reward, terminated, truncated, info = env.step(action)
            total, over = total + float(reward), terminated or truncated
        returns.append(total)
        wins += bool(info.get("is_success"))
    return {"mean_return": np.mean(returns), "success": wins / len(returns)}


class Referee(BaseCallback):
    """Ends the run on time, or on success if there are goals. Scoring stops the peer's clock."""

    def __init__(self, env: str, limit: float, has_goals: bool) -> None:
        super().__init__()
        self.name, self.limit, self.has_goals = env, limit, has_goals
        self.due, self.began = 5.0 if has_goals else limit, STARTED_AT

    def _on_step(self) -> bool:
        if (seconds := time.monotonic() - self.began) < self.due:
            return True
        last = seconds >= self.limit
        found = scores(self.model, self.name, 20, 20 if last else 3)
        if found["success"] >= SUCCESS:
            found = scores(self.model, self.name, 100, 10)
        self.result = found | {"seconds": seconds, "steps": self.num_timesteps}
        self.began, self.due = (
            time.monotonic() - seconds,
            min(seconds * (1 + LOOK_EVERY), self.limit),
        )
        return not last and found["success"] < SUCCESS


def main(peer: str, env: str, seed: int, seconds: float) -> None:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())[peer.partition("-")[2]]
    settings, policy = tables.get(env) or tables["default"], "MlpPolicy"
    envs = Pool(env, 1, seed) if env in MATCHING else vec_env.DummyVecEnv([partial(make, env)])
    if settings.pop("normalize", False):
        envs = vec_env.VecNormalize(envs, gamma=settings["gamma"])
    if goals := settings.pop("goals", None):
        policy, settings["replay_buffer_class"] = "MultiInputPolicy", HerReplayBuffer
        settings["replay_buffer_kwargs"] = {"goal_selection_strategy": goals}
    referee = Referee(env, seconds, bool(goals))
    model = pkgutil.resolve_name(METHODS[peer])(policy, envs, seed=seed, **settings)
    model.learn(10**7, referee)
    print(json.dumps(referee.result))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
