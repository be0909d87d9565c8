"""Trying a task with random actions, to find what would break training."""

import contextlib
import dataclasses
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from a3c import catalog
from a3c.api.jobs import trial_job
from a3c.api.models import Environment, split_env
from a3c.api.picking import SLOW_SECONDS
from a3c.errors import UsageError, one_line
from a3c.experience.actor import LARGEST
from a3c.experience.backends import CONCURRENT
from a3c.experience.boundary import Instance
from a3c.experience.episodes import ENDLESS
from a3c.experience.gymnasium_envs import RARE_STEPS, GymnasiumVectorEnv
from a3c.experience.task import Task
from a3c.experience.vector_env import TimeStep
from a3c.infos import PREFIX, Info, averaged, prefixed
from a3c.isolation import isolated, users_code
from a3c.networks.agent import Agent
from a3c.runtime.job import Job
from a3c.spaces.structure import label, leaves, pick

STEPS, SECONDS = 5000, 10  # whichever comes first


@dataclass
class Findings:
    """What `a3c.check` found: the task, the network that would be trained, and any trouble."""

    task: Task
    backend: str
    agent: Agent
    steps: int = 0
    seconds: float = 0.0  # inside the environment
    returns: list[float] = field(default_factory=list)  # of random play
    infos: list[Info] = field(default_factory=list)  # the numbers in those episodes' last `info`
    problems: dict[str, int] = field(default_factory=dict)  # each with the step that first had it
    warnings: list[str] = field(default_factory=list)

    @property
    def info(self) -> Info:
        """The mean of each number in the last `info`."""
        return averaged(self.infos)

    def problem(self, text: str) -> None:
        self.problems.setdefault(text, self.steps)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)


def check(env: Environment | None = None, **settings: Any) -> Findings:
    """Try a task with random actions, as the `check` command does. It takes `train`'s keywords.

    Raises UsageError for what would break training. `Findings.warnings` has what might.
    """
    findings = examine({"env": env, **settings})
    if findings.problems:
        raise UsageError("; ".join(findings.problems))
    return findings


@isolated(seed=0)
def examine(options: Mapping[str, Any]) -> Findings:
    """Plan a run with these options, and step its task, by the code that training uses."""
    name, factory = split_env(options.get("env"))
    job, agent = trial_job({**options, "env": name}, factory, Path("runs"))
    task = dataclasses.replace(job.tasks[0], fails_at_once=False)
    findings = Findings(task, job.placements[0].backend, agent)
    if job.note and job.placements[0].backend not in CONCURRENT:
        findings.warn(job.note[0].lower() + job.note[1:])
    try:
        with contextlib.closing(GymnasiumVectorEnv(task, 1, 0, lambda: None)) as envs:
            _play(envs, findings)
        if not findings.problems and not _follows_its_seed(task):
            findings.warn(
                "reset(seed=...) does not fix the first observation. Every test episode is a new "
                "environment's first, so let the seed pick among scenarios or data sets"
            )
    except Exception as error:
        findings.problem(one_line(error))
    metric = job.settings.run.best_by.removeprefix("-")
    if findings.infos and metric.startswith(PREFIX) and metric not in prefixed(findings.info):
        findings.warn(f"no episode gave {metric}, which --best-by needs, in its last info")
    if findings.steps and findings.seconds / findings.steps > SLOW_SECONDS:
        findings.warn(_advice_when_slow(job))
    if not task.time_limit:
        ended = "" if findings.returns else f", and no episode ended in {findings.steps:,} steps"
        findings.warn(
            f"there is no time limit{ended}. Evaluation stops an episode after {ENDLESS:,} steps, "
            "and training never does; set one with --max-episode-length"
        )
    return findings


def _advice_when_slow(job: Job) -> str:
    actions, task = job.spec.spaces.actions, job.tasks[0]
    replaying = [name for name in catalog.FRUGAL_METHODS if catalog.method(name).fits(actions)]
    advice = "the simulator is slow, and it " + ("waits" if task.speed.waits else "computes")
    if job.placements[0].backend not in CONCURRENT and task.speed.waits and not task.is_vector:
        advice += "; --backend processes steps its environments at the same time"
    elif not task.speed.waits:
        advice += "; more cores will help, and more environments will not"
    if replaying and job.settings.algo not in catalog.FRUGAL_METHODS:
        advice += f"; --algo {replaying[0]} learns more from each step"
    return advice


def _play(envs: GymnasiumVectorEnv, findings: Findings) -> None:
    random, codec = np.random.default_rng(0), findings.task.spaces.actions
    failures, total, paid, over = list[Exception](), 0.0, False, False
    _inspect(result := envs.reset(), findings)
    while findings.steps < STEPS and findings.seconds < SECONDS:
        scores = random.random(sum(codec.sizes))
        scores += codec.encode_masks(result.masks)[0] if result.masks else 0
        action = codec.best(scores, random.uniform(-1, 1, len(codec.bounded)))
        findings.steps += not over
        began = time.perf_counter()
        result = envs.step([action])
        findings.seconds += time.perf_counter() - began
        _inspect(result, findings)
        total, paid = total + result.rewards[0], paid or bool(result.rewards[0])
        if over := bool(result.terminated[0] or result.truncated[0]):
            failures += (result.failures or {}).values()
            findings.returns += [] if result.failures else [total]
            findings.infos += (result.infos or {}).values()
            total = 0.0
    if failures:
        steady = not findings.returns and 1 < len(failures) > findings.steps / RARE_STEPS
        text = f"{len(failures)} episodes were lost, as step raised {one_line(failures[0])}"
        (findings.problem if steady else findings.warn)(text)
    if not paid:
        findings.warn("random actions earned no reward, so learning may never start")


def _inspect(result: TimeStep, findings: Findings) -> None:
    spaces, observation = findings.task.spaces, result.observations[0]
    spaces.observations.encode([observation])
    if not abs(result.rewards[0]) < LARGEST:
        findings.problem("a reward is NaN, infinite or huge")
    for path, leaf in leaves(spaces.observation_space, "observation"):
        values = np.reshape(pick(observation, path), leaf.shape or ())
        name = label("observation", path)
        if not (np.abs(values.astype(float)) < LARGEST).all():
            findings.problem(f"{name} has a NaN, infinite or huge value")
        elif isinstance(leaf, gym.spaces.Box):
            if values.dtype.kind == leaf.low.dtype.kind == "f":  # rounded as the bounds were
                values = values.astype(leaf.dtype)
            if (values < leaf.low).any() or (values > leaf.high).any():
                findings.warn(f"{name} is outside the bounds of its space")


def _follows_its_seed(task: Task) -> bool:
    """Whether a seed fixes the first observation, in a used environment as in a new one."""
    observations = []
    for number in range(2 * (not task.is_stock)):
        with isolated(number), users_code(), contextlib.closing(Instance(task.make)) as instance:
            for _ in range(2):
                instance.reset(seed=1)
                arrays = task.spaces.observations.encode([instance.observation])
                observations.append(np.concatenate([values.ravel() for values in arrays.values()]))
    return all(np.allclose(each, observations[0], rtol=1e-6, atol=0) for each in observations)
