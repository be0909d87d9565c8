"""Running our command and the peers' as a user would, and printing tables."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
MAIN = [sys.executable, str(ROOT / "main.py")]


@contextmanager
def trained(*flags: object) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A finished run's folder and summary."""
    with tempfile.TemporaryDirectory() as name:
        subprocess.run([*MAIN, *map(str, flags), "--run-dir", name, "--quiet"], check=True)
        yield Path(name), json.loads(Path(name, "summary.json").read_text())


def evaluated(model: Path, *flags: object) -> dict[str, Any]:
    """What `eval --json` says: by default, of 100 Gymnasium episodes that no run has seen."""
    return json_of([*MAIN, "eval", model, "--json", *flags])


def json_of(command: Sequence[object]) -> dict[str, Any]:
    output = subprocess.check_output(list(map(str, command)), text=True, cwd=ROOT)
    return json.loads(output.splitlines()[-1])


def header(*names: str) -> None:
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
