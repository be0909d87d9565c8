"""Flags from the settings dataclasses.

tyro lays out the help and splits the line. Values stay text, and flags that were not typed stay
out, so that flags, config files and Python keywords all take one road from there.
"""

import contextlib
import dataclasses
import io
import re
import sys
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import tyro

from a3c.errors import UsageError, did_you_mean
from a3c.settings.fields import flag, setting
from a3c.settings.resolve import ALIASES

type Field = tuple[str, Any, Any]  # as dataclasses.make_dataclass takes it


@dataclasses.dataclass(frozen=True)
class Output:
    json: bool = setting(False, "Print one JSON object.")


def mirror(group: type, notes: Mapping[str, str] | None = None) -> list[Field]:
    """A flag for each of a group's settings. `notes` replaces what is said of their defaults."""
    return [_flag(field, (notes or {}).get(field.name)) for field in dataclasses.fields(group)]


def positional(name: str, metavar: str, help: str, several: bool = False) -> Field:
    info = tyro.conf.arg(metavar=metavar, help=help, help_behavior_hint="")
    kind: Any = tuple[str, ...] if several else str
    return name, Annotated[kind | None, tyro.conf.Positional, info], None


MODEL = positional("model", "MODEL", "A model file, or a run folder for its best model.")


def parse(
    command: str, description: str, groups: Mapping[str, Iterable[Field]], arguments: Sequence[str]
) -> dict[str, Any]:
    """The flags that were typed, by the names of their settings."""
    classes = {name: _dataclass(name, fields) for name, fields in groups.items()}
    root = _dataclass("options", [(name, cls, cls()) for name, cls in classes.items()])
    try:
        with contextlib.redirect_stderr(io.StringIO()) as complaint:
            parsed, unknown = tyro.cli(
                root,
                prog=f"{program_name()} {command}".strip(),
                description=description,
                args=arguments,
                return_unknown_args=True,
                config=(tyro.conf.OmitArgPrefixes, tyro.conf.DisallowNone),
            )
    except SystemExit as stop:
        if not stop.code:  # --help
            raise
        raise UsageError(_unboxed(complaint.getvalue())) from None
    values = {k: v for group in dataclasses.asdict(parsed).values() for k, v in group.items()}
    if unknown:
        word = unknown[0].partition("=")[0]
        kind = "unknown flag" if word.startswith("-") else "unexpected argument"
        raise UsageError(f"{kind} {word:.80}{did_you_mean(word, map(flag, values))}")
    return {name: _joined(value) for name, value in values.items() if value not in (None, ())}


def program_name() -> str:
    """As the user should type it."""
    return "python main.py" if sys.argv[0].endswith("main.py") else "a3c"


def _joined(value: Any) -> Any:
    return sum(value, ()) if isinstance(value, tuple) and isinstance(value[0], tuple) else value


def default_text(default: Any) -> str:
    if isinstance(default, bool):
        return "on" if default else "off"
    if isinstance(default, tuple):
        return " ".join(map(str, default))
    return (
        "" if default in (None, {}) else f"{default:g}" if type(default) is float else str(default)
    )


def _flag(field: dataclasses.Field, note: str | None) -> Field:
    assert callable(field.default_factory)
    default, kinds = field.default_factory(), list(_kinds(field.type))
    choices = [kind for kind in kinds if isinstance(kind, str)]
    metavar = field.metadata["metavar"] or "|".join(choices) or ("N" if int in kinds else "X")
    kind: Any = str
    if bool in kinds:
        kind, metavar = bool, None
    elif tuple in kinds or dict in kinds:
        kind, metavar = None, f"{metavar} ..."
    text = default_text(default)
    info = tyro.conf.arg(
        metavar=metavar,
        help=field.metadata["help"],
        help_behavior_hint=note if note is not None else text and f"(default: {text})",
        aliases=[flag(alias) for alias, name in ALIASES.items() if name == field.name] or None,
    )
    if kind is None:  # a list, to which each use of the flag adds
        return (
            field.name,
            Annotated[tuple[tuple[str, ...], ...], tyro.conf.UseAppendAction, info],
            (),
        )
    return field.name, Annotated[kind | None, info], None


def _kinds(annotation: Any) -> Iterable[Any]:
    """Every type and literal value inside an annotation."""
    origin = typing.get_origin(annotation) or annotation
    yield from _kinds(origin.__value__) if isinstance(origin, typing.TypeAliasType) else [origin]
    for argument in typing.get_args(annotation):
        yield from _kinds(argument)


def _dataclass(name: str, fields: Iterable[Field]) -> Any:
    return dataclasses.make_dataclass(name, list(fields), frozen=True, namespace={"__doc__": " "})


def _unboxed(message: str) -> str:
    """The text of one of tyro's errors, without its frame, title and pointer to the help."""
    plain = re.sub(r"\x1b\[[\d;]*m|[─-╿]", "", message).strip()
    return " ".join(plain.partition("\n")[2].partition("For full")[0].split()).rstrip(" -")
