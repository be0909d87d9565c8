"""Sample Factory's APPO with an LSTM, on the walker.

It needs Gymnasium 0.29, and so a virtual environment of its own:

    python -m venv .venv-appo && .venv-appo/bin/pip install sample-factory==2.1.1 Box2D pygame-ce
"""

import argparse
import json
import math
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sample_factory.algo.runners.runner import AlgoObserver
from sample_factory.cfg.arguments import parse_full_cfg, parse_sf_args
from sample_factory.envs.env_utils import register_env
from sample_factory.model.actor_critic import create_actor_critic
from sample_factory.train import make_runner

from benchmarks.peers import STARTED_AT
from benchmarks.peers.scoring import verdict

# Those of the tuned Stable-Baselines3 peer, where the two libraries have the same setting.
SETTINGS = {
    "device": "cpu",
    "num_workers": 2,
    "num_envs_per_worker": 32,
    "rollout": 32,
    "recurrence": 32,
    "batch_size": 512,
    "num_batches_per_epoch": 2,
    "num_epochs": 3,
    "rnn_type": "lstm",
    "rnn_size": 64,
    "encoder_mlp_layers": 64,
    "nonlinearity": "tanh",
    "adaptive_stddev": False,
    "initial_stddev": math.exp(-0.7),
    "exploration_loss_coeff": 0.0,
    "learning_rate": 1e-3,
    "train_for_env_steps": 1_200_000,
    "ppo_clip_ratio": 0.2,
    "gamma": 0.98,
    "gae_lambda": 0.9,
    "max_grad_norm": 0.5,
    "reward_scale": 0.2,
    "value_bootstrap": True,
    "decorrelate_envs_on_one_worker": False,
    "decorrelate_experience_max_seconds": 0,
    "save_every_sec": 8,
    "keep_checkpoints": 1000,
}


def shaped(name: str, *unused: Any, **unused_too: Any) -> gym.Env:
    return gym.wrappers.TransformReward(gym.make(name), lambda reward: max(reward, -10.0))


class Stopwatch(AlgoObserver):
    """This version never winds the clock that its train_for_seconds is compared with."""

    def on_training_step(self, runner: Any, iteration: int) -> None:
        runner.total_train_seconds = time.monotonic() - STARTED_AT


def race(env: str, seed: int, target: float, limit: float) -> dict[str, Any]:
    """Trains, and then scores the checkpoints in turn until one reaches `target`."""
    register_env(env, shaped)
    with tempfile.TemporaryDirectory() as folder:
        own = {"env": env, "seed": seed, "train_dir": folder, "train_for_seconds": int(limit)}
        line = [f"--{name}={value}" for name, value in (SETTINGS | own).items()]
        config = parse_full_cfg(parse_sf_args(line)[0], line)
        config.lr_schedule = "linear_decay"  # its learner has this, but its flags do not
        began = time.time() - (time.monotonic() - STARTED_AT)
        config, runner = make_runner(config)
        runner.register_observer(Stopwatch())
        runner.init()
        runner.run()

        task = gym.make(env)
        spaces = gym.spaces.Dict(obs=task.observation_space), task.action_space
        model = create_actor_critic(config, *spaces).eval()

        @torch.no_grad()
        def act(observations: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
            blank = torch.zeros(len(observations), 2 * config.rnn_size)
            inputs = model.normalize_obs({"obs": torch.tensor(observations)})
            state = model(inputs, blank if state is None else state)["new_rnn_states"]
            return model.action_distribution().means.clamp(-1, 1).numpy(), state

        result: dict[str, Any] = {"curve": []}
        for path in sorted(Path(folder).rglob("checkpoint_*.pth")):
            saved = torch.load(path, weights_only=False)  # written a moment ago, by this run
            model.load_state_dict(saved["model"])
            result |= verdict(act, env, target)
            result |= {"seconds": path.stat().st_mtime - began, "steps": saved["env_steps"]}
            result["curve"].append((result["seconds"], result["mean_return"]))
            if result["solved"]:
                break
        return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for flag, kind in {"--env": str, "--seed": int, "--target": float, "--limit": float}.items():
        parser.add_argument(flag, type=kind, required=True)
    print(json.dumps(race(**vars(parser.parse_args()))))
