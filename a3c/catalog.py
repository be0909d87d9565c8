"""The tables of built-in plug-ins. No other generic module names one.

Entries are text, so that `--help` can list them without importing torch.
"""

import pkgutil
from collections.abc import Mapping
from typing import Any

from a3c.errors import UsageError, did_you_mean
from a3c.references import import_object

METHODS = {
    "a3c": "a3c.algorithms.a3c:A3C",
    "a2c": "a3c.algorithms.a2c:A2C",
    "ppo": "a3c.algorithms.ppo:PPO",
    "daac": "a3c.algorithms.daac:DAAC",
    "nstep-q": "a3c.algorithms.nstep_q:NStepQ",
    "dqn": "a3c.algorithms.dqn:DQN",
    "bootstrapped-dqn": "a3c.algorithms.bootstrapped_dqn:BootstrappedDQN",
    "iqn": "a3c.algorithms.iqn:IQN",
    "eqn": "a3c.algorithms.eqn:EQN",
    "hdqn": "a3c.algorithms.hdqn:HDQN",
    "ddpg": "a3c.algorithms.ddpg:DDPG",
    "sac": "a3c.algorithms.sac:SAC",
    "imitation": "a3c.algorithms.imitation:Imitation",
}
DEFAULT_METHOD = "a3c"
AUTO = "auto"  # stands for the default method until the task has been seen
FRUGAL_METHODS = (
    "sac",
    "dqn",
    "ppo",
)  # with steps; a slow simulator is advised the first that fits

# Checkpoints hold the parts' weights in this order, so a new one goes last.
PARTS = {
    "rnd": "a3c.parts.curiosity:RND",
    "icm": "a3c.parts.curiosity:ICM",
    "unreal": "a3c.parts.unreal:Unreal",
}
# Every method that takes parts has these. Their own settings turn them on.
STANDING_PARTS = {"costs": "a3c.parts.costs:Costs"}

ARCHITECTURES = {
    "auto": "a3c.networks:Architecture",
    "a3c2016": "a3c.networks.architecture:SmallConvolutional",
    "nature": "a3c.networks.architecture:NatureConvolutional",
    "grid": "a3c.networks:Grid",
    "impala": "a3c.networks.architecture:Impala",
    "vin": "a3c.parts.vin:VIN",
    "mlp": "a3c.parts.classic:MLP",
    "conv": "a3c.parts.classic:Conv",
    "conv6": "a3c.parts.classic:Conv6",
    "conv_choice1": "a3c.parts.classic:ConvChoice1",
}
USERS_ENCODER = "a3c.networks.architecture:UsersEncoder"

CORES = {"lstm": "a3c.networks:LSTM", "gru": "a3c.networks:GRU", "none": ""}

CHOICE = "a3c.choice:Choice"  # wraps the method of a run that has --basis

# What `eval` can do with particular models.
REPORTS = {
    "choice networks": "a3c.choice:ChoiceReport",
    "uncertainty": "a3c.algorithms.iqn:UncertaintyReport",
    "planning": "a3c.parts.vin:ValueMap",
}

load = pkgutil.resolve_name


def find(flag: str, name: str, table: Mapping[str, str], base: str) -> Any:
    """The class that `name` means: one of `table`, or a user's subclass of `a3c.<base>`."""
    if name in table:
        return load(table[name])
    if ":" not in name:
        raise UsageError(
            f"{flag} should be one of {', '.join(table)}, or your module:Class "
            f"(got {name!r:.80}){did_you_mean(name, table)}"
        )
    found = import_object(name)
    if not (isinstance(found, type) and issubclass(found, load(f"a3c:{base}"))):
        raise UsageError(f"{flag} {name} should be a subclass of a3c.{base}")
    return found


def method(name: str) -> Any:
    return find("--algo", DEFAULT_METHOD if name == AUTO else name, METHODS, "Algorithm")


def parts(names: tuple[str, ...]) -> list[Any]:
    """The classes of the standing parts, and then of these: a user's first, then the built-in."""
    ordered = [name for name in names if name not in PARTS] + [n for n in PARTS if n in names]
    return [
        *map(load, STANDING_PARTS.values()),
        *(find("--aux", n, PARTS, "Part") for n in ordered),
    ]


def architecture(name: str) -> Any:
    return load(USERS_ENCODER) if ":" in name else find("--model", name, ARCHITECTURES, "")


def reports() -> list[Any]:
    return list(map(load, REPORTS.values()))


def core(name: str) -> Any:
    """The class of a recurrent core, or None."""
    return None if name == "none" else find("--core", name, CORES, "Core")


def built_in() -> dict[str, Any]:
    """Every built-in plug-in that training can take, by the flag that picks it."""
    tables = {"--algo": METHODS, "--aux": PARTS, "--model": ARCHITECTURES}
    found = {f"{flag} {name}": load(t[name]) for flag, t in tables.items() for name in t}
    return found | {name: load(at) for name, at in (STANDING_PARTS | {"--basis": CHOICE}).items()}
