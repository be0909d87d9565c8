"""Fitting the settings to the machine."""

import pytest
import torch

import a3c
from a3c.runtime.machine import wants_bfloat16
from a3c.runtime.optimizers import adam_momentum
from tests.support import quick


def adapted(run):
    values = a3c.load(run).blueprint.settings.values()
    return values["envs_per_worker"], values["lr"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"workers": 1}, (16, 1e-3)),
        ({"workers": 2}, (16, 1e-3)),
        ({"workers": 8}, (8, 5e-4)),
        ({"workers": 4, "env2": "CartPole-v0", "workers2": 4}, (8, 5e-4)),
        ({"workers": 8, "lr": 3e-3, "envs_per_worker": 5}, (5, 3e-3)),
    ],
)
def test_many_workers_change_only_what_the_user_left_open(options, expected):
    assert quick(**options).steps < 1000
    assert adapted("run") == expected


def test_a_resumed_or_repeated_run_is_not_adapted_twice():
    quick(workers=8)
    quick(None, resume="run", total_steps=1200)
    quick(None, config="run/config.toml", run_dir="again")
    assert adapted("run") == adapted("again") == (8, 5e-4)


def test_sixteen_workers_learn_from_their_stale_gradients():
    """Under --debug they take turns, so each gradient is fifteen updates old."""
    quick("a3c/Recall-v0", workers=16, total_steps=100_000)
    assert a3c.evaluate("run", 100).mean_return >= 0.95
    assert adam_momentum(16) == 0 < adam_momentum(2) < adam_momentum(1)


@pytest.mark.parametrize("feature", ["avx512_bf16", "bf16", "avx2"])
def test_bfloat16_is_chosen_only_where_it_pays(monkeypatch, feature):
    assert torch.cpu.get_capabilities().keys() & {"avx512_bf16", "bf16"}  # on x86, and on ARM
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {feature: True, "amx_bf16": False})
    assert wants_bfloat16("auto", 10**6, "cpu") == (feature != "avx2")
    assert not wants_bfloat16("auto", 10**4, "cpu") and not wants_bfloat16("float32", 10**6, "cpu")
    assert wants_bfloat16("bfloat16", 10, "cpu")
