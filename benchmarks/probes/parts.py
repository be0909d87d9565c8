"""The ideas of curiosity, auxiliary tasks, planning and hierarchy."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch

import a3c
from a3c.algorithms.a3c import A3C
from a3c.experience.actor import Actor
from a3c.experience.backends import BACKENDS
from a3c.experience.collecting import collect
from a3c.experience.rollout import Rollout
from a3c.experience.task import open_task
from a3c.learning import build_algorithm
from a3c.parts.unreal.heads import FRAMES
from a3c.parts.unreal.reward_windows import RewardWindows
from a3c.parts.unreal.tasks import predict_rewards
from a3c.runs.model_file import read_model, write_model
from a3c.settings.groups import TaskSettings
from benchmarks.probes.probe import Options, Probe, mean_return, trained


def learner_of(options: Options) -> A3C:
    """After training, with the parts that a loaded policy would leave out."""
    with trained(options) as run:
        last = read_model(Path(run, "last.safetensors"))
    algorithm = build_algorithm(last.spec)
    agent = algorithm.build_agent().requires_grad_(False)
    agent.load_state_dict(last.weights)
    torch.manual_seed(0)
    return algorithm.attach(agent, None)


def played(learner: A3C, options: Options, steps: int, **keywords: int) -> Rollout:
    task = open_task(TaskSettings(options["env"], keywords))
    batch = BACKENDS["gymnasium"](task, 32, 0, lambda: None)
    with torch.inference_mode():
        return collect(Actor(batch, task.spaces, learner.agent, True), steps)


def opened(options: Options) -> float:
    """By the exploring policy: the best action alone would give only 0 or 1."""
    with trained(options) as run:
        return a3c.evaluate(run, 200, stochastic=True).mean_return


def opened_from_zero(options: Options) -> float:
    """From values of 0, since random ones make untried actions look best and so explore too."""
    with trained(options | {"total_steps": 1, "warm_up": 0, "lr": 1e-30}) as run:
        model = read_model(start := Path(run, "last.safetensors"))
        model.weights["network.trained.output.weight"].zero_()
        write_model(start, model)
        return opened(options | {"load": start})


def lure_of_noise(options: Options) -> float:
    """The bonus in the noisy room over that in the quiet one."""
    learner, errors = learner_of(options), []
    part = learner.agent.training_only[options["aux"]]
    for room in (0, 1):
        rollout = played(learner, options, 29, room=room)
        outputs = learner.unroll(rollout)
        errors.append(
            part(part.view(outputs.rows, outputs.inputs), rollout.flat_samples()).errors.mean()
        )
    return float(errors[1] / errors[0])


def change_made(options: Options) -> float:
    """Of each cell in the paddle's row, when its values are acted on, over that in random play."""
    agent, random = learner_of(options).agent, np.random.default_rng(0)
    head, env = agent.training_only["pixel_control"], gym.make(options["env"])

    def mean_change(cell: int, greedy: bool) -> float:
        total = 0.0
        for seed in range(2):
            frames, over = [env.reset(seed=seed)[0]], False
            while not over:
                observation = {"vector": torch.zeros(1, 1, 0)}
                observation["image0"] = torch.from_numpy(frames[-1])[None, None, ..., None]
                best = head(agent.unroll(observation, None).features)[0, :, cell].argmax()
                frame, _, over, _, _ = env.step(int(best) if greedy else random.integers(3))
                frames.append(frame)
            video = torch.from_numpy(np.array(frames))[:, None, ..., None]
            total += float(head.changes(video)[:, 0, cell].mean())
        return total

    row = range(56, 64)
    return sum(mean_change(c, True) for c in row) / sum(mean_change(c, False) for c in row)


def balanced_accuracy(options: Options) -> float:
    learner, windows = learner_of(options), RewardWindows(FRAMES, np.random.default_rng(0))
    rollout = played(learner, options, 70)
    for env in range(32):
        windows.add(rollout.select(np.array([env])))
    frames, signs = windows.draw(1000)
    hits = predict_rewards(learner.agent, frames).argmax(1) - 1 == signs
    return float(np.mean([hits[signs == sign].float().mean() for sign in (-1, 0, 1)]))


def advantage_correlation(options: Options) -> float:
    learner = learner_of(options)
    rollout = played(learner, options, 64)
    outputs = learner.unroll(rollout)
    learner.estimate_targets(rollout, outputs)
    pair = learner.predict_advantages(rollout, outputs), rollout.extras["advantages"]
    return float(np.corrcoef(*(values.numpy()[rollout.valid] for values in pair))[0, 1])


