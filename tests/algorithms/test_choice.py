import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import a3c
from a3c.experience.collecting import collect
from a3c.runtime.shared_model import LocalModel, SharedModel
from tests.commands import command
from tests.support import TWO_PASSES, metrics, new_actor, parts, quick, weights

MIRROR = "a3c/Mirror-v0"
# A step's reward depends on that step's action alone, so a short horizon learns it soonest.
BRISK = {"gamma": 0.3, "num_steps": 4, "lr": 1e-2}


@pytest.fixture(scope="session")
def specialists(tmp_path_factory):
    """By whether actions are continuous: one model for each world, with unlike networks."""
    folder, found = tmp_path_factory.mktemp("bases"), {}
    for continuous in (False, True):
        found[continuous] = [str(folder / f"{continuous}-{world}") for world in (0, 1)]
        networks = {"lstm": False}, {"hidden_size": 16, "algo": "ppo"} | TWO_PASSES["ppo"]
        for world, network in enumerate(networks):
            kwargs = {"world": world, "continuous": continuous}
            run = found[continuous][world]
            quick(MIRROR, env_kwargs=kwargs, total_steps=3000, run_dir=run, **BRISK | network)
    return found


def chosen(specialists, continuous=False, **options):
    usual = {"basis": specialists[continuous], "env_kwargs": {"continuous": continuous}}
    usual |= {"hidden_size": 16} | BRISK | TWO_PASSES.get(options.get("algo"), {})
    if options.get("choice_mode") == "labels":  # which learns from no reward
        usual = {name: usual[name] for name in usual.keys() - {"gamma", *TWO_PASSES["ppo"]}}
    return quick(MIRROR, **usual | options)


@pytest.mark.parametrize(
    ("mode", "algo", "continuous"),
    [
        ("switch", "a3c", False),
        ("switch", "ppo", True),
        ("blend", "a3c", True),
        ("blend", "ppo", False),
        ("labels", "a3c", False),
        ("labels", "ppo", True),
    ],
)
def test_choosing_solves_what_no_basis_can(specialists, mode, algo, continuous):
    chosen(specialists, continuous, choice_mode=mode, algo=algo, total_steps=3000)
    result = a3c.evaluate("run", 30, compare_bases=True)
    assert result.mean_return >= 19
    assert max(basis.mean_return for basis in result.bases) <= 15
    assert a3c.evaluate("run", 30, chooser="random").mean_return <= 17
    assert sum(result.shares) == pytest.approx(1)
    assert (result.labels.hit_ratio == 1) if mode == "labels" else result.labels is None


def test_a_free_blend_starts_as_the_average_and_can_go_beyond_its_bases(specialists):
    chosen(specialists, True, choice_mode="blend", blend_freely=True, total_steps=1)
    policy, head = a3c.load("run"), "chooser.head.linear"
    observation = policy.make_env().reset(seed=0)[0]
    first, second = (a3c.load(name).act(observation)[0] for name in specialists[True])
    policy.agent.get_parameter(f"{head}.weight").data.zero_()
    for outputs, shares in (([0, 0], [0.5, 0.5]), ([-0.2, -0.6], [0.75, 0.25])):
        policy.agent.get_parameter(f"{head}.bias").data = torch.tensor(outputs).float()
        policy.reset()
        expected = (0.5 + outputs[0]) * first + (0.5 + outputs[1]) * second
        assert policy.act(observation)[0] == pytest.approx(expected, abs=1e-5)
        assert policy.report["shares"] == pytest.approx(shares)


def test_bases_keep_their_bytes_and_live_on_inside_the_model():
    for name in "ab":
        quick(run_dir=name, seed=ord(name))  # CartPole, so that they have running statistics
    bases = [weights(f"{name}/best.safetensors") for name in "ab"]
    quick(basis=["a", "b", "a"], workers=2, debug=False, total_steps=1000)
    for name in "ab":
        shutil.rmtree(name)
    quick(None, resume="run", total_steps=2500)
    quick(None, load="run", run_dir="warm")
    for file in ("run/last.safetensors", "run/best.safetensors", "warm/last.safetensors"):
        saved = weights(file)
        for index, basis in enumerate([*bases, bases[0]]):
            for name, tensor in basis.items():
                assert saved[f"bases.{index}.{name}"].numpy().tobytes() == tensor.numpy().tobytes()
    assert len(a3c.evaluate("run", 2).shares) == 3


def test_every_replica_reads_one_shared_copy_of_the_bases(specialists):
    chosen(specialists)
    first, second = a3c.load("run"), a3c.load("run")
    shared_model = SharedModel(first.agent, first.spec.settings.optimizer, 2)
    copies = [LocalModel(policy.agent, shared_model).agent for policy in (first, second)]
    for ours, theirs in zip(*(agent.bases.parameters() for agent in copies), strict=True):
        assert ours.is_shared() and ours.data_ptr() == theirs.data_ptr()
    assert set(first.agent.parameter_groups()["main"]) <= set(first.agent.chooser.parameters())


