"""What docs/reliability.md promises, on real processes."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from a3c.runs.model_file import read_model
from a3c.runtime.machine import with_worker_counts
from a3c.settings import Settings
from tests.commands import Forked, command, execute
from tests.runtime.faulty import Run
from tests.support import CONTINUOUS_ONLY, MAIN, VALUE_METHODS, metrics, quick, wait_for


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


def saved_record():
    return read_model(Path("run/last.safetensors")).record


def saved_steps():
    return saved_record()["steps"]


def dropped_steps():
    return metrics(source="worker-0")[-1]["dropped_steps"]


def act_out(fault):
    """Have the first worker do this once, and wait until it has begun."""
    (file := Path(f"{fault}.worker-0.once")).touch()
    wait_for(lambda: not file.exists())


def test_a_raising_environment_is_restarted_with_new_seeds_and_then_given_up(start):
    Path("simulator.worker-0").touch()  # a process of the environment's own, not to be orphaned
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


def test_killed_children_are_restarted_and_their_simulators_end(start):
    for kind in ("simulator", "detached"):
        Path(f"{kind}.worker-0.once").touch()
    run = start()
    run.child("main")
    for name in ("worker-0", "test"):
        run.progress(name)
        run.child(name).kill()
        run.said(f"{name} was killed by SIGKILL; restarting")
        run.progress(name)
    assert "sleep" not in [process.name() for process in run.members()]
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
        ([signal.SIGHUP], 143, "terminated"),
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
    assert result["restarts"] == 0
    assert result["stop_reason"] == reason and saved_steps() == result["steps"] > 0


@pytest.mark.parametrize("importing", [True, False])
def test_ctrl_c_while_the_server_or_the_children_start_is_quiet(start, importing):
    run = start(prefix=[] if importing else None)
    wait_for(lambda: len(run.members()) >= 3 if importing else Path("run/config.toml").exists())
    os.killpg(run.process.pid, signal.SIGINT)
    run.ends(130, saved=not importing)


def test_a_fork_server_that_is_still_importing_leaves_with_a_killed_main_process(start):
    run = start(prefix=[])
    wait_for(lambda: len(run.members()) >= 3)  # itself, the resource tracker and the server
    run.process.kill()
    run.ends(-signal.SIGKILL, saved=False)


@pytest.mark.parametrize("during_start_up", [True, False])
def test_children_leave_with_a_killed_main_process_and_the_run_resumes(start, during_start_up):
    Path("simulator.worker-0").touch()
    if during_start_up:
        Path("slow-start.worker-0.once").touch()
    run = start()
    if during_start_up:
        wait_for(lambda: not Path("slow-start.worker-0.once").exists())
    else:
        wait_for(lambda: metrics(source="worker-0") and saved_steps())
        run.child("test").suspend()
    run.process.kill()
    run.ends(-signal.SIGKILL)
    steps = saved_steps()
    assert bool(steps) != during_start_up
    again = start(resume=True)
    again.progress()
    assert again.stop()["steps"] > steps and metrics()


@pytest.mark.parametrize("algo", VALUE_METHODS)
def test_a_value_method_outlasts_bad_numbers_a_killed_worker_and_a_killed_run(start, algo):
    env = "Faulty-v0" if algo in CONTINUOUS_ONLY else "FaultyChoice-v0"
    replay = "--warm-up 50 --replay-size 300 --batch-size 32 --prioritized" * (algo != "nstep-q")
    run = start("--algo", algo, "--env", f"tests.runtime.faulty:{env}", *replay.split())
    run.progress()
    for fault in ("nan", "huge"):
        act_out(fault)
    wait_for(lambda: dropped_steps() >= 2)
    run.child("worker-0").kill()
    run.said("worker-0 was killed by SIGKILL; restarting")
    run.progress()
    wait_for(lambda: saved_record()["updates"])
    run.process.kill()
    run.ends(-signal.SIGKILL)
    before = saved_record()
    after = quick(None, resume="run", trust=True, total_steps=before["steps"] + 40)
    assert after.updates > before["updates"] > 0 and not after.skipped_updates
    assert all(np.abs(np.load(path)).max() < 1e9 for path in Path("run/replay").glob("*"))


def test_a_second_run_in_the_folder_is_refused(start):
    run = start()
    run.progress()
    for resume in (True, False):
        start(resume=resume).ends(2, "another run is using run", saved=False)
    run.progress()
    run.stop()


def test_ctrl_z_stops_the_children_too(start):
    run = start()
    run.progress()
    worker = run.child("worker-0")
    os.kill(run.process.pid, signal.SIGTSTP)
    wait_for(lambda: worker.status() == run.child("main").status() == "stopped")
    os.kill(run.process.pid, signal.SIGCONT)
    run.progress()
    assert run.stop()["restarts"] == 0


@pytest.mark.parametrize("how", ["hang", "suspend"])
def test_a_stuck_worker_leaves_its_stack_and_is_restarted(start, how):
    Path("simulator.worker-0").touch()
    run = start("--stall-timeout", 3)
    run.progress()
    Path(f"{how}.worker-0.once").touch()
    run.said("worker-0 stalled for 3 s")
    run.progress()
    assert "in work" in log("worker-0").partition("its stack follows")[2]
    assert run.stop()["restarts"] >= 1


def test_a_slow_start_a_slow_simulator_and_a_suspended_run_are_not_stalls(start):
    for fault in ("slow-start.worker-0.once", "slow.worker-0"):
        Path(fault).touch()
    run = start("--stall-timeout", 3)  # the start takes 4 s, and a rollout about as long
    wait_for(lambda: metrics(source="worker-0"))
    Path("slow.worker-0").unlink()
    os.killpg(run.process.pid, signal.SIGSTOP)
    time.sleep(3.5)
    os.killpg(run.process.pid, signal.SIGCONT)
    run.progress("run")
    assert run.stop()["restarts"] == 0 and "stalled" not in log("worker-0") + log("test")


def test_a_worker_that_dies_during_a_slow_start_is_restarted(start):
    for fault in ("slow-start", "die-starting"):
        Path(f"{fault}.worker-0.once").touch()
    run = start("--stall-timeout", 3)
    run.said("worker-0 was killed by SIGKILL; restarting")
    run.progress()
    run.stop()


def test_a_worker_that_dies_holding_the_update_lock_or_in_mid_message_blocks_nobody(start):
    run = start("--workers", 2, "--locked-updates")
    run.progress("worker-1")
    for deaths, fault in enumerate(("die-locked", "die-talking"), 1):
        act_out(fault)
        wait_for(lambda: log("worker-0").count("was killed") == deaths)  # noqa: B023
        run.progress("worker-1")
        run.progress("worker-0")
    result = run.stop()
    assert result["restarts"] == 2 and "worker-0 was killed" in run.text()


def test_checkpoints_go_on_while_the_test_process_hangs(start):
    Path("hang.test").touch()
    run = start("--stall-timeout", 3)
    run.said("test stalled")
    steps = saved_steps()
    wait_for(lambda: saved_steps() > steps)
    Path("hang.test").unlink()
    run.progress("test")
    run.stop()


def test_rare_bad_numbers_are_dropped_and_counted_and_constant_ones_stop_the_run(start):
    run = start()
    run.progress()
    for fault in ("nan", "huge"):
        act_out(fault)
    wait_for(lambda: dropped_steps() >= 2 and saved_steps() > 300)
    wait_for(lambda: any(row.get("dropped_steps") for row in metrics(source="run")))
    assert dropped_steps() <= 3 and "dropped steps" in command("status", "run").stdout
    Path("nan.worker-0").touch()
    result = run.ends(1, "Faulty-v0 gave a NaN, infinite or huge observation or reward")
    assert result["restarts"] == result["skipped_updates"] == 0
    saved = read_model(Path("run/last.safetensors")).weights
    assert saved["normalizer.moments"][1].tolist() == pytest.approx([0.4, 0.8], abs=0.15)
    assert saved["return_statistics.moments"][2] < 100


def test_nan_in_the_shared_weights_stops_the_run_and_spares_the_checkpoint(start):
    run = start()
    run.progress()
    steps = wait_for(saved_steps)
    Path("poison.worker-0.once").touch()
    assert run.ends(1, "not finite")["stop_reason"] == "failed"
    assert saved_steps() >= steps
    again = start(resume=True)
    again.progress()
    again.stop()


def test_a_full_disk_fails_the_run_and_leaves_whole_files(start):
    run = start()
    run.progress("test")
    wait_for(lambda: fill("run/.last.safetensors.part"))
    run.ends(1, "cannot write run/last.safetensors: No space left on device")


def fill(name):
    """Make the next write to this file meet a full disk."""
    with contextlib.suppress(FileExistsError):
        Path(name).symlink_to("/dev/full")
        return True
    return False


def test_a_file_being_saved_is_always_whole_even_if_the_saver_is_killed():
    saver = (
        "import itertools, pathlib, torch\n"
        "from a3c.runs.model_file import SavedModel, write_model\n"
        "from tests.support import parts\n"
        "spec = parts('CartPole-v1')[1].spec\n"
        "for n in itertools.count(1):\n"
        "    weights = {'w': torch.full((10**6,), n)}\n"
        "    write_model(pathlib.Path('m'), SavedModel(spec, weights, {'n': n}))\n"
    )

    def whole():
        model = read_model(Path("m"))
        assert (model.weights["w"] == model.record["n"]).all()
        return model.record["n"]

    process = Forked(execute, ["-c", saver], os.devnull, os.devnull)
    try:
        wait_for(Path("m").exists)
        wait_for(lambda: whole() > 20)
        wait_for(Path(".m.part").exists)
    finally:
        process.kill()
        process.wait()
    assert whole() > 20


@pytest.mark.parametrize("damage", [lambda d: b"", lambda d: d[:-9], lambda d: d[:-1] + b"\x7f"])
def test_resuming_from_a_damaged_checkpoint_is_refused_and_changes_nothing(damage):
    quick()
    last = Path("run/last.safetensors")
    last.write_bytes(damage(last.read_bytes()))
    before = {path: path.read_bytes() for path in Path("run").glob("[!.]*.*")}
    result = command("--resume", "run")
    assert result.returncode == 2 and "last.safetensors is damaged" in result.stderr
    assert before == {path: path.read_bytes() for path in before}


def test_too_few_descriptors_is_refused_with_the_remedy(start):
    run = start("--workers", 8, prefix=["sh", "-c", 'ulimit -n 30 && exec "$@"', "sh"])
    run.ends(2, "ulimit -n", saved=False)
    assert not Path("run").exists()


@pytest.mark.parametrize(("full", "remedy"), [("/dev/shm", "--shm-size"), (".", "--run-dir")])
def test_a_small_disk_or_shared_memory_is_refused_with_the_remedy(full, remedy):
    """In a mount namespace of its own, where a tiny file system covers the real one."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("mount namespaces are not allowed here")
    script = f'mount -t tmpfs -o size=256k tmpfs {full} && cd "$PWD" && exec "$@"'
    line = ["unshare", "-rm", "sh", "-c", script, "sh", *MAIN, "--env", "CartPole-v1"]
    result = subprocess.run(line, capture_output=True, text=True)
    assert result.returncode == 2 and remedy in result.stderr and "bytes of" in result.stderr


