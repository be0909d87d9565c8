"""The default command."""

import dataclasses
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from setproctitle import setproctitle

import a3c
from a3c.cli import COMMANDS, import_api
from a3c.cli.flags import Field, default_text, mirror, parse
from a3c.settings.fields import names, setting
from a3c.settings.groups import GROUPS, Invocation
from a3c.settings.methods import METHODS

EXIT_CODES = {"interrupted": 130, "terminated": 143}
DESCRIPTION = (
    "Train a policy on Hogwild workers. A flag overrides --config, which overrides the task's "
    f"preset, which overrides the defaults shown here. Other commands: {', '.join(COMMANDS[1:])}."
)


@dataclass(frozen=True)
class Choice:
    algo: str = setting("a3c", "The learning method.", "|".join(METHODS))


def flag_groups() -> dict[str, list[Field]]:
    groups = {name: mirror(group) for name, group in GROUPS.items()}
    method = {field[0]: field for cls in METHODS.values() for field in mirror(cls, _method_notes())}
    first = {"task": groups.pop("task"), "method": [*mirror(Choice), *method.values()]}
    return first | groups | {"files": mirror(Invocation)}


def _method_notes() -> dict[str, str]:
    """For each setting that differs among the methods: which take it, and with what default."""
    notes = {}
    for name in {name for method in METHODS.values() for name in names(method)}:
        takers: dict[str, list[str]] = {}
        for algo, method in METHODS.items():
            if name in (defaults := dataclasses.asdict(method())):
                takers.setdefault(default_text(defaults[name]), []).append(algo)
        if list(takers.values()) != [list(METHODS)]:
            parts = [f"{text} for {', '.join(algos)}" for text, algos in takers.items()]
            notes[name] = f"(default: {'; '.join(parts)})"
    return notes


def run(arguments: Sequence[str]) -> int:
    options = parse("", DESCRIPTION, flag_groups(), arguments)
    import_api()
    from a3c.api.training import run_training

    program = "python main.py" if sys.argv[0].endswith("main.py") else "a3c"
    setproctitle(f"a3c main {shlex.join(arguments)}")
    summary = run_training(options, a3c.IMPORTED_AT, program)
    return EXIT_CODES.get(summary.stop_reason, 0)
