"""Runs saved by earlier versions. Add a folder for each new format; never change an old one."""

import json
import shutil
from pathlib import Path

import pytest

import a3c
from a3c.runs.model_file import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_run_acts_as_it_did_and_resumes(version):
    shutil.copytree(SAVED / f"format-{version}", "run")
    expected = json.loads(Path("run/expected.json").read_text())
    policy = a3c.load("run")
    actions = [policy.act(observation).item() for observation in expected["observations"]]
    assert actions == pytest.approx(expected["actions"], abs=1e-5)
    result = a3c.train(resume="run", total_steps=expected["steps"] + 1, debug=True, quiet=True)
    assert result.updates == expected["updates"] + 1
