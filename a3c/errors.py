"""The failures that users see as one line rather than as a traceback."""

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """A wrong setting, environment or file. The command exits with code 2."""


class RunFailed(RuntimeError):
    """The work began and could not go on. The command exits with code 1."""


def one_line(error: BaseException) -> str:
    """An exception's type and message, short enough for a log line."""
    text = " ".join(str(error).split())[:600]
    return text if isinstance(error, UsageError | RunFailed) else f"{type(error).__name__}: {text}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause that names the nearest known word, or nothing if none is near."""
    nearest = difflib.get_close_matches(word[:100], list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""
