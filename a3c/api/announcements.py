"""The messages that a run prints at its start and its end."""

import textwrap

from a3c import catalog
from a3c.api.origins import Origin
from a3c.api.picking import picked
from a3c.errors import UsageError
from a3c.experience.registry import preset_id
from a3c.literals import score_text
from a3c.networks.agent import Agent
from a3c.presets import preset_files
from a3c.runs.summary import Summary
from a3c.runtime.job import Job
from a3c.settings.groups import TaskSettings


def opening(job: Job, agent: Agent, origin: Origin, with_preset: bool) -> str:
    settings, lines = job.settings, []
    for task in job.tasks:
        placements = [placement for placement in job.placements if placement.task is task]
        devices = ", ".join(dict.fromkeys(placement.device for placement in placements))
        lines.append(
            f"{task.name} on {placements[0].backend}: {len(placements)} x "
            f"{settings.machine.envs_per_worker} environments ({devices})"
        )
    if (tested := job.test_task.settings) != job.tasks[0].settings:
        arguments = "".join(f" {name}={value!r:.80}" for name, value in tested.env_kwargs.items())
        lines.append(f"Testing on {tested.env}{arguments}")
    if job.node.count > 1:
        lines.append(
            f"With {job.node.other_workers} more workers on {job.node.count - 1} other nodes"
        )
    weights = sum(p.numel() for p in agent.parameters() if p.requires_grad)
    core = settings.network.core
    memory = "no memory" if core == "none" else f"core {core}"
    verb = "Resuming" if origin.resumed else "Training"
    lines.append(f"{verb} {settings.algo} with {memory} ({weights:,} weights) in {job.folder.path}")
    steps, limit = settings.run.total_steps, settings.run.max_time
    budget = [steps and f"{steps:,} steps", limit and f"{limit - job.earlier_seconds:,.4g} s"]
    lines.append(f"Budget: {' or '.join(filter(None, budget))}.")  # type: ignore[arg-type]
    if not origin.resumed:
        lines[-1] += " " + (_preset(settings.task) if with_preset else "No preset.")
    return "\n".join(filter(None, [*lines, job.note, origin.note or _advice(job, origin)]))


def _advice(job: Job, origin: Origin) -> str:
    """What --algo auto would have picked in place of the default method, for a new run."""
    if job.settings.algo != catalog.DEFAULT_METHOD or origin.model or job.spec.bases:
        return ""
    given = {name: job.settings[name] for name in (*job.chosen, "workers")}
    try:
        _, pick = picked(given, job.tasks[0])
    except UsageError:  # they clash with a preset that this run leaves out
        return ""
    return "" if pick.options["algo"] == job.settings.algo else f"--algo auto would pick {pick}"


def _preset(task: TaskSettings) -> str:
    name, changes = preset_id(task.env), task.changes()
    if files := preset_files(name, changes):
        return f"Preset: {', '.join(files)}."
    if preset_files(name):
        return f"No preset, as that of {name} is not for a task with {', '.join(changes)}."
    return "No preset."


def closing(summary: Summary) -> str:
    reason = {
        "solved": "Solved",
        "total_steps": "Reached --total-steps",
        "max_time": "Reached --max-time",
        "callback": "Stopped by a callback",
    }.get(summary.stop_reason, "Stopped and saved")
    text = f"{reason} after {summary.steps:,} steps and {summary.seconds:.0f} s."
    if summary.best_mean_return is not None:
        text += f" Best test return {score_text(summary.best_mean_return)}"
        confirmed = summary.confirmed_return
        text += "." if confirmed is None else f", and {score_text(confirmed)} on unseen seeds."
    if infos := [f"{key} {value:.3g}" for key, value in summary.best_info.items()]:
        text += f" Its mean info: {textwrap.shorten(', '.join(infos), 200)}."
    if summary.capped_episodes:
        text += (
            f" That is of episodes that were cut short: {summary.capped_episodes} had not ended."
        )
    if summary.stochastic:
        text += " This policy does better by sampling its actions, and will play that way."
    if summary.failed_episodes:
        text += f" {summary.failed_episodes:,} training episodes were lost to exceptions."
    return text