@pytest.mark.parametrize("explore", [True, False])
@pytest.mark.parametrize(
    ("options", "route"),
    [({}, [0, 1]), ({"choice_mode": "labels", "route": [1, 0]}, [1, 0])],
)
def test_training_and_evaluation_route_alike_to_bases_with_their_own_memory(
    specialists, options, route, explore
):
    chosen(specialists, True, total_steps=1, **options)
    agent = a3c.load("run").agent
    torch.nn.init.normal_(agent.chooser.head.linear.weight, std=3)
    actor = new_actor(parts(MIRROR, env_kwargs={"continuous": True})[0], agent, 1, explore=explore)
    alone, used = [a3c.load(name) for name in specialists[True]], set()
    for _ in range(100):
        observation = actor.envs._instances[0].observation
        proposals = [policy.act(observation) for policy in alone]
        with torch.inference_mode():
            step = actor.step()
        used.add(basis := route[step.decision.sample["discrete"].item()])
        assert step.decision.action["continuous"].item() == pytest.approx(
            proposals[basis], abs=1e-5
        )
        for policy in alone if step.filler[0] else ():
            policy.reset()
    assert used == {0, 1}


def test_a_held_choice_lasts_and_carries_no_policy_gradient(specialists):
    chosen(specialists, hold=3, total_steps=1)
    agent = a3c.load("run").agent
    rollout = collect(new_actor(parts(MIRROR)[0], agent, 8), 42)
    choices = rollout.samples["discrete"][..., 0]
    free = rollout.observations["mask"][:-1].all(-1)
    # An episode has 20 steps and a filler, and the next begins with a free choice.
    assert free[:, 0].nonzero().flatten().tolist() == list(range(0, 42, 3))
    assert (choices == choices[::3].repeat_interleave(3, 0)).all() and choices.unique().numel() == 2
    parameters = agent.chooser.unroll(rollout.observations, rollout.unrolling_memory()).parameters
    logs = parameters["discrete"].log_softmax(-1)[: choices.numel()].gather(1, choices.view(-1, 1))
    assert ((logs.view_as(free) == 0) == ~free).all()


def test_labels_never_reach_the_network(specialists):
    chosen(specialists, choice_mode="labels")
    rollout = collect(new_actor(parts(MIRROR)[0], a3c.load("run").agent), 4)
    assert rollout.labels is not None
    assert rollout.observations.keys() == {"vector", "proposed_discrete"}
    assert rollout.observations["vector"].shape[-1] == 4 + 2 * 2


def test_a_choice_network_can_be_a_basis(specialists):
    chosen(specialists, total_steps=3000, run_dir="inner")
    chosen(specialists, basis=[specialists[False][0], "inner"], total_steps=3000)
    assert a3c.evaluate("run", 20).mean_return >= 19


def test_compare_bases_and_trace_from_the_command_line(specialists):
    chosen(specialists, choice_mode="labels", total_steps=2000)
    flags = ["eval", "run", "--episodes", "52", "--compare-bases", "--trace", "t.csv"]
    result = json.loads(command(*flags, "--json").stdout)
    alone = a3c.evaluate(specialists[False][1], 52, env_kwargs={"world": None})
    assert result["bases"][1]["returns"] == list(alone.returns)
    assert result["labels"]["commonest_ratio"] == 0.5
    with Path("t.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(int(r["episode"]), int(r["step"])) for r in rows] == list(np.ndindex(52, 20))
    assert np.mean([row["choice"] == "1" for row in rows]) == pytest.approx(result["shares"][1])
    assert sum(float(row["reward"]) for row in rows) == sum(result["returns"])
    assert "basis 1:  50% of the steps; alone" in command(*flags).stdout


def test_a_second_task_feeds_the_same_model_and_is_reported_apart():
    quick("CartPole-v1", env2="CartPole-v0", workers2=2, total_steps=2000)
    envs = [metrics(source=f"worker-{rank}")[-1]["env"] for rank in range(3)]
    assert envs == ["CartPole-v1", "CartPole-v0", "CartPole-v0"]
    assert {"mean_return", "env2_mean_return"} <= metrics(source="test")[-1].keys()
    assert metrics(source="run")[-1]["env2_mean_return"] > 0
    assert weights()["normalizer.moments"][0, 0] == metrics(source="run")[-1]["steps"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env_kwargs": {"continuous": True}}, "basis .* cannot play .*: its actions are Discrete"),
        ({"action_repeat": 2}, "needs its own --action-repeat, 1"),
        ({"env2": "CartPole-v1"}, "--env2 CartPole-v1 does not fit .*observations"),
        ({"choice_mode": "blend", "hold": 2}, "--hold needs"),
        ({"choice_mode": "labels", "route": [0, 2]}, "--route counts"),
        ({"choice_mode": "blend", "blend_each_action": True}, "continuous actions"),
        ({"choice_mode": "blend", "blend_freely": True}, "continuous actions"),
        ({"blend_freely": True}, "--blend-freely needs"),
    ],
)
def test_misfits_are_refused_before_anything_is_created(specialists, options, message):
    with pytest.raises(a3c.UsageError, match=message):
        chosen(specialists, **options)
    assert not Path("run").exists()


def test_labels_must_exist_and_be_routed(specialists):
    quick(run_dir="pole")
    with pytest.raises(a3c.UsageError, match="label"):
        quick(basis=["pole", "pole"], choice_mode="labels")
    with pytest.raises(a3c.UsageError, match="gave label 1"):
        chosen(specialists, choice_mode="labels", route=[0])
    with pytest.raises(a3c.UsageError, match="for choice networks"):
        a3c.evaluate("pole", compare_bases=True)