@pytest.mark.parametrize(("quota", "workers"), [(50_000, 1), (150_000, 2)])
def test_the_worker_count_fits_a_fractional_cpu_quota(quota, workers, monkeypatch):
    real_open, real_exists, name = open, os.path.exists, "/sys/fs/cgroup/cpu.max"
    Path("cpu.max").write_text(f"{quota} 100000\n")
    with monkeypatch.context() as patch:
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
        patch.setattr(os.path, "exists", lambda path: path == name or real_exists(path))
        patch.setattr("builtins.open", lambda p, *a: real_open("cpu.max" if p == name else p, *a))
        settings = with_worker_counts(Settings.from_values({}))
    assert settings.machine.workers == workers


def test_status_tells_running_from_dead_from_ended(start):
    def status():
        return json.loads(command("status", "run", "--json").stdout)

    run = start()
    wait_for(lambda: any(row["steps"] for row in metrics(source="run")))
    assert (found := status())["state"] == "running" and found["steps"] > 0
    run.process.kill()
    run.ends(-signal.SIGKILL)
    with Path("run/metrics.jsonl").open("a") as file:
        file.write('{"source": "run", "ste')  # as if it was killed in mid-row
    assert status()["state"] == "dead" and "--resume" in command("status", "run").stdout
    again = start(resume=True)
    wait_for(lambda: "Resuming" in again.text() and status()["state"] == "running")
    again.progress()
    again.stop()
    assert ((found := status())["state"], found["stop_reason"]) == ("ended", "terminated")
    assert command("status", "nowhere").returncode == 2
