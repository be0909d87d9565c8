import a3c_envs  # noqa: F401
import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env


@pytest.mark.parametrize("name", ["Lock", "NoisyRoom", "Catch", "Maze"])
def test_it_keeps_to_gymnasiums_rules(name):
    check_env(gym.make(f"a3c/{name}-v0").unwrapped, skip_render_check=True)


@pytest.mark.parametrize("walls", [0, 0.4])
def test_a_mazes_labels_lead_to_the_goal_by_a_shortest_path(walls):
    env = gym.make("a3c/Maze-v0", walls=walls)
    for seed in range(30):
        (observation, info), steps, reward = env.reset(seed=seed), 0, 0
        goal, start = (divmod(observation[..., channel].argmax(), 8) for channel in (1, 2))
        while not reward:
            _, reward, _, late, info = env.step(info["label"])
            steps += 1
            assert not late
        straight = abs(goal[0] - start[0]) + abs(goal[1] - start[1])
        assert steps >= straight if walls else steps == straight


def test_levels_limit_the_mazes():
    env = gym.make("a3c/Maze-v0", levels=3)
    assert len({env.reset(seed=seed)[0].tobytes() for seed in range(40)}) == 3
