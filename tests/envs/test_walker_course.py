import pickle
from collections import Counter

import a3c_envs  # noqa: F401
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

pytest.importorskip("Box2D")

OURS = [name for name in gym.registry if name.startswith("a3c/")]


@pytest.mark.filterwarnings("ignore:.*(infinity|fps|symmetric)")
@pytest.mark.parametrize("name", OURS)
def test_gymnasiums_checker_passes(name):
    check_env(gym.make(name).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("name", ["a3c/WalkerMix-v0", "a3c/WalkerLabelled-v0"])
def test_an_even_mix_is_hardcore_itself(name):
    ours, stock = gym.make(name), gym.make("BipedalWalkerHardcore-v3")
    assert ours.spec.max_episode_steps == stock.spec.max_episode_steps
    for seed in range(3):
        assert (ours.reset(seed=seed)[0] == stock.reset(seed=seed)[0]).all()
        assert ours.unwrapped.terrain_y == stock.unwrapped.terrain_y


def built_obstacles(course):
    """(label, first cell) of each obstacle, read from the bodies in the world."""
    from gymnasium.envs.box2d.bipedal_walker import TERRAIN_STEP

    found = {}
    for body in course.terrain:
        corners = np.array(body.fixtures[0].shape.vertices) / TERRAIN_STEP
        if len(corners) == 4:
            size = tuple(np.ptp(corners, axis=0).round())
            found[round(corners[:, 0].min())] = {(4, 1): 2, (1, 4): 3}.get(size, 1)
    return found


@pytest.mark.parametrize(
    ("name", "keywords", "shares"),
    [
        ("Stumps", {}, [1, 0, 0]),
        ("Stairs", {}, [0, 1, 0]),
        ("Pits", {}, [0, 0, 1]),
        ("StumpHeavy", {}, [0.6, 0.2, 0.2]),
        ("Mix", {"stumps": 0, "pits": 3}, [0, 0.25, 0.75]),
    ],
)
def test_the_mix_is_what_gets_built(name, keywords, shares):
    course = pickle.loads(pickle.dumps(gym.make(f"a3c/Walker{name}-v0", **keywords).unwrapped))
    counts = Counter()
    for seed in range(30):
        course.reset(seed=seed)
        built = built_obstacles(course)
        for obstacle in course.obstacles[:-1]:  # the last may lie past the course's end
            assert built[obstacle.start] == obstacle.label
            counts[obstacle.label] += 1
    assert [counts[label] / counts.total() for label in (1, 2, 3)] == pytest.approx(
        shares, abs=0.08
    )


def test_the_label_is_the_obstacle_in_view_or_underfoot():
    from gymnasium.envs.box2d.bipedal_walker import TERRAIN_STEP

    course = gym.make("a3c/WalkerLabelled-v0").unwrapped
    assert course.reset(seed=1)[1] == {"label": 0}
    first = course.obstacles[0]
    for cell, label in (
        (first.start - 8, 0),
        (first.start - 6, first.label),
        (first.end, first.label),
    ):
        course.hull.position = (cell * TERRAIN_STEP, 9)
        assert course._info() == {"label": label}


def test_a_gymnasium_that_draws_otherwise_is_noticed(monkeypatch):
    monkeypatch.setattr("a3c_envs.walker_course.OBSTACLE_DRAW", (0, 99))
    with pytest.raises(RuntimeError, match="draws its obstacles"):
        gym.make("a3c/WalkerPits-v0").reset(seed=0)
