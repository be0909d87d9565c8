"""What docs/reliability.md promises, on real processes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from a3c.runs.model_file import read_model
from tests.runtime.faulty import Run
from tests.support import metrics, wait_for


@pytest.fixture
def start():
    runs = []

    def start(*flags, **options):
        runs.append(Run(*flags, **options))
        return runs[-1]

    yield start
    for run in runs:
        run.close()


def log(name):
    return Path(f"run/logs/{name}.log").read_text()


def saved_steps():
    return read_model(Path("run/last.safetensors")).record["steps"]


def test_a_raising_environment_is_restarted_with_new_seeds_and_then_given_up(start):
    run = start("--max-restarts", 1)
    run.progress()
    Path("raise.worker-0.once").touch()
    run.said("worker-0 failed: ValueError: the simulator broke; restarting")
    run.progress()
    assert "Traceback" in log("worker-0")
    assert len({text.split()[0] for text in log("worker-0").split("seed=")[1:]}) == 2
    Path("raise.worker-0").touch()
    result = run.ends(1, "error: worker-0 failed: ValueError: the simulator broke, after 1 restart")
    assert (result["stop_reason"], result["restarts"]) == ("failed", 1)
    assert saved_steps() == result["steps"] > 0


def test_killed_children_are_restarted(start):
    run = start()
    run.child("main")
    for name in ("worker-0", "test"):
        run.progress(name)
        run.child(name).kill()
        run.said(f"{name} was killed by SIGKILL; restarting")
        run.progress(name)
    assert run.stop()["restarts"] == 2


def test_an_environment_that_workers_cannot_build_is_one_error(start):
    Path("unbuildable.worker-0").touch()
    run = start()
    assert run.ends(1, "no licence for the simulator")["restarts"] == 0


@pytest.mark.parametrize(
    ("keys", "code", "reason"),
    [
        ([signal.SIGINT], 130, "interrupted"),
        ([signal.SIGINT, signal.SIGINT], 130, "interrupted"),
        ([signal.SIGTERM], 143, "terminated"),
    ],
)
def test_a_signal_to_the_whole_group_saves_and_leaves_nothing(start, keys, code, reason):
    run = start("--checkpoint-every", "1h")
    run.progress()
    worker = run.child("worker-0")
    for key in keys:
        os.killpg(run.process.pid, key)
        wait_for(lambda: worker not in run.members())
    result = run.ends(code, "Stopped and saved")
    assert result["stop_reason"] == reason and saved_steps() == result["steps"] > 0


def test_ctrl_c_while_the_children_start_is_quiet(start):
    run = start()
    wait_for(lambda: len(run.members()) >= 3)
    os.killpg(run.process.pid, signal.SIGINT)
    run.ends(130)


@pytest.mark.parametrize("during_start_up", [True, False])
def test_children_leave_with_a_killed_main_process_and_the_run_resumes(start, during_start_up):
    run = start()
    if during_start_up:
        wait_for(lambda: len(run.members()) >= 3)
    else:
        run.progress()
        run.child("test").suspend()
    run.process.kill()
    run.ends(-signal.SIGKILL)
    steps = saved_steps()
    assert bool(steps) != during_start_up
    again = start(resume=True)
    again.progress()
    assert again.stop()["steps"] > steps and metrics()


def test_a_second_run_in_the_folder_is_refused(start):
    run = start()
    run.progress()
    for resume in (True, False):
        start(resume=resume).ends(2, "another run is using run", saved=False)
    run.progress()
    run.stop()


def test_a_script_needs_no_main_guard_and_may_define_its_own_task():
    Path("script.py").write_text(
        "import gymnasium, a3c\n"
        "from tests.support import Clock\n"
        "class Mine(Clock): pass\n"
        "gymnasium.register('Mine-v0', '__main__:Mine')\n"
        "for env in ('Mine-v0', lambda: Mine(4)):\n"
        "    print(a3c.train(env, total_steps=100, workers=1, quiet=True).best_mean_return)\n"
    )
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (result.stdout.split(), result.stderr) == (["3.0", "4.0"], "")