def cue_followed(options: Options) -> float:
    """The part of the steps that pay, with a specialist for each world as the sub-policies."""
    chooser, task = options.pop("chooser"), {"env": options["env"], "seed": options["seed"]}
    with ExitStack() as stack:
        specialist = task | {
            "total_steps": 2000,
            "lstm": False,
            "gamma": 0,
            "num_steps": 4,
            "lr": 1e-2,
        }
        bases = [
            stack.enter_context(trained(specialist | {"env_kwargs": {"world": w}})) for w in (0, 1)
        ]
        run = stack.enter_context(trained(options | {"basis": bases}))
        return a3c.evaluate(run, 100, chooser=chooser).mean_return / 20


def apart(high: float, low: float) -> Callable[[float, float], bool]:
    return lambda full, less: full >= high and less <= low


def planned(full: float, less: float) -> bool:
    return full >= 0.75 and full >= less + 0.25


CURIOUS = {"env": "a3c/Lock-v0", "env_kwargs": {"length": 12}, "total_steps": 40_000}
CURIOUS |= {"envs_per_worker": 32, "num_steps": 8, "lr": 3e-3}
CATCH = {"env": "a3c/Catch-v0", "aux": "unreal", "lstm": False, "total_steps": 12_000}
CATCH |= {"num_steps": 2, "envs_per_worker": 32, "hidden_size": 64, "lr": 2e-3, "preset": False}
CATCH |= {"pixel_control": 0, "reward_prediction": 0, "value_replay": 0}  # one task at a time
MAZE = {"env": "a3c/Maze-v0", "env_kwargs": {"size": 6}, "model": "vin"}
PROBES = {
    "rnd": Probe(
        opened,
        CURIOUS | {"total_steps": 60_000, "lr": 6e-3},
        {},
        apart(0.8, 0.2),
        idea={"aux": "rnd"},
    ),
    "icm": Probe(
        opened, CURIOUS | {"total_steps": 70_000}, {}, apart(0.8, 0.2), idea={"aux": "icm"}
    ),
    "icm-noise": Probe(
        lure_of_noise,
        {"env": "a3c/NoisyRoom-v0", "aux": "icm", "lstm": False, "total_steps": 20_000}
        | {"envs_per_worker": 32, "num_steps": 4, "lr": 3e-3},
        {"aux": "rnd"},
        lambda full, less: full <= 3 and less >= 5,
    ),
    "pixel-control": Probe(
        change_made,
        # The entropy keeps the policy trying every action, whose values are to be learned.
        CATCH | {"pixel_control": 0.05, "hidden_size": 256, "lr": 1e-3, "entropy": 0.5},
        {"pixel_control": 0},
        lambda full, less: full >= 1.5 > less,
    ),
    "reward-prediction": Probe(
        balanced_accuracy,
        CATCH | {"reward_prediction": 1, "envs_per_worker": 16, "total_steps": 9000, "lr": 3e-3},
        {"reward_prediction": 0},
        apart(0.75, 0.6),
    ),
    "daac": Probe(
        advantage_correlation,
        {"env": "a3c/Mirror-v0", "algo": "daac", "lstm": False, "total_steps": 10_000}
        | {"num_steps": 16, "value_epochs": 2, "minibatches": 2}
        | {"tau": 0.5, "entropy": 1.0},  # so that there are still wrong actions to tell apart
        {"advantage": 0},
        lambda full, less: full >= 0.5 > less,
    ),
    "vin-imitation": Probe(
        mean_return, MAZE | {"algo": "imitation", "total_steps": 10_000}, {"vin_steps": 1}, planned
    ),
    "vin-q": Probe(
        mean_return,
        MAZE
        | {"algo": "nstep-q", "total_steps": 20_000, "exploration_steps": 6000}
        | {"lr": 4e-3, "hidden_size": 32},
        {"vin_steps": 1},
        planned,
    ),
    "hdqn-fixed": Probe(
        cue_followed,
        {"env": "a3c/Mirror-v0", "algo": "hdqn", "hold": 5, "total_steps": 4000, "gamma": 0.8}
        | {"lr": 5e-3, "chooser": "learned"},
        {"chooser": "random"},
        apart(0.95, 0.6),
    ),
    "hdqn": Probe(
        opened_from_zero,
        {"env": "a3c/Lock-v0", "env_kwargs": {"length": 9}, "algo": "hdqn", "total_steps": 9000}
        | {"envs_per_worker": 16, "num_steps": 4},
        {"bonus": 0},
        apart(0.7, 0.2),
    ),
}
