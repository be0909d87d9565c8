"""From a model's name to a working agent and its task."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from a3c.algorithms import build_algorithm
from a3c.blueprint import Blueprint
from a3c.errors import UsageError
from a3c.experience.task import Factory, Task, factory_name, open_task
from a3c.networks.agent import Agent
from a3c.runs.model_file import SavedModel, model_path, read_model
from a3c.settings.fields import build, flag, names
from a3c.settings.groups import TaskSettings

Environment = str | Factory


def split_env(env: Environment | None) -> tuple[str | None, Factory | None]:
    """The name that settings keep for an environment, and its function if it is one."""
    if env is None or isinstance(env, str):
        return env, None
    if not callable(env):
        raise UsageError(
            f"env should be an id or a function that builds an environment, "
            f"not a {type(env).__name__}"
        )
    return factory_name(env), env


def open_model(name: str | Path) -> SavedModel:
    return read_model(model_path(name))


def require_consent(references: Iterable[str], given: Mapping[str, Any]) -> None:
    """Code that only a file names is never imported, unless the user agrees."""
    if given.get("trust"):
        return
    named = [given.get(key) or () for key in ("env", "env2", "model", "wrappers")]
    own = {item for value in named for item in ([value] if isinstance(value, str) else value)}
    for reference in references:
        if reference not in own:
            raise UsageError(
                f"the saved model would import {reference!r:.200}; if that is code that you know, "
                f"add {flag('trust')} (in Python, trust=True)"
            )


def encoders_named(blueprint: Blueprint) -> list[str]:
    return [name for each in blueprint.family() for name in each.settings.plugins()["model"]]


def new_agent(blueprint: Blueprint, seed: int, limit: int, excess: Callable[[int], str]) -> Agent:
    """Build an agent, leaving the caller's random numbers alone.

    Stops with the message `excess(count)` as soon as its weights number more than `limit`, which
    is before their memory is touched.
    """
    count = 0

    def tally(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal count
        if (count := count + parameter.numel()) > limit:
            raise UsageError(excess(count))

    hook = nn.modules.module.register_module_parameter_registration_hook(tally)
    with hook, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build_algorithm(blueprint).agent()


def restore_agent(saved: SavedModel) -> Agent:
    # A user's encoder may build layers that it then drops, hence the room to spare.
    limit = 10 * sum(map(torch.numel, saved.weights.values())) + 10**7
    agent = new_agent(saved.blueprint, 0, limit, lambda _: "the model lacks most of its weights")
    load_weights(agent, saved.weights, "the model's weights do not fit its own description")
    return agent


def load_weights(agent: Agent, weights: Mapping[str, torch.Tensor], complaint: str) -> None:
    wanted = {name: tuple(tensor.shape) for name, tensor in agent.state_dict().items()}
    found = {name: tuple(tensor.shape) for name, tensor in weights.items()}
    for name in wanted | found:
        if wanted.get(name) != found.get(name):
            raise UsageError(
                f"{complaint}: {name} is {found.get(name, 'missing')}, "
                f"and should be {wanted.get(name, 'absent')}"
            )
    agent.load_state_dict(weights)


def task_for(blueprint: Blueprint, given: Mapping[str, Any]) -> Task:
    """The task that a model was trained on, with the user's changes, checked against the model."""
    given = {key: value for key, value in given.items() if value is not None}
    given["env"], factory = split_env(given.get("env", blueprint.settings.task.env))
    values = {name: getattr(blueprint.settings.task, name) for name in names(TaskSettings)}
    if given["env"] != values["env"]:  # one task's arguments mean nothing to another
        values |= {"env_kwargs": {}, "max_episode_length": None}
    task = open_task(build(TaskSettings, values | given), factory)
    if difference := blueprint.spaces.difference(task.spaces):
        raise UsageError(f"the model cannot play {task.name}: its {difference}")
    return task


def task_plugins(blueprint: Blueprint, given: Mapping[str, Any]) -> list[str]:
    """The code that building the saved task would import, less what the user replaced."""
    plugins = blueprint.settings.plugins()
    return [name for key in ("env", "wrappers") if given.get(key) is None for name in plugins[key]]
