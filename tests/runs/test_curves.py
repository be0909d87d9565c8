import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from a3c.errors import UsageError
from a3c.runs.curves import POINTS, Curve, band, find_runs, grouped, read_curve
from a3c.runs.folder import RunFolder
from tests.commands import command
from tests.support import quick


def made(name, points=((1, 0), (2, 1)), tail=b"", **settings):
    (run := RunFolder(Path(name))).path.mkdir(parents=True, exist_ok=True)
    run.config.write_text(tomli_w.dumps({"algo": "a3c", "env": "Task-v0", "lr": 0.1} | settings))
    rows = [
        {"source": source, "seconds": steps / 10, "steps": steps, "mean_return": value + offset}
        for steps, value in points
        for source, offset in (("worker-0", 7), ("test", 0), ("run", -1))
    ]
    run.metrics.write_bytes("".join(json.dumps(row) + "\n" for row in rows).encode() + tail)
    return run


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(-9, 9))), st.binary(max_size=30))
def test_a_curve_has_the_rows_that_no_resume_went_back_on(points, debris):
    run = made("run", points, b'{"source": "test", "steps": 99' + debris.replace(b"}", b""))
    kept = [p for i, p in enumerate(points) if all(p[0] < later for later, _ in points[i + 1 :])]
    assert list(zip(*read_curve(run, "test", "steps"), strict=True)) == kept
    training = zip(*read_curve(run, "training", "seconds"), strict=True)
    assert list(training) == [(steps / 10, value - 1) for steps, value in kept]


def test_a_long_curve_is_thinned_and_averaged_over_its_whole_length():
    x, returns = read_curve(made("run", [(i, 2 * i) for i in range(30_000)]), "test", "steps")
    assert len(x) == POINTS and x[0] < 150 and x[-1] > 29_850
    np.testing.assert_allclose(returns, 2 * x)


def test_a_band_spans_the_seeds_and_keeps_a_finished_ones_last_value():
    found = band([Curve(*np.array(c)) for c in ([[0, 2], [0, 8]], [[1, 4], [0, 2]])])
    assert [column[0] for column in found] == [1, 2, 0, 4]
    assert [column[-1] for column in found] == [4, 5, 2, 8]


def test_seeds_are_grouped_and_named_by_what_tells_them_apart():
    made("all/a", seed=1), made("all/deep/b", seed=2), made("all/c", lr=0.2)
    made("all/d", algo="ppo", lr=0.3, clip=0.2), made("all/e", env="Other-v0", lr=9)
    groups = {(g.env, g.label): len(g.runs) for g in grouped(find_runs(["all", "all/a/../a"]))}
    assert groups == {
        ("Task-v0", "a3c, lr=0.1"): 2,
        ("Task-v0", "a3c, lr=0.2"): 1,
        ("Task-v0", "ppo"): 1,
        ("Other-v0", "a3c"): 1,
    }
    with pytest.raises(UsageError, match="no run at or inside"):
        find_runs(["all", "nowhere"])


def test_seeds_stay_together_when_resumed_for_a_time_or_dealt_other_gpus():
    limits = {"a": (7231.4, [0, 1]), "b": (7229.8, [1, 0]), "c": (60.0, [0, 1]), "d": (60.0, [-1])}
    runs = [made(name, max_time=time, gpu_ids=ids) for name, (time, ids) in limits.items()]
    assert [len(group.runs) for group in grouped(runs)] == [2, 1, 1]


def test_groups_that_differ_late_in_a_long_value_are_named_by_their_folders():
    runs = [made(name, load="/far" * 30 + name) for name in "ab"]
    assert [group.label for group in grouped(runs)] == ["a", "b"]


def test_plot_needs_no_torch_and_keeps_names_as_text():
    made("a", env=r"$\oops$ <b>&"), made("b", points=())
    line = [sys.executable, "-X", "importtime", "-m", "a3c", "plot", "a", "b", "--out", "c.SVG"]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "torch" not in result.stderr and "warning: b has no test returns" in result.stderr
    assert ElementTree.parse("c.SVG").getroot().tag.endswith("svg")
    for flags, message in (("b", "no test returns"), ("a --out a/config.toml", ".png or .svg")):
        result = command("plot", *flags.split())
        assert result.returncode == 2 and message in result.stderr


def test_a_run_leaves_its_own_curve():
    quick(drawn=True)
    colours = {colour[:3] for _, colour in Image.open("run/curve.png").getcolors(10**6)}
    assert {(31, 119, 180), (255, 127, 14)} <= colours  # of the training and the test returns
