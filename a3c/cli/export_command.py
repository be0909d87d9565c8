"""`export`: a policy that runs without torch."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from a3c.cli import import_api
from a3c.cli.flags import MODEL, mirror, parse
from a3c.errors import UsageError
from a3c.settings.fields import setting


@dataclass(frozen=True)
class Options:
    onnx: str = setting("", "The file to write.", "FILE.onnx")
    env: str = setting("", "For a .dat file, the task that it was trained on.", "ID")
    stochastic: bool | None = setting(
        None, "Sample actions, or take the most likely (default: as the model file says)."
    )
    trust: bool = setting(False, "Import the modules that the model names.")


def run(arguments: Sequence[str]) -> int:
    description = "Write a policy as one ONNX graph, from raw observations to legal actions."
    options = parse("export", description, {"export": [MODEL, *mirror(Options)]}, arguments)
    if not options.get("model") or not options.get("onnx"):
        raise UsageError("name the model and the file to write: export MODEL --onnx FILE.onnx")
    import_api()
    from a3c.api import export

    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
    signature = export(**options)
    print(f"Wrote {options['onnx']}, with these inputs and then outputs:")
    for name, kind in signature.items():
        print(f"  {name:{max(map(len, signature))}}  {kind}")
    return 0
