import gymnasium as gym
import numpy as np
import pytest
import torch

from a3c.errors import RunFailed
from a3c.experience.collecting import collect
from a3c.experience.episodes import play
from tests.support import Clock, new_actor, parts, seasoned


def test_rows_line_up_across_an_ending_and_across_rollouts():
    task, algorithm = parts(Clock)
    actor = new_actor(task, algorithm.build_agent(), size=1)
    first, second = collect(actor, 3), collect(actor, 3)
    assert first.observations["vector"].flatten().tolist() == [0, 1, 2, 3]
    assert first.ended.flatten().tolist() == [False, False, True]
    assert second.observations["vector"].flatten().tolist() == [3, 0, 1, 2]
    assert second.valid.flatten().tolist() == [False, True, True]
    assert second.rewards.flatten().tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    "values", [{}, {"lstm": False}, {"separate_critic": True}, {"stack_frames": 3}]
)
@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_unrolling_a_rollout_gives_the_policy_that_acted(env, values):
    task, algorithm = parts(env, max_episode_length=5, **values)
    agent = seasoned(algorithm.build_agent())
    torch.nn.init.normal_(agent.head.linear.weight)
    seen = []
    agent.head.register_forward_hook(lambda _, inputs, outputs: seen.append(outputs))
    actor = new_actor(task, agent)
    earlier = collect(actor, 8)
    seen.clear()
    rollout = collect(actor, 8)
    acted = torch.cat([next(iter(outputs.values())) for outputs in seen])
    again = agent.unroll(rollout.observations, rollout.unrolling_memory())
    parameters, unrolled = again.parameters, again.values
    assert rollout.filler.any()
    torch.testing.assert_close(next(iter(parameters.values()))[:32], acted, atol=1e-4, rtol=0)
    # The bootstrap of one rollout is the first value of the next, memory included.
    bootstrap = agent.unroll(earlier.observations, earlier.unrolling_memory()).values[-1]
    torch.testing.assert_close(bootstrap, unrolled[0], atol=1e-5, rtol=0)


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize(("where", "dropped"), [("reward", [1]), ("observation", [1, 2])])
def test_an_unusable_number_drops_only_the_steps_that_touch_it(where, dropped, poison):
    class Poisoned(Clock):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            if observation[0] != 2:
                return observation, reward, *rest
            return (observation, poison, *rest) if where == "reward" else ([poison], reward, *rest)

    task, algorithm = parts(lambda: Poisoned(length=9))
    actor = new_actor(task, algorithm.build_agent(), size=1)
    rollout = collect(actor, 5)
    assert np.flatnonzero(~rollout.valid).tolist() == dropped
    assert rollout.rewards.max() == 1 and rollout.observations["vector"].max() == 5
    assert all(t.isfinite().all() for state in actor.memory.slots.values() for t in state)


def test_a_nan_action_never_reaches_the_environment():
    task, algorithm = parts("Pendulum-v1")
    agent = seasoned(algorithm.build_agent())
    torch.nn.init.constant_(agent.head.linear.bias, np.nan)
    with pytest.raises(RunFailed, match="not finite"):
        collect(new_actor(task, agent), 1)


def test_each_seed_is_played_once_however_short_its_episode():
    class Uneven(Clock):
        def reset(self, *, seed=None, options=None):
            self.length = 1 + seed % 7 * 5
            return super().reset(seed=seed)

    task, algorithm = parts(Uneven)
    scores = play(algorithm.build_agent(), task, episodes=53, seed=10)
    assert scores.returns == scores.lengths == tuple(1 + seed % 7 * 5 for seed in range(10, 63))


def test_repeated_actions_sum_rewards_and_stop_at_the_end():
    with parts(lambda: Clock(length=5), action_repeat=3)[0].make() as env:
        env.reset()
        assert [env.step(0)[1:3] for _ in range(2)] == [(3, False), (2, True)]
        assert isinstance(env, gym.Env)
