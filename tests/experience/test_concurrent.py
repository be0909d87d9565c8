"""Environments that step at the same time."""

import dataclasses
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import a3c
from a3c.experience.actor import Actor
from a3c.experience.collecting import collect
from a3c.experience.concurrent_envs import ThreadVectorEnv
from a3c.experience.gymnasium_envs import GymnasiumVectorEnv
from tests.experience.simulators import Fragile, Ported, Shared, Straggler
from tests.support import Clock, metrics, new_actor, parts, quick, same, seasoned, wait_for, weights

WAITING = {"env": "a3c/Inventory-v0", "env_kwargs": {"wait": 0.02}, "max_episode_length": 5}


def test_every_back_end_gives_the_same_weights_and_scores():
    names = "gymnasium", "threads", "processes"
    runs = [
        quick("a3c/Doors-v0", backend=name, envs_per_worker=3, total_steps=200, run_dir=name)
        for name in names
    ]
    assert [run.backend for run in runs] == list(names)
    first, *others = (weights(f"{name}/last.safetensors") for name in names)
    assert all(same(first, other) for other in others)
    assert len({a3c.evaluate(name, 6, stochastic=True).returns for name in names}) == 1


def test_a_simulator_that_waits_gets_processes_and_more_environments():
    usual = {"backend": "auto", "debug": False, "total_steps": 300, "hidden_size": 8}
    assert quick(**WAITING, **usual, workers=2, algo="dqn").backend == "processes"
    assert a3c.load("run").spec.settings.machine.envs_per_worker > 8
    assert a3c.evaluate("run", 3).backend == "processes"
    assert a3c.check("a3c/Inventory-v0", max_episode_length=1, workers=2).backend == "gymnasium"


class Dawdling(GymnasiumVectorEnv):
    """Leaves a random half of its environments busy."""

    def step(self, actions, idle=None):
        busy = self.random.random(len(actions)) < 0.5
        busy[self.random.integers(len(busy))] = False
        for i in np.flatnonzero(~busy):  # it must play the action that it was first given
            assert self.given.pop(i, actions[i]) == actions[i]
        self.given = {i: actions[i] for i in np.flatnonzero(busy)} | self.given
        return super().step(actions, busy)._replace(busy=busy)


@given(st.integers(1, 5), st.integers(1, 6), st.integers(0, 99))
@settings(max_examples=15)
def test_a_rollout_has_each_environments_own_steps_whoever_was_busy(length, steps, seed):
    task, algorithm = parts(lambda: Clock(length), stack_frames=2, feedback=True, hidden_size=8)
    agent, envs = seasoned(algorithm.build_agent()), Dawdling(task, 3, 0, lambda: None)
    envs.random, envs.given, logits = np.random.default_rng(seed), {}, []
    with torch.inference_mode():
        actor = Actor(envs, task.spaces, agent, explore=True)
    rollouts = [collect(actor, steps) for _ in range(5)]
    for rollout in rollouts:
        assert len(rollout.valid) == steps
        outputs = agent.unroll(rollout.observations, rollout.unrolling_memory())
        logits.append(outputs.parameters["discrete"].view(steps + 1, 3, 2)[:-1])
    for env in range(3):
        own = [
            (r, t, row)
            for r, row in zip(rollouts, logits, strict=True)
            for t in np.flatnonzero(r.valid[:, env])
        ]
        alone = a3c.Policy(agent, algorithm.spec, {})
        for count, (rollout, t, row) in enumerate(own):
            now, vectors = count % length, rollout.observations["vector"][:, env]
            assert vectors[t : t + 2, 1].tolist() == [now, now + 1] and rollout.rewards[t, env] == 1
            assert rollout.ended[t, env] == (now == length - 1)
            if not now:
                alone.reset()
            expected = alone.probabilities([now], reward=1)
            assert row[t, env].softmax(0).tolist() == pytest.approx(expected.tolist(), abs=1e-6)
            alone.act([now], np.eye(2)[rollout.samples["discrete"][t, env, 0]], reward=1)


def test_the_others_go_on_without_a_straggler():
    task, algorithm = parts(Straggler)
    task = dataclasses.replace(task, skips_stragglers=True)
    with closing(ThreadVectorEnv(task, 4, 1, lambda: None)) as envs, torch.inference_mode():
        actor = Actor(envs, task.spaces, algorithm.build_agent(), True)
        steps = collect(actor, 30).valid.sum(0)
        assert steps[0] == 0 and steps[1:].all()
        Path("go on").touch()
        wait_for(lambda: collect(actor, 3).valid[:, 0].any())


@pytest.mark.parametrize("fault", ["crash", "hang", "raise"])
def test_a_fault_costs_its_episode_and_leaves_no_process(fault, monkeypatch):
    unneeded = gym.envs.registration.EnvSpec("NeedsTorch-v0", Clock)
    monkeypatch.setitem(gym.registry, unneeded.id, unneeded)
    task, algorithm = parts(Fragile, env_kwargs={"fault": fault})
    before = {*psutil.Process().children(recursive=True)}
    actor = new_actor(dataclasses.replace(task, timeout=2), algorithm.build_agent(), 2, "processes")
    with closing(actor.envs):
        rollout = collect(actor, 9)
        family = {*psutil.Process().children(recursive=True)} - before
    ((step, env, error),) = rollout.failures
    assert {"crash": "died", "hang": "no answer", "raise": "broken"}[fault] in str(error)
    assert (step, env) == (1, 0) and rollout.valid[3:6, 0].all() and rollout.valid[:, 1].sum() == 7
    assert not any(info["has_torch"] for info in rollout.infos)
    pids = [process.pid for process in family] + [int(Path("helper").read_text())]
    wait_for(lambda: not any(map(is_running, pids)))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_an_index_lets_simulators_that_need_a_port_run_side_by_side():
    result = quick(Ported, debug=False, workers=2, envs_per_worker=3, total_steps=100)
    assert result.workers == 2 and not result.failed_episodes and not result.restarts
    assert a3c.load("run").spec.settings.machine.envs_per_worker == 3


def test_a_simulator_with_one_world_can_have_many_processes_and_takes_attributes():
    class Longer(a3c.Callback):
        def on_start(self, run):
            run.set_env_attr("length", 6)

    quick(Shared, backend="processes", envs_per_worker=3, total_steps=60, callbacks=[Longer()])
    assert metrics(source="worker-0")[0]["mean_return"] == 1 + 2 + 3 + 4 + 5 + 6
    assert a3c.evaluate("run", 3, env=Shared).returns == (1 + 2 + 3 + 4 + 5,) * 3
