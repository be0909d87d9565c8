"""How often a GPU worker waits for its device, counted on a pretend one."""

import pytest
import torch

from a3c.algorithms.a3c import A3C
from a3c.experience.actor import Actor
from a3c.runtime.counters import Count
from tests.runtime.gpu_cases import CASES, STEPS, worker_builder
from tests.runtime.pretend_gpu import PretendGPU
from tests.support import quick

ROLLOUTS, GROUPS = 3, 2
pytestmark = pytest.mark.usefixtures("pretend_gpus")


def extra_waits(**options):
    """The waits beyond one for each acting step and each update, between two reports."""
    build = worker_builder(**options)
    with PretendGPU() as gpu:
        worker = build()
        counters, shared_model = worker.counters, worker.local.shared_model
        updates, before = counters.total(Count.UPDATES), shared_model.weights.clone()
        gpu.waits.clear()
        for _ in range(ROLLOUTS):
            worker.work()
        waits, updates = list(gpu.waits), counters.total(Count.UPDATES) - updates
        worker.close()
    assert updates and not counters.total(Count.SKIPPED_UPDATES)
    assert shared_model.moments.any() and not torch.equal(shared_model.weights, before)
    acting = [each for each in waits if each.endswith("step > step > wait")]
    updating = [each for each in waits if each.endswith("__call__ > wait")]
    assert (len(acting), len(updating)) == (ROLLOUTS * STEPS * GROUPS, updates)
    return [each for each in waits if each not in {*acting, *updating}]


@pytest.mark.parametrize("case", CASES)
def test_a_worker_waits_once_a_step_and_once_an_update(case):
    assert not extra_waits(**CASES[case])


@pytest.mark.parametrize(("env", "algo"), [("Pendulum-v1", "a3c"), ("CartPole-v1", "eqn")])
def test_a_choice_network_adds_no_wait(env, algo):
    quick(env, algo=algo, total_steps=1)
    assert not extra_waits(env=env, basis=["run", "run"], hold=2)


def planted(monkeypatch, fault):
    real = A3C.value_loss
    monkeypatch.setattr(A3C, "value_loss", lambda *arguments: fault(real(*arguments)))


@pytest.mark.parametrize(
    "wait",
    [
        bool,
        lambda x: x.item(),
        lambda x: x.tolist(),
        lambda x: x.cpu(),
        lambda x: x.numpy(force=True),
        lambda x: x[None][x[None] > 0],
        lambda x: torch.ones(2).to(x.device),
    ],
)
def test_a_planted_wait_is_found(wait, monkeypatch):
    planted(monkeypatch, lambda loss: (wait(loss), loss)[1])
    assert len(extra_waits()) == ROLLOUTS


def test_a_tensor_left_on_the_host_is_found(monkeypatch):
    planted(monkeypatch, lambda loss: (loss * torch.ones(2)).sum())
    with pytest.raises(RuntimeError, match="different devices"):
        extra_waits()


def test_one_group_is_sent_to_the_device_before_the_other_steps(monkeypatch):
    ahead, real = [], Actor.step
    actors = []

    def step(actor):
        actors.append(actor)
        ahead.append(all(each._decided for each in actors))
        return real(actor)

    monkeypatch.setattr(Actor, "step", step)
    extra_waits()
    assert len(set(actors)) == 2 and ahead[-8:] == [True] * 7 + [False]


def test_two_groups_give_the_rollout_of_one_batch():
    rollouts = []
    for gpu in (0, -1):
        build = worker_builder(gpu_ids=gpu, initial_std=1e-9, lr=1e-12, stack_frames=2)
        with PretendGPU():
            worker = build()
            worker.algorithm.learn = lambda rollout, update: rollouts.append(rollout)
            worker.work()
            worker.close()
    two, one = rollouts
    assert two.filler.any() and (two.filler == one.filler).all()
    assert two.rewards == pytest.approx(one.rewards, abs=1e-4)
    for parts in (
        [r.observations for r in rollouts],
        [[*r.memory.slots.values()] for r in rollouts],
    ):
        torch.testing.assert_close(*parts, atol=1e-3, rtol=0)
