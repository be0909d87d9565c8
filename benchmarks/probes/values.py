"""The ideas of the value-based methods."""

import json
import math
from functools import partial
from pathlib import Path

import numpy as np
import torch

import a3c
from benchmarks.probes.probe import Options, Probe, mean_return, trained

EXACT = {"normalize_rewards": False, "lr_schedule": "constant", "final_epsilon": 1}


def action_values(model: str | Path) -> np.ndarray:  # [places, actions]
    agent = a3c.load(model).agent
    with torch.no_grad():
        return agent.network.scores({"vector": torch.eye(agent.inputs.size)}, None, False)[
            0
        ].numpy()


def reach(options: Options) -> float:
    """The places that half of the final reward has travelled back over, in four target periods."""
    steps = 4 * options["target_every"] * options["num_steps"] * options["envs_per_worker"]
    with trained(options | {"total_steps": steps * 30 // 31}) as run:
        return float((action_values(run)[:-1] > 0.5).sum())


def first_value(options: Options) -> float:
    with trained(options) as run:
        return float(action_values(run)[0].mean())


def value_error(options: Options) -> float:
    """The mean error in the values of the right actions."""
    truth = options["gamma"] ** np.arange(9, -1, -1)
    with trained(options) as run:
        values = action_values(Path(run, "last.safetensors"))[range(10), [0, 1] * 5]
    return float(np.abs(values - truth).mean())


def gambles(options: Options) -> float:
    with trained(options) as run:
        return float(np.mean(np.array(a3c.evaluate(run, 200).returns) != 1))


def strangeness_found(options: Options) -> float:
    """The median uncertainty on inputs of 1.5 to 3, over that on those seen, below 1."""
    with trained(options) as run:
        policy, random = a3c.load(run), np.random.default_rng(0)

    def doubt(low: float, high: float) -> float:
        policy.act(random.uniform(low, high, 2) * random.choice([-1, 1], 2))
        return policy.report.get("epistemic", policy.report["aleatoric"])

    seen, strange = ([doubt(*ends) for _ in range(50)] for ends in ((0, 1), (1.5, 3)))
    return float(np.median(strange) / np.median(seen))


def entropy_gap(options: Options) -> float:
    """How far the policy's entropy is from its target, as the last line of the log has it."""
    with trained(options) as run:
        rows = map(json.loads, Path(run, "metrics.jsonl").read_text().splitlines())
        entropy = [row["entropy"] for row in rows if "entropy" in row][-1]
    return abs(entropy - math.log(options["target_std"] * math.sqrt(2 * math.pi * math.e)))


def successes(options: Options) -> float:
    with trained(options) as run:
        return a3c.evaluate(run, 100).info["is_success"]


SMALL = {"hidden_size": 32, "whiten": False}
RECALL = {"env": "a3c/Recall-v0", "env_kwargs": {"delay": 4}, "algo": "dqn", "total_steps": 3000}
RECALL |= {"stack_frames": 6, "lr": 3e-3, "target_every": 10, **SMALL}
GAMBLE = {"env": "a3c/Gamble-v0", "total_steps": 3000, "final_epsilon": 1, "lr": 2e-2}
GAMBLE |= {"warm_up": 200, "hidden_size": 32}
PROBES = {
    "n-step": Probe(
        reach,
        {"env": "a3c/Chain-v0", "algo": "nstep-q", "gamma": 1, "target_every": 124, **EXACT}
        | {"num_steps": 5, "envs_per_worker": 1, "epsilon_spread": 1, "lr": 3e-3, "whiten": False},
        {"num_steps": 1},
        lambda full, less: full >= 2 * less > 0,
    ),
    "double": Probe(
        first_value,
        {"env": "a3c/NoisyActions-v0", "algo": "dqn", "total_steps": 42_000, **EXACT, **SMALL}
        | {"n_step": 1, "batch_size": 16, "replay_ratio": 1, "lr": 2e-2, "average_span": 0.5}
        | {"target_every": 100, "envs_per_worker": 64}
        | {"warm_up": 30_000},  # both networks would agree on the luck of a small replay
        {"double": False},
        lambda full, less: abs(full) < 0.75 * less,
    ),
    "history": Probe(
        mean_return, RECALL, {"stack_frames": 1}, lambda full, less: full >= 0.95 and less <= 0.7
    ),
    "history-too-short": Probe(
        mean_return,
        RECALL,
        {"env_kwargs": {"delay": 8}},
        lambda full, less: full >= 0.95 and less <= 0.7,
    ),
    "repetition": Probe(
        mean_return,
        {"env": "a3c/Corridor-v0", "algo": "dqn", "total_steps": 4000, "action_repeat": 5, **SMALL}
        | {"lr": 3e-3, "target_every": 10, "gamma": 0.9},
        {"action_repeat": 1},
        lambda full, less: full >= 0.9 and less <= 0.1,
    ),
    "prioritized": Probe(
        value_error,
        {"env": "a3c/BlindCliffwalk-v0", "algo": "dqn", "gamma": 0.9, **EXACT, **SMALL}
        | {"warm_up": 12_000, "total_steps": 12_450, "envs_per_worker": 32, "num_steps": 2}
        | {"n_step": 1, "batch_size": 64, "replay_ratio": 48, "target_every": 10, "lr": 3e-3},
        {"prioritized": False},
        lambda full, less: full <= 0.6 * less,
        idea={"prioritized": True, "final_beta": 0.4},
    ),
    "bootstrapped": Probe(
        mean_return,
        {"env": "a3c/DeepSea-v0", "env_kwargs": {"size": 12}, "total_steps": 20_000}
        | {"envs_per_worker": 16, "num_steps": 4},
        {"algo": "dqn"},
        lambda full, less: full >= 0.9 > less,
        idea={"algo": "bootstrapped-dqn"},
    ),
    "cvar": Probe(
        gambles,
        GAMBLE | {"algo": "iqn", "cvar": 0.25},
        {"cvar": 1},
        lambda full, less: full <= 0.05 and less >= 0.95,
    ),
    "epistemic": Probe(
        strangeness_found,
        GAMBLE | {"algo": "eqn"},
        {"algo": "iqn"},
        lambda full, less: full >= 2 * max(less, 1),
    ),
    "ddpg": Probe(
        partial(mean_return, episodes=32),
        {"env": "Pendulum-v1", "algo": "ddpg", "total_steps": 5000, "replay_ratio": 16}
        | {"lr": 4e-3, "target_rate": 0.1},
        {"lr": 1e-30, "critic_lr": 1.2e-2},
        lambda full, less: full >= -400 and less < -900,
    ),
    "sac": Probe(
        entropy_gap,
        {"env": "Pendulum-v1", "algo": "sac", "total_steps": 5000, "warm_up": 500, **SMALL}
        | {"batch_size": 32, "lr": 3e-3, "target_std": 0.3, "temperature": 1e-3},
        {"temperature": 1e-30},
        lambda full, less: full <= 0.5 < 1 <= less,
    ),
    "hindsight": Probe(
        successes,
        {"env": "a3c/BitFlip-v0", "env_kwargs": {"bits": 10}, "algo": "dqn", "total_steps": 16_000}
        | {"exploration_steps": 3000, "hidden_size": 128, "dueling": True, "gamma": 0.95},
        {},
        lambda full, less: full >= 0.7 and less <= 0.3,
        idea={"her": True},
    ),
}
