"""Scoring a saved model."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from a3c.api.models import (
    Environment,
    encoders_named,
    open_model,
    require_consent,
    restore_agent,
    split_env,
    task_for,
    task_plugins,
)
from a3c.errors import UsageError, did_you_mean
from a3c.experience.backends import choose_backend
from a3c.experience.episodes import Scores, play
from a3c.settings.evaluation import EvalSettings
from a3c.settings.fields import build, names


@dataclass(frozen=True, kw_only=True)
class Evaluation(Scores):
    env: str
    backend: str
    seed: int

    def to_json(self) -> dict[str, Any]:
        figures = ("mean_return", "std_return", "standard_error", "episodes")
        return {name: getattr(self, name) for name in (*figures, *names(Evaluation))}


def evaluate(
    model: str | Path,
    episodes: int | None = None,
    *,
    env: Environment | None = None,
    **options: Any,
) -> Evaluation:
    """Play a model file, or a run folder's best model. The keywords are the flags of `eval`."""
    for name in options.keys() - set(names(EvalSettings)):
        raise UsageError(f"unknown setting {name!r}{did_you_mean(name, names(EvalSettings))}")
    options |= {"episodes": episodes, "env": split_env(env)[0]}
    given = {name: value for name, value in options.items() if value is not None}
    settings = build(EvalSettings, given)
    saved = open_model(model)
    blueprint = saved.blueprint
    require_consent(encoders_named(blueprint) + task_plugins(blueprint, given), given)
    task = task_for(blueprint, given | {"env": env})
    backend = choose_backend(task, settings.backend)
    with _repeatable(settings.seed):
        scores = play(
            restore_agent(saved),
            task,
            settings.episodes,
            settings.seed,
            backend=backend,
            explore=settings.stochastic,
        )
    return Evaluation(
        scores.returns, scores.lengths, env=task.name, backend=backend, seed=settings.seed
    )


@contextlib.contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """One thread, as in the test process: more would change the rounding, and so the episodes."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
