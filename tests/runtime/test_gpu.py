import pytest
import torch

import a3c
from a3c.runtime import machine
from a3c.settings import Settings
from tests.support import parts, quick, weights

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def test_workers_are_dealt_round_the_devices(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    settings = Settings.from_values({"workers": 5, "gpu_ids": [2, 0, -1]})
    posts = machine.assign_posts(settings, (parts("CartPole-v1")[0],))
    assert [post.device for post in posts] == ["cuda:2", "cuda:0", "cpu", "cuda:2", "cuda:0"]


@needs_gpu
@pytest.mark.parametrize("algo", ["a3c", "ppo"])
@pytest.mark.parametrize("gpu_ids", [[0], [0, -1]])
def test_gpu_workers_teach_the_shared_model(algo, gpu_ids):
    quick("a3c/Recall-v0", algo=algo, gpu_ids=gpu_ids, workers=2, debug=False, total_steps=150_000)
    assert a3c.evaluate("run").mean_return >= 0.9


@needs_gpu
def test_a_gpu_worker_makes_the_same_first_update_to_the_statistics():
    for name, gpu in (("cpu", -1), ("gpu", 0)):
        quick("Pendulum-v1", gpu_ids=gpu, num_steps=1, total_steps=1, run_dir=name)
    cpu, gpu = (weights(f"{name}/last.safetensors") for name in ("cpu", "gpu"))
    torch.testing.assert_close(gpu["normalizer.moments"], cpu["normalizer.moments"])
