"""Targets worked out by hand, and where gradients must not flow."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from a3c.experience.collecting import collect
from a3c.learning import Transitions
from tests.support import Clock, new_actor, parts, seasoned


def learner_for(env, rank=0, workers=1, steps=0, **values):
    task, algorithm = parts(env, normalize_rewards=False, **values)
    context = SimpleNamespace(
        rank=rank,
        acting_envs=algorithm.settings.machine.envs_per_worker,
        task=task,
        step_seconds=lambda: 0,
        workers=workers,
        arrays={name: np.zeros(*kind) for name, kind in algorithm.shared_arrays().items()},
        steps=lambda: steps,
        progress=lambda: 0,
        time_spent=lambda: 0,
        target=lambda agent: copy.deepcopy(agent).requires_grad_(False),
        move_target=lambda every, rate: None,
    )
    agent = seasoned(algorithm.build_agent())
    actor = new_actor(task, agent, algorithm.spec.settings.machine.envs_per_worker)
    return algorithm.attach(agent, context), actor


def fix(layer, values):
    with torch.no_grad():
        layer.weight.zero_()
        layer.bias.copy_(torch.tensor(values))


def batch(size, actions, weights=((1.0,),), **later):
    weights = torch.tensor(weights)
    observation, ones = (
        {"vector": torch.randn(weights.shape[1], size)},
        torch.ones(weights.shape[1]),
    )
    return Transitions(
        observation, torch.tensor(actions), ones, ones / 2, observation | later, weights
    )


@pytest.mark.parametrize(
    ("ending", "last"), [("terminated", 1), ("truncated", 1 + 0.5 * 8), ("both", 1)]
)
@pytest.mark.parametrize("algo", ["nstep-q", "dqn"])
def test_only_a_true_ending_drops_the_bootstrap(algo, ending, last):
    replay = {"n_step": 2, "warm_up": 0, "batch_size": 200, "replay_ratio": 100}
    learner, actor = learner_for(
        lambda: Clock(3, ending), algo=algo, gamma=0.5, envs_per_worker=1, **replay
    )
    fix(learner.target.network.trained.output, [8.0, 8.0])
    q_loss, found = learner.q_loss, {}

    def noting(observations, actions, targets, weights):
        rows = zip(
            observations["vector"].flatten(), targets.flatten(), weights.flatten(), strict=True
        )
        found.update({time.item(): target.item() for time, target, weight in rows if weight})
        return q_loss(observations, actions, targets, weights)

    learner.q_loss = noting
    learner.learn(collect(actor, 4), lambda loss: None)
    first = 1 + 0.5 + 0.25 * (8 if algo == "dqn" else last)
    assert found == pytest.approx({0: first, 1: 1 + 0.5 * last, 2: last})


def test_a_repeated_action_sums_its_rewards_and_discounts_each_repeat():
    values = {"gamma": 0.5, "action_repeat": 3, "envs_per_worker": 1, "n_step": 1}
    learner, actor = learner_for(lambda: Clock(99), algo="dqn", **values)
    learner.learn(rollout := collect(actor, 2), None)
    found = learner.batch(np.array([0]), np.ones(1), learner.n_step, rollout)
    assert (found.returns.item(), found.discounts.item()) == (3, 0.5**3)


@pytest.mark.parametrize(
    ("double", "mask", "value"), [(False, [1, 1, 1], 9), (True, [1, 1, 1], 2), (True, [0, 1, 1], 4)]
)
def test_the_bootstrap_takes_the_right_networks_best_legal_action(double, mask, value):
    learner = learner_for("Acrobot-v1", algo="dqn", double=double)[0]
    fix(learner.agent.network.trained.output, [3.0, 0, 1])
    fix(learner.target.network.trained.output, [2.0, 9, 4])
    errors = learner.td_loss(batch(6, [[1]], mask=torch.tensor([mask]).bool())).errors
    assert errors.item() == 1 + value / 2


def test_weights_apply_to_each_transition_and_member_and_priors_learn_nothing():
    learner = learner_for("Acrobot-v1", algo="bootstrapped-dqn", members=2)[0]
    learner.td_loss(batch(6, [[0], [2]], weights=[[1.0, 0], [0, 0.5]])).loss.backward()
    network = learner.agent.network
    assert network.trained.output.bias.grad.nonzero().flatten().tolist() == [0, 5]
    assert all(p.grad is None for p in (*network.prior.parameters(), *learner.target.parameters()))


def test_epsilon_is_one_while_warming_up_then_falls_and_differs_by_worker():
    def epsilons(**values):
        return learner_for("CartPole-v1", envs_per_worker=2, **values)[1].agent.epsilon.tolist()

    falling = {"algo": "dqn", "exploration_steps": 100, "final_epsilon": 0.2, "steps": 50}
    assert epsilons(**falling) == [1, 1]
    assert epsilons(**falling, warm_up=0) == pytest.approx([0.6, 0.6])
    assert epsilons(algo="dqn", noisy=True, warm_up=0) == [0, 0]
    assert epsilons(algo="nstep-q", noisy=True) == [0, 0]
    spread = {"algo": "nstep-q", "workers": 2, "steps": 10**9, "epsilon_spread": 8}
    both = epsilons(**spread, rank=0) + epsilons(**spread, rank=1)
    assert both == pytest.approx([0.01, 0.02, 0.04, 0.08])


def test_td3_bootstraps_from_the_lower_critic():
    learner = learner_for("Pendulum-v1", algo="ddpg", twin_critics=True)[0]
    fix(learner.agent.critics.layers[-1], [0.0, 1])
    fix(learner.target.critics.layers[-1], [6.0, 4])
    assert learner.td_loss(batch(3, [[0.0]])).errors.flatten().tolist() == [3, 2]


def test_ddpgs_actor_climbs_the_critic_after_its_delay_and_leaves_the_critic_alone():
    learner = learner_for("Pendulum-v1", algo="ddpg", policy_delay=2)[0]
    agent, transitions = learner.agent, batch(3, [[0.3]])
    actor, critics = agent.parameter_groups().values()

    def gradients(loss, parameters):
        found = torch.autograd.grad(loss, parameters, materialize_grads=True, retain_graph=True)
        return torch.cat([part.flatten() for part in found])

    first, second = (learner.td_loss(transitions).loss for _ in range(2))
    climb = -agent.critics(
        transitions.observations, agent.actor(transitions.observations).tanh()
    ).mean()
    assert not gradients(first, actor).any() and gradients(second, actor).any()
    torch.testing.assert_close(gradients(second, actor), gradients(climb, actor))
    torch.testing.assert_close(gradients(second, critics), gradients(first, critics))
