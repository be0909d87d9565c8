"""`eval`: score a saved model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from a3c.cli.flags import mirror, parse, positional
from a3c.errors import UsageError
from a3c.settings.evaluation import EvalSettings
from a3c.settings.fields import setting


@dataclass(frozen=True)
class Output:
    json: bool = setting(False, "Print one JSON object.")


def run(arguments: Sequence[str]) -> int:
    model = positional("model", "MODEL", "A model file, or a run folder for its best model.")
    groups = {"evaluation": [model, *mirror(EvalSettings), *mirror(Output)]}
    options = parse("eval", "Score a saved model on whole episodes.", groups, arguments)
    if "model" not in options:
        raise UsageError("name the model file or run folder to evaluate")
    as_json = options.pop("json", False)
    from a3c.api import evaluate

    result = evaluate(**options)
    if as_json:
        print(json.dumps(result.to_json()))
        return 0
    print(
        f"{result.env} on {result.backend}, {result.episodes} episodes: "
        f"mean return {result.mean_return:.1f} +- {result.standard_error:.1f} "
        f"(std {result.std_return:.1f}, min {min(result.returns):.1f}, "
        f"max {max(result.returns):.1f})"
    )
    return 0
