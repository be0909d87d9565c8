"""Trying a task with random actions, to find what would break training."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from a3c.api.agents import new_agent
from a3c.api.models import named_task, split_env
from a3c.blueprint import Blueprint
from a3c.errors import UsageError, one_line
from a3c.experience.actor import LARGEST
from a3c.experience.backends import choose_backend
from a3c.experience.episodes import ENDLESS
from a3c.experience.task import Task, action_mask
from a3c.isolation import isolated
from a3c.networks.agent import Agent
from a3c.runtime.machine import free_memory
from a3c.settings.resolve import gather, resolve
from a3c.spaces.structure import label, leaves, pick

STEPS, SECONDS = 5000, 10  # whichever comes first


@dataclass
class Findings:
    task: Task
    backend: str
    agent: Agent
    steps: int = 0
    seconds: float = 0.0  # inside the environment
    returns: list[float] = field(default_factory=list)
    problems: dict[str, int] = field(default_factory=dict)  # each with the step that first had it
    warnings: list[str] = field(default_factory=list)

    def problem(self, text: str) -> None:
        self.problems.setdefault(text, self.steps)


@isolated()
def check(options: Mapping[str, Any]) -> Findings:
    """`options` are those of training."""
    name, factory = split_env(options.get("env"))
    settings = resolve(gather({**options, "env": name}))
    if settings.choice.basis:
        raise UsageError("check tries a task and a plain network; leave out --basis")
    task = named_task(settings.values() | {"env": factory or settings.task.env})
    agent = new_agent(
        Blueprint(settings, task.spaces), 0, free_memory() // 8, lambda _: "lower --hidden-size"
    )
    findings = Findings(task, choose_backend(task, settings.task.backend), agent)
    with task.make() as env:
        try:
            _play(env, findings)
        except Exception as error:
            findings.problem(f"the environment raised {one_line(error)}")
    if not task.time_limit:
        ended = "" if findings.returns else f", and no episode ended in {findings.steps:,} steps"
        findings.warnings.append(
            f"there is no time limit{ended}. Evaluation stops an episode after {ENDLESS:,} steps, "
            "and training never does; set one with --max-episode-length"
        )
    if not findings.problems and not _follows_its_seed(task):
        findings.warnings.append("reset(seed=...) does not fix the first observation")
    return findings


def _play(env: gym.Env, findings: Findings) -> None:
    random, rewards, total = np.random.default_rng(0), set(), 0.0
    observation, info = env.reset(seed=0)
    _inspect(observation, findings)
    while findings.steps < STEPS and findings.seconds < SECONDS:
        action = _legal_action(env, info, random, findings)
        findings.steps += 1
        began = time.perf_counter()
        observation, paid, terminated, truncated, info = env.step(action)
        findings.seconds += time.perf_counter() - began
        _inspect(observation, findings)
        reward = np.nan if np.asarray(paid).ndim else float(paid)
        if not abs(reward) < LARGEST:
            findings.problem("a reward is NaN, infinite, huge or not a single number")
            reward = 0.0
        rewards.add(reward)
        total += reward
        if terminated or truncated:
            findings.returns.append(total)
            (observation, info), total = env.reset(), 0.0
            _inspect(observation, findings)
    if rewards == {0}:
        findings.warnings.append("random actions earned no reward, so learning may never start")


def _legal_action(
    env: gym.Env, info: dict[str, Any], random: np.random.Generator, findings: Findings
) -> Any:
    spaces = findings.task.spaces
    codec = spaces.actions
    scores = random.random(sum(codec.sizes))
    if spaces.masked:
        mask = action_mask(env, info)
        if mask is None:
            findings.problem("the action mask is given on some steps only")
        else:
            scores += codec.encode_masks([mask])[0]
    choices = np.split(scores, np.cumsum(codec.sizes, dtype=int))[:-1]
    arrays = {
        "discrete": np.array([[choice.argmax() for choice in choices]], np.int64),
        "continuous": random.uniform(-1, 1, (1, len(codec.bounded))),
    }
    return codec.decode(arrays)[0]


def _inspect(observation: Any, findings: Findings) -> None:
    spaces = findings.task.spaces
    spaces.observations.encode([observation])
    for path, leaf in leaves(spaces.observation_space, "observation"):
        values, name = np.asarray(pick(observation, path)), label("observation", path)
        if not (np.abs(values.astype(float)) < LARGEST).all():
            findings.problem(f"{name} has a NaN, infinite or huge value")
        elif isinstance(leaf, gym.spaces.Box):
            if values.dtype.kind == leaf.low.dtype.kind == "f":  # rounded as the bounds were
                values = values.astype(leaf.dtype)
            if (values < leaf.low).any() or (values > leaf.high).any():
                findings.problem(f"{name} is outside the bounds of its space")


def _follows_its_seed(task: Task) -> bool:
    with task.make() as first, task.make() as second:
        seen = task.spaces.observations.encode([env.reset(seed=1)[0] for env in (first, second)])
    return all(np.array_equal(*pair) for pair in seen.values())
