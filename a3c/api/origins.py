"""What a run starts from: nothing, a saved model, or its own checkpoint."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from a3c import catalog
from a3c.api.models import open_model, task_plugins
from a3c.api.picking import picked
from a3c.api.resuming import read_run, resumed_settings
from a3c.experience.identity import same_task
from a3c.experience.registry import preset_id
from a3c.experience.task import Factory, Task, open_task
from a3c.paths import is_file
from a3c.runs.folder import RunFolder
from a3c.runs.logs import Row
from a3c.runs.model_file import SavedModel
from a3c.settings import Plugin, Settings
from a3c.settings.fields import build
from a3c.settings.groups import LearningSettings, RunSettings, TaskSettings
from a3c.settings.resolve import gather, resolve
from a3c.settings.resolved import plugins_of, references, require_consent


@dataclass(frozen=True)
class Origin:
    """A run's settings, and the saved model or checkpoint that it starts from, if any."""

    settings: Settings
    model: SavedModel | None = None  # its first weights
    resumed: bool = False
    best: Row = field(default_factory=dict)
    damaged_best: bool = False
    note: str = ""  # what --algo auto picked
    task: Task | None = None  # if it had to be opened for that

    @property
    def extended_at(self) -> float:
        """The part of the present budget that was spent when the run was given it."""
        if not self.model or not self.resumed:
            return 0.0
        record, before, after = (
            self.model.record,
            self.model.spec.settings.run,
            self.settings.run,
        )
        spent = [run.progress(record["steps"], record["seconds"]) for run in (before, after)]
        return record.get("extended_at", 0.0) if spent[0] == spent[1] else spent[1]

    @property
    def is_spent(self) -> bool:
        """Whether a resumed run has no budget left, or is solved and should stop there."""
        assert self.model
        run, record = self.settings.run, self.model.record
        return (
            record["steps"] >= (run.total_steps or math.inf)
            or record["seconds"] >= (run.max_time or math.inf)
            or (run.stop_when_solved and "final" in self.best)
        )

    def chosen(self, given: dict[str, Any]) -> tuple[str, ...]:
        """The settings that are named now, or were in the run's earlier commands."""
        earlier = self.model.record.get("chosen", ()) if self.model and self.resumed else ()
        return tuple(name for name in self.settings.values() if name in given or name in earlier)


def resumed_origin(given: dict[str, Any], folder: RunFolder, restarted: bool = False) -> Origin:
    """The origin of a run that goes on from the checkpoint in `folder`.

    `restarted` says that `given` is the command that began the run, and not a new budget.
    """
    last, best = read_run(folder, given)
    given = _auto_as(given, last.spec.settings.algo)
    saved = last.spec.settings.values()
    require_consent(
        references({k: v for k, v in saved.items() if k != "eval_env" or k not in given}), given
    )
    finished = "final" in (best or {}) and last.spec.settings.run.stop_when_solved
    settings = resumed_settings(given, last, finished and not restarted)
    if restarted and (limit := build(RunSettings, given).max_time):
        settings = settings.replace(max_time=limit)
    return Origin(settings, last, resumed=True, best=best or {}, damaged_best=best is None)


def fresh_origin(given: dict[str, Any], factory: Factory | None) -> Origin:
    """The origin of a new run, which with `--load` inherits that model's network and task."""
    load = build(RunSettings, given).load
    if not load and _is_auto(given) and given.get("env") and not given.get("basis"):
        task = open_task(build(TaskSettings, given), factory)
        settings, pick = picked(given, task)
        return Origin(settings, note=f"--algo auto picks {pick}", task=task)
    if not load:
        return Origin(resolve(_auto_as(given, catalog.DEFAULT_METHOD), None, preset_id))
    model = open_model(load, given | {"env": factory or given.get("env")})
    saved = model.spec.settings
    if _is_auto(given) and saved.own.get("her"):
        given = {"her": True} | given
    given = _auto_as(given, saved.algo)
    # The network comes with its weights. So does the task, unless another is named.
    inherited = dataclasses.asdict(saved.network)
    exploration = {name: inherited.pop(name) for name in ("min_std", "noise_correlation")}
    inherited |= {name: saved[name] for name in saved.listed("structural", "inherited")}
    if not saved.method.interchangeable:
        inherited["algo"] = saved.algo
    if same_task(saved.task.env, name := given.get("env", saved.task.env)):
        inherited |= dataclasses.asdict(saved.task) | {"backend": "auto", "env": name}
        require_consent(task_plugins(model.spec, given), given)
    # A new task's preset may need more exploration.
    tuned = resolve(given, inherited, preset_id).network
    inherited |= {name: max(value, getattr(tuned, name)) for name, value in exploration.items()}
    return Origin(resolve(given, inherited, preset_id), model)


def _is_auto(given: Mapping[str, Any]) -> bool:
    return "algo" in given and build(LearningSettings, {"algo": given["algo"]}).algo == catalog.AUTO


def _auto_as(given: dict[str, Any], algo: str) -> dict[str, Any]:
    """With `algo` in place of auto, where a saved model leaves nothing to pick."""
    return given | {"algo": algo} if _is_auto(given) else given


def plugins_in_play(options: Mapping[str, Any]) -> list[type[Plugin]]:
    """The plug-ins that these options pick, with those of any run or model that they start from."""
    given = gather(options)
    start = given.get("load")
    if resume := given.get("resume"):
        folder = RunFolder(Path(resume).expanduser())
        start = folder.last if is_file(folder.last) else resume
    saved = open_model(start, given).spec.settings.plugins() if start else []
    return [*saved, *plugins_of(given)]
