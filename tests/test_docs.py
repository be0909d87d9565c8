"""The examples in the docs are run as they stand, but for their budgets and targets."""

import importlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from a3c import cli
from a3c.cli import flags
from tests.commands import command, python
from tests.support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


QUICK = [
    "training",
    "methods",
    "parts",
    "experiments",
    "export",
    "your-environment",
    "your-network",
    "simulators",
    "watching",
    "extending",
]
EXTRAS = {"experiments": ["optuna", "av"], "export": ["onnxscript"], "simulators": ["envpool"]}


@pytest.mark.parametrize("page", QUICK)
def test_a_pages_examples_work_in_order(page):
    for module in EXTRAS.get(page, ()):
        pytest.importorskip(module)
    Path("envs").mkdir()  # a user's own package of that name must not get in the way
    Path("envs/__init__.py").write_text("raise RuntimeError('not ours')")
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    text = re.sub(r"(total.steps[ =])[\de_]+", r"\g<1>2000", text)
    text = text.replace("--stop-when-solved", "--stop-when-solved --target-return 15")
    text = re.sub(r"(--max-time )\S+", r"\g<1>0.1s", text)
    blocks = re.findall(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", text, re.M | re.S)
    assert len(blocks) >= 2
    for language, name, code in blocks:
        if name:
            Path(name).write_text(code)
        elif language == "python":
            result = python(code)
            assert result.returncode == 0, result.stderr
        else:
            for line in code.splitlines():
                words = shlex.split(line.removeprefix("python main.py"), comments=True)
                result = command(*words)
                assert result.returncode == 0, f"{line}\n{result.stderr}"


@pytest.mark.parametrize(
    "page", ["README", "docs/choice-networks", "docs/gpus", "docs/several-machines"]
)
def test_commands_that_take_minutes_have_flags_that_exist(page, monkeypatch):
    """The shell expands them, and each command stops once it has parsed its flags."""
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / f"{page}.md").read_text("utf-8"), re.M | re.S)
    stubs = "".join(f"{name}() {{ :; }}; " for name in ("make", "pip", "python3", "."))
    stubs += 'python() { echo "$@"; }; torchrun() { echo "$@"; }\n'
    script = stubs + "".join(blocks).replace(".venv/bin/", "")
    lines = subprocess.check_output(["bash", "-ec", script], text=True).splitlines()
    typed = [line.partition("main.py ")[2].split() for line in lines if "main.py " in line]
    assert typed

    for name in cli.COMMANDS:
        module = importlib.import_module(f"a3c.cli.{name}_command")
        parser = getattr(module, "parse_training", flags.parse)
        monkeypatch.setattr(module, parser.__name__, lambda *a, p=parser: (p(*a), sys.exit(0)))
    monkeypatch.setattr("a3c.api.origins.plugins_in_play", lambda options: [])
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    for words in typed:
        monkeypatch.setattr(sys, "argv", ["main.py", *words])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        assert ending.value.code == 0, words


def test_the_readmes_python_solves_its_task():
    (code,) = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.M | re.S
    )
    assert float(python(code).stdout.split()[-1]) > 400


def test_a_users_own_envs_package_is_the_one_that_is_imported():
    Path("envs").mkdir()
    Path("envs/__init__.py").write_text(
        "import gymnasium\ngymnasium.register('Mine-v0', 'tests.support:Clock')"
    )
    flags = "--env envs:Mine-v0 --workers 1 --total-steps 10"
    assert "Best test return 3.0" in command(*flags.split()).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
