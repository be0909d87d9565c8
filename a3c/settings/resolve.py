"""From what a user gave to a run's settings: flag, config file, saved model, preset, default."""

from collections.abc import Callable, Mapping
from typing import Any

from a3c.errors import UsageError, did_you_mean
from a3c.presets import preset
from a3c.settings.config_file import read_config
from a3c.settings.fields import build, flag, names
from a3c.settings.groups import GROUPS, Invocation, Settings, TaskSettings, defaults_of, method_name
from a3c.settings.methods import METHODS
from a3c.settings.methods.actor_critic import A3CSettings
from a3c.settings.methods.value import QSettings

ALIASES = {"gae_lambda": "tau"}
BUDGETS = ("total_steps", "max_time")

_COMMON = {"algo", *names(Invocation)}
_IN_EVERY_RUN = {"algo", "env", "seed", "num_steps", "eval_every", "max_restarts", "preset"}
_KNOWN = _COMMON.union(*map(names, (*GROUPS.values(), *METHODS.values())))


def gather(options: Mapping[str, Any]) -> dict[str, Any]:
    """What the user asked for: `options` laid over the config file that they name."""
    given = spelt(options, "")
    if config := build(Invocation, given).config:
        return _overlay(spelt(read_config(config), f" in {config}"), given)
    return given


def asked_for(options: Mapping[str, Any]) -> set[str]:
    """The settings that the user picked one by one, rather than by repeating a run's config."""
    layers = [given := spelt(options, "")]
    if config := build(Invocation, given).config:
        layers.append(spelt(read_config(config), f" in {config}"))
    return {name for layer in layers if not layer.keys() >= _IN_EVERY_RUN for name in layer}


def resolve(
    given: Mapping[str, Any],
    inherited: Mapping[str, Any] | None = None,
    preset_id: Callable[[str], str] = str,
) -> Settings:
    """Complete the user's settings with those inherited from a saved model, then the preset's.

    `preset_id` gives the id under which presets know a task.
    """
    chosen = _overlay(inherited or {}, given)
    if not chosen.get("env"):
        raise UsageError("name a task with --env, for example --env CartPole-v1")
    algo = method_name(chosen.get("algo", "a3c"))
    # Repeating what the method has anyway, such as --no-lstm, does no harm.
    asked = {name for name, value in given.items() if METHODS[algo].usual.get(name) is not value}
    if foreign := sorted(asked - _COMMON - defaults_of(algo).keys()):
        takers = [name for name in METHODS if foreign[0] in defaults_of(name)]
        raise UsageError(
            f"{flag(foreign[0])} does not apply to --algo {algo}; it is for {', '.join(takers)}"
        )
    values: dict[str, Any] = {"total_steps": METHODS[algo].usual_steps}
    if build(Invocation, given).preset:
        tables = [*METHODS[algo].preset_tables]
        if chosen.get("basis"):
            tables += ["choice", str(chosen.get("choice_mode", "switch")).lower()]
        task = build(TaskSettings, chosen)
        values = _overlay(values, preset(preset_id(task.env), tables, task.changes()))
    settings = Settings.from_values(_overlay(values, chosen))
    if "unreal" in settings.values().get("aux", ()) and "feedback" not in chosen:
        model, lstm = settings.network.model, settings.network.lstm
        able = ":" in model or model in ("auto", "a3c2016", "nature")
        settings = settings.replace(feedback=lstm and able)
    _check_together(settings)
    return settings


def spelt(options: Mapping[str, Any], where: str) -> dict[str, Any]:
    """The options that have a value, under their one true name."""
    result: dict[str, Any] = {}
    for key, value in options.items():
        name = key.replace("-", "_")
        name = ALIASES.get(name, name)
        if name not in _KNOWN:
            hint = did_you_mean(name.lower(), {*_KNOWN, *ALIASES})
            if isinstance(value, dict):
                hint = "; settings go at the top level, not in a table"
            raise UsageError(f"unknown setting {key!r:.80}{where}{hint}")
        if name in result:
            raise UsageError(f"{name} is set twice{where}, once as {key}")
        if value is not None:
            result[name] = value
    return result


