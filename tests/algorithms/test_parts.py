"""Curiosity, UNREAL's tasks and DAAC: their targets, and where their gradients may not flow."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import a3c
from a3c.experience.collecting import collect
from a3c.parts.unreal.reward_windows import RewardWindows
from tests.algorithms.test_losses import gradients, learning
from tests.api.test_spaces import IMAGE, Strict
from tests.support import TWO_PASSES, Clock, metrics, new_actor, parts, quick, undrawn, weights


def reached(gradient):
    """The modules that a gradient touches, by the first word or two of their names."""
    names = [name.removeprefix("training_only.") for name, g in gradient.items() if g.any()]
    return {name.split(".")[0] for name in names}


def test_the_bonuss_return_runs_on_across_an_ending():
    values = {"aux": "rnd", "bonus_gamma": 0.5, "tau": 1}
    algorithm, agent, rollout = learning(lambda: Clock(2), 4, 1, **values)
    learner = algorithm.attach(agent, None)
    learner.parts[-1].bonuses = lambda *_: torch.tensor([[1.0], [2], [0], [8]])  # third: filler
    agent.training_only["critic_of_bonus"].forward = lambda features: torch.full((5, 1), 32.0)
    learner.estimate_targets(rollout, learner.unroll(rollout))
    returns = rollout.extras["bonus_returns"]
    assert returns[0].item() == 1 + 2 / 2 + 8 / 8 + 32 / 16


@pytest.mark.parametrize("aux", ["rnd", "icm"])
def test_a_bonus_changes_the_policys_gradient_but_not_the_tasks_value_or_return(aux):
    algorithm, agent, rollout = learning("CartPole-v1", aux=aux, normalize_rewards=False)
    muted = parts("CartPole-v1", aux=aux, bonus=0, normalize_rewards=False)[1]
    plain = parts("CartPole-v1", normalize_rewards=False)[1]
    full, none, without = (gradients(each, agent, rollout)[0] for each in (algorithm, muted, plain))
    assert reached(full) == {"trunk", "head", "critic", aux, "critic_of_bonus"}
    assert not torch.allclose(full["head.linear.weight"], none["head.linear.weight"])
    for name in (name for name in full if name.startswith(("trunk", "head", "critic.2"))):
        torch.testing.assert_close(none[name], without[name])


def test_curiosity_learns_from_a_rollout_once_and_its_target_never():
    found = gradients(*learning("CartPole-v1", algo="ppo", aux="rnd"))
    assert ["rnd" in reached(gradient) for gradient in found] == [True] + [False] * 7
    quick(aux="rnd", total_steps=300)
    first = weights()
    with undrawn():
        a3c.train(resume="run", total_steps=900, debug=True, quiet=True)
    changed = {k for k, v in weights().items() if not torch.equal(v, first[k])}
    assert any("rnd.predictor" in k for k in changed) and any("rnd.target" in k for k in first)
    assert not any("rnd.target" in name for name in changed)


@pytest.mark.parametrize("algo", ["a3c", "ppo", "daac"])
def test_logged_returns_are_the_tasks_own_with_the_parts_beside_them(algo):
    options = {"num_steps": 8, "envs_per_worker": 4, "total_steps": 40} | TWO_PASSES.get(algo, {})
    quick(Clock, algo=algo, aux=["icm", "rnd", "unreal"], **options)
    row = metrics(source="worker-0")[0]
    assert row["mean_return"] == 3 and row["rnd_bonus"] > 0 and row["icm_bonus"] > 0
    assert {"rnd_loss", "icm_loss", "value_replay_loss", "reward_prediction_loss"} <= row.keys()


@pytest.mark.parametrize(
    "actions",
    [
        gym.spaces.Discrete(3, start=2),
        gym.spaces.Dict(a=gym.spaces.MultiDiscrete([2, 3]), b=gym.spaces.Box(0, np.inf, (2,))),
    ],
)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_every_part_takes_images_and_any_actions(actions, precision):
    seen = gym.spaces.Dict(image=IMAGE, place=gym.spaces.Discrete(3))
    options = {"algo": "daac", "aux": ["rnd", "icm", "unreal"], "value_epochs": 1, "minibatches": 2}
    options |= {"hidden_size": 8, "envs_per_worker": 2, "num_steps": 6, "total_steps": 20}
    result = quick(lambda: Strict(seen, actions), precision=precision, stack_frames=2, **options)
    assert result.updates and not result.skipped_updates
    assert ("pixel_control_loss" in metrics(source="worker-0")[0]) == (actions.shape == ())


def test_daacs_value_loss_puts_no_gradient_on_the_policy():
    found = gradients(*learning("CartPole-v1", algo="daac", minibatches=1))
    assert list(map(reached, found)) == [{"trunk", "head", "advantage"}] + [{"critic"}] * 9


def test_pixel_control_aims_at_each_cells_discounted_change():
    values = {"aux": "unreal", "value_replay": 0, "reward_prediction": 0, "lstm": False}
    algorithm, agent, rollout = learning("a3c/Catch-v0", 2, 1, **values)
    frames = torch.zeros_like(rollout.observations["image0"])
    frames[1, 0, :4, :2] = 255  # half of the first cell lights up, and goes dark again
    head = agent.training_only["pixel_control"]
    for parameter in head.parameters():
        torch.nn.init.zeros_(parameter)
    learner = algorithm.attach(agent, None)
    rollout = dataclasses.replace(rollout, observations=rollout.observations | {"image0": frames})
    learner.learn(rollout, lambda loss: None)
    assert learner.take_metrics()["pixel_control_loss"] == pytest.approx(
        ((0.5 + 0.9 * 0.5) ** 2 + 0.5**2) / 2
    )


@given(st.integers(1, 6), st.integers(2, 7))
def test_a_reward_window_holds_the_last_frames_of_its_own_episode(length, steps):
    task, algorithm = parts(lambda: Clock(length), lstm=False)
    actor = new_actor(task, algorithm.build_agent(), 2)
    windows = RewardWindows(3, np.random.default_rng(0))
    for _ in range(4):
        rollout = collect(actor, steps)
        times = rollout.observations["vector"][:-1, :, 0].numpy()
        windows.add(dataclasses.replace(rollout, rewards=-1.0 * (times == 1)))
    frames, signs = windows.draw(40)
    for times, sign in zip(frames["vector"][..., 0].tolist(), signs.tolist(), strict=True):
        assert times == [max(times[2] - back, 0) for back in (2, 1, 0)]
        assert sign == -(times[2] == 1)
    assert signs.abs().sum() == (20 if length > 1 else 0)


def test_feedback_is_the_last_action_and_reward_and_blank_at_a_start():
    _, _, rollout = learning(lambda: Clock(2), 5, 1, feedback=True)
    shown, actions = rollout.observations["vector"][:, 0, 1:], rollout.samples["discrete"].flatten()
    assert not shown[[0, 3]].any()
    for row in (1, 2, 4):
        expected = [actions[row - 1] == 0, actions[row - 1] == 1, np.tanh(1)]
        assert shown[row].tolist() == pytest.approx(list(map(float, expected)))


def test_a_policy_that_reads_rewards_asks_for_them_and_replays_its_evaluation():
    quick("Pendulum-v1", aux="unreal")
    policy, env = a3c.load("run"), gym.make("Pendulum-v1")
    observation, reward, total = env.reset(seed=0)[0], None, 0
    for _ in range(200):
        observation, reward, *_ = env.step(policy.act(observation, reward=reward))
        total += reward
    assert total == pytest.approx(a3c.evaluate("run", 1).mean_return, abs=1e-6)
    with pytest.raises(a3c.UsageError, match="reward="):
        policy.act(observation)


def test_parts_come_and_go_with_load_but_not_with_resume():
    quick(aux="rnd")
    quick(load="run/last.safetensors", aux=["icm", "rnd"], run_dir="more", seed=2)
    quick(load="run/last.safetensors", run_dir="fewer")
    name = "training_only.rnd.target.1.weight"
    assert torch.equal(weights("more/last.safetensors")[name], weights()[name])
    assert name not in weights("fewer/last.safetensors")
    quick(basis=["run/last.safetensors", "more"], aux="icm", run_dir="choice")
    assert not any(
        k.startswith("bases.") and "training_only" in k for k in weights("choice/last.safetensors")
    )
    assert quick(load="run", algo="daac", run_dir="daac").updates  # with a critic of its own
    with pytest.raises(a3c.UsageError, match="--aux"):
        a3c.train(resume="run", aux="icm")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"aux": "rdn"}, "one of rnd, icm, unreal.*did you mean rnd"),
        ({"aux": "rnd", "algo": "dqn"}, "does not apply"),
        ({"bonus": 1}, "needs --aux rnd or --aux icm"),
        ({"aux": "rnd", "value_replay": 2}, "needs --aux unreal"),
        ({"aux": "unreal", "pixel_control": 1}, "needs an image"),
        ({"aux": "unreal", "model": "mlp"}, "cannot train"),
        ({"algo": "daac", "separate_critic": False}, "does not apply"),
        ({"algo": "imitation"}, "label"),
        ({"model": "vin"}, "last channel"),
        ({"vin_steps": 3}, "--model vin"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(a3c.UsageError, match=message):
        quick(**options)
