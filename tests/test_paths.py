"""A path that cannot be looked at is not an absent one."""

import errno
import os
import re
from pathlib import Path

import pytest

import a3c
from a3c.api import import_classic
from a3c.api.trials import train_and_score
from a3c.runs.folder import RunFolder
from a3c.runs.status import run_status
from tests.support import ROOT, quick


def contents():
    return {path: path.read_bytes() for path in Path("run").glob("[!.]*.*")}


@pytest.mark.parametrize(
    ("stale", "attempt"),
    [
        ("last", lambda: train_and_score({"env": "CartPole-v1"}, RunFolder(Path("run")), 1, 1)),
        ("best", lambda: quick(None, resume="run", total_steps=2000)),
        ("best", lambda: a3c.load("run")),
        (".", lambda: quick(seed=2)),
        ("best", lambda: import_classic("old.dat", Path("run/best.safetensors"), ())),
    ],
)
def test_a_stale_handle_is_an_error_and_nothing_is_deleted_or_overwritten(
    stale, attempt, monkeypatch
):
    quick()
    before, real = contents(), os.stat

    def stat(path, **options):
        if str(path).startswith("run/") and stale in str(path):
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
        return real(path, **options)

    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # so that it is put back
    with monkeypatch.context() as patch, pytest.raises(a3c.UsageError, match="Stale"):
        patch.setattr(os, "stat", stat)
        attempt()
    assert contents() == before


def test_the_source_never_asks_in_a_way_that_hides_errors():
    asking = re.compile(r"\.(exists|is_file|is_dir|isfile|isdir)\(")
    sources = list((ROOT / "a3c").rglob("*.py"))
    assert sources and not [path for path in sources if asking.search(path.read_text())]


def test_a_network_mount_without_locks_or_folder_syncs_is_usable(monkeypatch):
    def refusing(number):
        def refuse(*_):
            raise OSError(number, os.strerror(number))

        return refuse

    monkeypatch.setattr(os, "fsync", refusing(errno.EINVAL))
    quick()
    monkeypatch.setattr("fcntl.flock", refusing(errno.ENOLCK))
    Path("run/.lock").touch()
    assert run_status(Path("run"))["state"] == "ended"
    Path("run/summary.json").unlink()
    assert run_status(Path("run"))["state"] == "running"
    for path in ("run", "run/metrics.jsonl"):
        os.utime(path, (0, 0))
    assert run_status(Path("run"))["state"] == "dead"
