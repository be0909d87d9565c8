"""ONNX Runtime, in a process that cannot import torch, against `policy.act`."""

import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

import a3c
from a3c.runs.model_file import read_model, write_model
from a3c.spaces.structure import leaves, pick
from tests.api.test_spaces import IMAGE, Strict
from tests.api.test_task_defaults import Board
from tests.commands import command
from tests.support import ROOT, quick

pytest.importorskip("onnxscript")

# Episodes are played side by side, and those that end leave the batch: so its size varies.
REPLAY = """
import pickle, sys
sys.modules["torch"] = None
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("policy.onnx")
episodes = sorted(pickle.load(open("episodes.pickle", "rb")), key=len, reverse=True)
names = [output.name for output in session.get_outputs()]
state = {i.name: np.zeros((3, i.shape[1]), "f") for i in session.get_inputs() if i.name == "state"}
for t in range(len(episodes[0])):
    inputs, wanted = zip(*(episode[t] for episode in episodes if t < len(episode)))
    feed = {name: np.stack([each[name] for each in inputs]) for name in inputs[0]}
    feed |= {name: rows[: len(inputs)] for name, rows in state.items()}
    found = dict(zip(names, session.run(None, feed)))
    state = {name: found["next_state"] for name in state}
    for name in wanted[0]:
        expected = np.stack([each[name] for each in wanted])
        np.testing.assert_allclose(found[name], expected, rtol=0, atol=1e-4, err_msg=name)
        assert found[name].shape == expected.shape
        assert found[name].dtype == expected.dtype or not name.startswith("action")
"""


def named(role, space, value):
    return {
        ".".join((role, *map(str, path))): np.asarray(pick(value, path), leaf.dtype)
        for path, leaf in leaves(space, role)
    }


def assert_it_matches(model="run", env=None):
    policy, episodes = a3c.load(model, env=env), []
    task = policy.make_env()
    for seed in range(3):
        (observation, info), reward, over = task.reset(seed=seed), 0, False
        policy.reset()
        episodes.append([])
        while not over and len(episodes[-1]) < 30 + 5 * seed:
            inputs = named("observation", task.observation_space, observation)
            if "action_mask" in info:
                inputs["action_mask"] = info["action_mask"].astype(bool)
            if policy.agent.reads_reward:
                inputs["reward"] = np.float32(reward)
            action = policy.act(observation, inputs.get("action_mask"), reward=reward)
            report = {name: value for name, value in policy.report.items() if name != "backup"}
            episodes[-1].append((inputs, named("action", task.action_space, action) | report))
            observation, reward, terminated, truncated, info = task.step(action)
            over = terminated or truncated
    assert len({repr(outputs) for episode in episodes for _, outputs in episode}) > 1, "too dull"
    Path("episodes.pickle").write_bytes(pickle.dumps(episodes))
    signature = a3c.export(model, "policy.onnx")
    subprocess.run([sys.executable, "-c", REPLAY], check=True)
    return signature


def trained(env, run="run", **options):
    """Briefly, and then shaken, so that its actions depend on all that it sees."""
    quick(env, run_dir=run, **{"hidden_size": 32, "total_steps": 200} | options)
    model = read_model(path := Path(run, "best.safetensors"))
    for name, tensor in model.weights.items():
        if name.endswith(("head.linear.weight", "output.weight")) and "bases" not in name:
            tensor.copy_(torch.randn_like(tensor) / 4)
    write_model(path, model)
    return run


@pytest.mark.parametrize(
    ("env", "options", "stateful"),
    [
        ("Pendulum-v1", {"policy": "beta", "stack_frames": 3, "core": "gru"}, True),
        ("a3c/Catch-v0", {"aux": ["unreal", "rnd"], "stack_frames": 2}, True),
        ("Taxi-v4", {"algo": "dqn", "dueling": True, "noisy": True}, False),
        ("CartPole-v1", {"algo": "eqn"}, False),
        ("Taxi-v4", {"algo": "hdqn", "hold": 3, "max_episode_length": 40}, True),
        ("Pendulum-v1", {"algo": "ddpg"}, False),
        ("Pendulum-v1", {"algo": "sac"}, False),
    ],
    ids=str,
)
def test_each_kind_of_model(env, options, stateful):
    assert ("state" in assert_it_matches(trained(env, **options))) == stateful


def test_a_grid():
    quick(Board, stack_frames=2, total_steps=3000)
    assert "state" in assert_it_matches(env=Board)


def test_a_planner():
    """Trained in earnest: a shaken one makes the same move everywhere."""
    quick("a3c/Maze-v0", algo="imitation", model="vin", vin_steps=4, preset=True, total_steps=4000)
    assert "state" not in assert_it_matches()


def test_nested_spaces_keep_their_starts_bounds_and_types():
    spaces = gym.spaces
    seen = spaces.Dict(
        image=IMAGE,
        more=spaces.Tuple([spaces.MultiDiscrete([2, 3], start=[-1, 4]), spaces.MultiBinary(2)]),
        place=spaces.Box(-5, 5, (2, 2), np.float64),
    )
    played = spaces.Dict(
        a=spaces.Discrete(3, start=-1),
        b=spaces.Box(np.float32([0, 2]), np.float32([0.1, np.inf])),
        c=spaces.Tuple([spaces.MultiBinary(2), spaces.Box(0, 9, (1,), np.int32)]),
    )

    def env():
        return Strict(seen, played)

    assert assert_it_matches(trained(env), env)["observation.more.0"] == "int64 [batch, 2]"


@pytest.mark.parametrize(
    ("env", "options"), [("CartPole-v1", {"hold": 3}), ("Pendulum-v1", {"choice_mode": "blend"})]
)
def test_a_choice_network_holds_its_bases(env, options):
    bases = (
        trained(env, "a", feedback=True),
        trained(env, "b", model="mlp", hidden_size=None, seed=2),
    )
    assert "shares" in assert_it_matches(trained(env, basis=bases, **options))


def test_the_file_holds_only_the_policy_and_no_path_of_this_machine():
    quick(aux=["rnd", "icm", "unreal"], feedback=False, hidden_size=256, lstm=False, total_steps=1)
    result = command("export", "run", "--onnx", "policy.onnx")
    assert (result.returncode, result.stderr) == (0, "") and "int64 [batch]" in result.stdout
    data = Path("policy.onnx").read_bytes()
    assert len(data) < 1.1 * 4 * (5 * 256 + 257 * 256 + 257 * 2) and bytes(ROOT) not in data
    with pytest.raises(a3c.UsageError, match=r"\.onnx file"):
        a3c.export("run", "run/best.safetensors")
