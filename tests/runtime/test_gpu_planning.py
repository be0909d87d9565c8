"""What `--gpu-ids` picks and refuses. No GPU is needed."""

import pytest

from a3c import UsageError
from a3c.runtime import gpus
from tests.runtime.gpu_cases import planned

PONG = "PongNoFrameskip-v4"


@pytest.fixture(autouse=True)
def _sixteen_cores(pretend_gpus, monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 16)
    monkeypatch.setattr("a3c.runtime.machine.process_bytes", lambda: 0)
    monkeypatch.setattr("a3c.runtime.machine.free_memory", lambda: 2**37)
    monkeypatch.setattr("a3c.api.simulators._is_slow", lambda task: False)


def test_workers_are_dealt_round_the_devices():
    job, _ = planned(workers=5, gpu_ids=[2, 0, -1])
    assert [each.device for each in job.placements] == [
        "cuda:2",
        "cuda:0",
        "cpu",
        "cuda:2",
        "cuda:0",
    ]
    assert not job.optimizer.shared_optimizer


def test_a_native_simulator_gets_few_workers_and_threads_on_every_core():
    job, _ = planned(env=PONG)
    assert len(job.placements) == gpus.MOST_WORKERS_PER_GPU
    assert sum(each.task.threads for each in job.placements) >= 16


def test_a_python_simulator_gets_a_worker_a_core_as_far_as_the_memory_goes():
    counts = [len(planned(env="Taxi-v4", gpu_ids=ids)[0].placements) for ids in ([0], [0, 1, 2])]
    assert counts == [5, 15]


@pytest.mark.parametrize(("algo", "batch"), [("a3c", "envs_per_worker"), ("sac", "batch_size")])
def test_batches_and_the_rate_grow_unless_the_user_picks_the_batch(algo, batch):
    cpu, gpu, picked = (
        planned(algo=algo, workers=2, **options)[0].settings
        for options in ({"gpu_ids": -1}, {}, {batch: 10})
    )
    assert (gpu[batch], gpu["lr"]) == (4 * cpu[batch], 2 * cpu["lr"])
    assert (picked[batch], picked["lr"]) == (10, cpu["lr"])


def test_a_batch_that_cannot_fit_is_refused():
    planned(env=PONG, model="impala")
    with pytest.raises(UsageError, match=r"bytes on cuda:0 .* --envs-per-worker"):
        planned(env=PONG, model="impala", num_steps=64)


@pytest.mark.parametrize(
    ("options", "told"), [({}, True), ({"algo": "sac"}, True), ({"env": PONG}, False)]
)
def test_a_small_network_is_pointed_out(options, told):
    assert any("too small" in text for text in gpus.warnings(*planned(**options))) == told