def _overlay(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """A budget is replaced whole, so that `--max-time 2h` is not cut short by a preset's steps."""
    cleared = dict.fromkeys(BUDGETS) if any(upper.get(name) for name in BUDGETS) else {}
    return {**lower, **cleared, **upper, **merged_arguments(lower, upper)}


def merged_arguments(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """`env_kwargs` with one layer's over the other's, if both have some for the same task."""
    layers = [each["env_kwargs"] for each in (lower, upper) if each.get("env_kwargs") is not None]
    if len(layers) < 2 or upper.get("env", lower.get("env")) != lower.get("env"):
        return {}
    first, second = (build(TaskSettings, {"env_kwargs": each}).env_kwargs for each in layers)
    return {"env_kwargs": first | second}


def _check_together(settings: Settings) -> None:
    """Refuse settings that another setting would leave without effect."""
    optimizer, network, choice = settings.optimizer, settings.network, settings.choice
    method, mode = settings.method, choice.choice_mode
    processes = (settings.machine.workers or 1) + bool(choice.env2)
    values, defaults = settings.values(), defaults_of(settings.algo)
    aux = values.get("aux", ())

    def changed(*names: str) -> bool:
        return any(values.get(name) != defaults.get(name) for name in names)

    conflicts = {
        "--amsgrad needs --optimizer adam": optimizer.amsgrad and optimizer.optimizer != "adam",
        "--min-std should be below --initial-std": network.min_std >= network.initial_std,
        "--gpu-ids needs at least one id": not settings.machine.gpu_ids,
        "--workers2 needs --env2": choice.workers2 and not choice.env2,
        "--basis needs at least two models": len(choice.basis) == 1,
        "--choice-mode and --hold need --basis (--hold is also for --algo hdqn)": not choice.basis
        and (mode != "switch" or (choice.hold > 1 and settings.algo != "hdqn")),
        "with --basis, those are the sub-policies; leave out --sub-policies": settings.algo
        == "hdqn"
        and choice.basis
        and changed("sub_policies"),
        "for a chooser that imitates, use --choice-mode labels": settings.algo == "imitation"
        and choice.basis,
        "--choice-mode labels takes no --aux": mode == "labels" and aux,
        "--bonus and --bonus-gamma need --aux rnd or icm": isinstance(method, A3CSettings)
        and not method.curious
        and changed("bonus", "bonus_gamma"),
        "--pixel-control, --reward-prediction and --value-replay need --aux unreal": changed(
            "pixel_control", "reward_prediction", "value_replay"
        )
        and "unreal" not in aux,
        "--vin-steps needs --model vin": network.vin_steps and network.model != "vin",
        "--model vin reads one frame": network.model == "vin" and (network.stack_frames or 1) > 1,
        "--hold needs --choice-mode switch": choice.hold > 1 and mode != "switch",
        "--blend-each-action needs --choice-mode blend": choice.blend_each_action
        and mode != "blend",
        "--blend-freely needs --choice-mode blend": choice.blend_freely and mode != "blend",
        "--choice-mode labels needs --algo a3c, a2c, ppo or daac": mode == "labels"
        and method.has_target,
        "--priority-alpha and the betas need --prioritized": changed(
            "priority_alpha", "initial_beta", "final_beta"
        )
        and not changed("prioritized"),
        "--final-epsilon times --epsilon-spread should be at most 1": isinstance(method, QSettings)
        and method.epsilons[1] * method.epsilon_spread > 1,
        "--ou-theta needs --noise ou": changed("ou_theta") and not changed("noise"),
        "--route needs --choice-mode labels": choice.route and mode != "labels",
        f"--route counts the {len(choice.basis)} bases from 0": any(
            index >= len(choice.basis) for index in choice.route
        ),
        f"--algo {settings.algo} has one worker; use --envs-per-worker, not --workers or --env2": (
            settings.method.synchronous and processes > 1
        ),
    }
    for message, holds in conflicts.items():
        if holds:
            raise UsageError(message)
