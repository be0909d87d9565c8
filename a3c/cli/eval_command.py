"""`eval`: score a saved model."""

import json
from collections.abc import Sequence

from a3c.cli import import_api
from a3c.cli.flags import MODEL, Output, mirror, parse
from a3c.errors import UsageError
from a3c.runs.display import score_text
from a3c.settings.evaluation import EvalSettings


def run(arguments: Sequence[str]) -> int:
    groups = {"evaluation": [MODEL, *mirror(EvalSettings), *mirror(Output)]}
    options = parse("eval", "Score a saved model on whole episodes.", groups, arguments)
    if "model" not in options:
        raise UsageError("name the model file or run folder to evaluate")
    as_json = options.pop("json", False)
    import_api()
    from a3c.api import evaluate

    result = evaluate(**options)
    if as_json:
        print(json.dumps(result.to_json()))
        return 0
    episodes = f"{result.episodes} episode" + "s" * (result.episodes > 1)
    episodes += " of sampled actions" * result.stochastic
    arguments_used = "".join(f" {name}={value!r}" for name, value in result.env_kwargs.items())
    print(
        f"{result.env}{arguments_used} on {result.backend}, {episodes}: "
        f"mean return {score_text(result.mean_return)} +- {score_text(result.standard_error)} "
        f"(std {score_text(result.std_return)}, min {score_text(min(result.returns))}, "
        f"max {score_text(max(result.returns))})"
    )
    if result.truncated_episodes:
        print(f"  {result.truncated_episodes} were cut off by the task's time limit")
    if result.capped_episodes:
        steps = max(result.lengths)
        print(f"  {result.capped_episodes} were stopped after {steps:,} steps, before they ended")
    if result.failures:
        print(f"  {len(result.failures)} more are left out, as they raised {result.failures[0]}")
    for index, share in enumerate(result.shares or ()):
        line = f"  basis {index}: {share:4.0%} of the steps"
        if basis := result.bases and result.bases[index]:
            mean, error = map(score_text, (basis.mean_return, basis.standard_error))
            line += f"; alone {mean} +- {error} ({basis.name})"
        print(line)
    if doubt := result.uncertainty:
        for kind, spread in (("aleatoric", doubt.aleatoric), ("epistemic", doubt.epistemic)):
            if spread:
                print(f"  {kind} uncertainty: mean {spread.mean:.3g}, max {spread.max:.3g}")
        print(f"  backup action on {doubt.backup_share:.1%} of the steps")
    if labels := result.labels:
        print(
            f"  hit ratio {labels.hit_ratio:.1%}; "
            f"always guessing the commonest label gives {labels.commonest_ratio:.1%}"
        )
        for label, ratio in labels.hit_ratios.items():
            print(f"  label {label}: {ratio:.1%} hit, on {labels.shares[label]:.0%} of the steps")
    return 0
