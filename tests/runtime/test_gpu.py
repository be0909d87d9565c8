"""Tests that need a GPU. `python -m benchmarks.gpu` runs them too."""

import psutil
import pytest
import torch

import a3c
from a3c.runtime.counters import Count
from examples.auxiliary_loss import NextObservation
from examples.recurrent_core import MinGRU
from examples.vtrace import VTrace
from tests.api.test_spaces import options_of, trains_saves_loads_and_acts, value_method_on
from tests.commands import python
from tests.runtime.gpu_cases import CASES, worker_builder
from tests.support import VALUE_METHODS, Cue, quick, weights

MIRROR = "a3c/Mirror-v0"
USUAL_BATCH = {"envs_per_worker": 16}
pytestmark = pytest.mark.skipif(not torch.cuda.device_count(), reason="there is no GPU")


@pytest.mark.parametrize("algo", ["a3c", "ppo"])
@pytest.mark.parametrize("gpu_ids", [[0], [0, -1]])
def test_gpu_workers_teach_the_shared_model(algo, gpu_ids):
    quick(
        "a3c/Recall-v0",
        algo=algo,
        gpu_ids=gpu_ids,
        workers=2,
        debug=False,
        total_steps=150_000,
        **USUAL_BATCH,
    )
    assert a3c.evaluate("run").mean_return >= 0.9


def test_a_gpu_worker_makes_the_same_first_update_to_the_statistics():
    for name, gpu in (("cpu", -1), ("gpu", 0)):
        quick("Pendulum-v1", gpu_ids=gpu, num_steps=1, total_steps=1, run_dir=name, **USUAL_BATCH)
    cpu, gpu = (weights(f"{name}/last.safetensors") for name in ("cpu", "gpu"))
    torch.testing.assert_close(gpu["normalizer.moments"], cpu["normalizer.moments"])


@pytest.mark.parametrize("policy", ["gaussian", "state-gaussian", "beta"])
def test_every_part_of_a_network_runs_on_the_gpu(policy):
    options = {"policy": policy, "stack_frames": 2, "separate_critic": True, "algo": "ppo"}
    trains_saves_loads_and_acts("nested", "dict", "info", gpu_ids=0, **options)


@pytest.mark.parametrize("algo", VALUE_METHODS)
def test_every_value_method_runs_on_the_gpu(algo):
    value_method_on("nested", algo, gpu_ids=0, **options_of(algo))


@pytest.mark.parametrize("mode", [{"hold": 2}, {"choice_mode": "blend"}, {"choice_mode": "labels"}])
def test_a_choice_network_trains_on_the_gpu_and_resumes_on_the_cpu(mode):
    for world in (0, 1):
        quick(MIRROR, env_kwargs={"world": world}, total_steps=15_000, lr=3e-3, run_dir=f"{world}")
    quick(MIRROR, basis=["0", "1"], lr=5e-3, total_steps=30_000, gpu_ids=0, **USUAL_BATCH, **mode)
    quick(None, resume="run", total_steps=31_000, gpu_ids=-1)
    assert a3c.evaluate("run", 30).mean_return >= 17


@pytest.mark.parametrize("core", ["gru", MinGRU])
def test_other_cores_learn_on_the_gpu(core):
    quick("a3c/Recall-v0", core=core, gpu_ids=0, total_steps=60_000, **USUAL_BATCH)
    assert a3c.evaluate("run").mean_return >= 0.9


@pytest.mark.parametrize(
    ("env", "options"),
    [
        (
            "a3c/Catch-v0",
            {"algo": "daac", "aux": ["rnd", "icm", "unreal"], "precision": "bfloat16"},
        ),
        ("Pendulum-v1", {"algo": VTrace, "aux": NextObservation, "caution": 1, "thrift": 0.1}),
        ("Pendulum-v1", {"config": "textbook-ppo", "num_steps": 64}),
        ("a3c/Maze-v0", {"algo": "imitation", "model": "vin"}),
    ],
    ids=["daac", "examples", "textbook", "imitation"],
)
def test_parts_and_plugins_run_on_the_gpu(env, options):
    result = quick(env, gpu_ids=0, **options)
    assert result.updates and not result.skipped_updates


@pytest.mark.parametrize("case", CASES)
def test_cuda_itself_finds_no_wait_but_those_for_downloads(case):
    worker = worker_builder(**CASES[case])()
    torch.cuda.set_sync_debug_mode("error")  # it lets an event be waited for, and nothing else
    try:
        for _ in range(3):
            worker.work()
    finally:
        torch.cuda.set_sync_debug_mode("default")
        worker.close()
    assert worker.counters.total(Count.UPDATES) > 3
    assert not worker.counters.total(Count.SKIPPED_UPDATES)


@pytest.mark.parametrize(
    ("env", "options", "least"),
    [
        ("a3c/Catch-v0", {"model": "impala", "core": "none", "total_steps": 60_000}, 3),
        ("Pendulum-v1", {"algo": "sac", "total_steps": 16_000, "replay_ratio": 128}, -400),
        (Cue, {"algo": "dqn", "prioritized": True, "total_steps": 10_000, "replay_ratio": 32}, 3.9),
    ],
    ids=["impala", "sac", "dqn"],
)
def test_the_defaults_for_a_gpu_learn(env, options, least):
    quick(env, gpu_ids=0, **options)
    assert a3c.evaluate("run", 30, env=env).mean_return >= least


class KillOnce(a3c.Callback):
    """Kills the worker, and stops the run once another has taken its place and learned."""

    killed_at = None

    def on_evaluation(self, run, evaluation):
        if self.killed_at is None:
            family = psutil.Process().children(recursive=True)
            (worker,) = (each for each in family if "worker-0" in " ".join(each.cmdline()))
            worker.kill()
            self.killed_at = evaluation.steps
        elif evaluation.steps > self.killed_at + 20_000:
            run.stop()


def test_a_killed_gpu_worker_restarts_and_the_main_process_has_not_used_cuda():
    result = python("""
import a3c, torch
from tests.runtime.test_gpu import KillOnce
run = a3c.train("CartPole-v1", gpu_ids=0, workers=1, max_time=90, callbacks=KillOnce, quiet=True)
print(run.stop_reason, run.restarts, torch.cuda.is_initialized())
""")
    assert result.stdout.split() == ["callback", "1", "False"], result.stderr


def test_a_run_that_needs_more_than_the_gpu_has_is_refused():
    with pytest.raises(a3c.UsageError, match="bytes on cuda:0"):
        quick("PongNoFrameskip-v4", gpu_ids=0, model="impala", envs_per_worker=4096, num_steps=32)
