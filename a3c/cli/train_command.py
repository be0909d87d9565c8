"""The default command."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from setproctitle import setproctitle

import a3c
from a3c.cli import COMMANDS, import_api
from a3c.cli.flags import Field, default_text, mirror, parse, program_name
from a3c.runtime.processes import start_server
from a3c.settings.fields import names, setting
from a3c.settings.groups import GROUPS, Invocation, defaults_of
from a3c.settings.methods import METHODS, Method

EXIT_CODES = {"interrupted": 130, "terminated": 143}
DESCRIPTION = (
    "Train a policy on Hogwild workers. A flag overrides --config, which overrides the task's "
    f"preset, which overrides the defaults shown here. Other commands: {', '.join(COMMANDS[1:])}."
)


@dataclass(frozen=True)
class Choice:
    algo: str = setting("a3c", f"The learning method: {', '.join(METHODS)}.", "NAME")


def flag_groups() -> dict[str, list[Field]]:
    """A method's own flags go under the name of the first method that takes them."""
    notes = _notes()
    groups = {name: mirror(group, notes) for name, group in GROUPS.items()}
    first = {"task": groups.pop("task"), "method": [*mirror(Choice), *mirror(Method, notes)]}
    listed = set(names(Method))
    for algo, method in METHODS.items():
        if own := [field for field in mirror(method, notes) if field[0] not in listed]:
            groups[algo.replace("-", "_")] = own
        listed.update(names(method))
    return first | groups | {"files": mirror(Invocation)}


def _notes() -> dict[str, str]:
    """For each setting that differs among the methods: which take it, and with what default."""
    takers: dict[str, dict[str, list[str]]] = {}
    for algo in METHODS:
        for name, default in defaults_of(algo).items():
            takers.setdefault(name, {}).setdefault(default_text(default), []).append(algo)
    notes = {}
    for name, groups in takers.items():
        if list(groups.values()) != [list(METHODS)]:
            parts = [f"{text} for {', '.join(algos)}".strip() for text, algos in groups.items()]
            notes[name] = f"({'default: ' * any(groups)}{'; '.join(parts)})"
    return notes


def run(arguments: Sequence[str]) -> int:
    options = parse("", DESCRIPTION, flag_groups(), arguments)
    if not options.get("debug"):
        start_server()  # so that it imports torch while this process does
    import_api()
    from a3c.api.training import run_training

    setproctitle(f"a3c main {shlex.join(arguments)}")
    summary = run_training(options, a3c.IMPORTED_AT, program_name())
    return EXIT_CODES.get(summary.stop_reason, 0)
