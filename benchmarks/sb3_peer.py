"""Stable-Baselines3, in a process of its own. Prints one JSON object."""

import json
import time
import warnings
from typing import Any, Literal

STARTED_AT = time.monotonic()

import gymnasium as gym  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
import tyro  # noqa: E402
from stable_baselines3 import A2C, PPO  # noqa: E402
from stable_baselines3.common import env_util, vec_env  # noqa: E402
from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402


class Pool(vec_env.VecEnv):
    """EnvPool with the same-step resets that Stable-Baselines3 expects, and our reward shaping."""

    def __init__(self, name: str, size: int, seed: int) -> None:
        import envpool

        warnings.simplefilter("ignore")
        self.pool = envpool.make_gymnasium(name, num_envs=size, num_threads=2, seed=seed * 1000)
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
        return observations, np.maximum(rewards, -10) * 0.2, ended, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


class Snapshots(BaseCallback):
    """Copies the policy every few seconds. They are scored later, off the peer's clock."""

    def __init__(self, every_seconds: float, limit_seconds: float) -> None:
        super().__init__()
        self.every, self.limit = every_seconds, limit_seconds
        self.taken: list[tuple[float, int, Any, Any]] = []

    def _on_step(self) -> bool:
        seconds = time.monotonic() - STARTED_AT
        if seconds >= self.every * (len(self.taken) + 1):
            weights = {name: t.clone() for name, t in self.model.policy.state_dict().items()}
            normalizer = self.model.get_vec_normalize_env()
            statistics = normalizer and normalizer.obs_rms.copy()
            self.taken.append((seconds, self.num_timesteps, weights, statistics))
        return seconds < self.limit


def score(model: PPO, name: str, seeds: range) -> float:
    envs = [gym.make(name) for _ in seeds]
    playing = {env: env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=True)}
    total = 0.0
    while playing:
        observations = model.get_vec_normalize_env().normalize_obs(np.array([*playing.values()]))
        actions = model.predict(observations, deterministic=True)[0]
        for env, action in zip([*playing], actions, strict=True):
            playing[env], reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                del playing[env]
    return total / len(seeds)


def tuned_ppo(env: str, seed: int, steps: int) -> dict[str, Any]:
    """When the first snapshot was taken that averages the threshold over 100 episodes."""
    pool = vec_env.VecNormalize(Pool(env, 64, seed), norm_reward=False)
    model = PPO(
        "MlpPolicy",
        pool,
        learning_rate=lambda left: 1e-3 * left,
        n_steps=32,
        batch_size=512,
        n_epochs=3,
        gamma=0.98,
        gae_lambda=0.9,
        policy_kwargs={"net_arch": [128, 128], "log_std_init": -0.7},
        seed=seed,
    )
    snapshots = Snapshots(5, np.inf)
    model.learn(steps, snapshots)
    threshold, result = gym.spec(env).reward_threshold, {"solved": False}
    for seconds, taken_at, weights, pool.obs_rms in snapshots.taken:
        model.policy.load_state_dict(weights)
        mean = score(model, env, range(1000, 1005))
        if mean >= threshold:
            mean = score(model, env, range(100))
            result["solved"] = mean >= threshold
        result |= {"seconds": seconds, "steps": taken_at, "mean_return": mean}
        if result["solved"]:
            break
    return result


def stock_a2c(env: str, seconds: float) -> dict[str, Any]:
    """Steps a second with the library's own defaults, on as many environments as its zoo uses."""
    if env.startswith("ALE/") or "NoFrameskip" in env:
        import ale_py  # noqa: F401

        keywords = {"frameskip": 1, "repeat_action_probability": 0}
        envs = vec_env.VecFrameStack(env_util.make_atari_env(env, 16, env_kwargs=keywords), 4)
        model = A2C("CnnPolicy", envs)
    else:
        model = A2C("MlpPolicy", env_util.make_vec_env(env, 8 if "CartPole" in env else 16))
    model.learn(1)
    began = time.monotonic()
    model.learn(10**9, Snapshots(np.inf, began - STARTED_AT + seconds))
    return {"steps_per_second": model.num_timesteps / (time.monotonic() - began)}


def main(
    what: Literal["a2c", "ppo"],
    env: str,
    /,
    seed: int = 0,
    seconds: float = 10,
    steps: int = 2_000_000,
    threads: int = 1,
) -> None:
    torch.set_num_threads(threads)
    print(json.dumps(stock_a2c(env, seconds) if what == "a2c" else tuned_ppo(env, seed, steps)))


if __name__ == "__main__":
    tyro.cli(main)
