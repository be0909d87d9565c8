"""The examples in the docs are run as they stand."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["training", "methods", "your-environment", "your-network"])
def test_a_pages_examples_work_in_order(page):
    Path("envs").mkdir()  # a user's own package of that name must not get in the way
    Path("envs/__init__.py").write_text("raise RuntimeError('not ours')")
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", text, re.M | re.S)
    assert len(blocks) >= 2
    for language, name, code in blocks:
        if name:
            Path(name).write_text(code)
        elif language == "python":
            subprocess.run([sys.executable, "-c", code], check=True)
        else:
            for line in code.splitlines():
                result = command(*shlex.split(line.removeprefix("python main.py"), comments=True))
                assert result.returncode == 0, f"{line}\n{result.stderr}"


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
