"""The replay's storage against a plain list of what was played, and its samplers."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from a3c.learning.replay import Format, Replay
from a3c.learning.samplers import Prioritized, Uniform
from a3c.networks.encoders import Inputs
from a3c.runs.array_files import size_in_bytes
from a3c.spaces import Spaces
from tests.support import parts

GAMMA, DEPTH = 0.5, 3
SPACE = gym.spaces.Dict(
    number=gym.spaces.Box(0, np.inf, (1,)), eye=gym.spaces.Box(0, 255, (DEPTH, 20, 20), np.uint8)
)
SPACES = Spaces(SPACE, gym.spaces.Discrete(9), stacked=DEPTH)
FORMAT = Format(Inputs(SPACES.observations), SPACES)


class Player:
    """Makes up rollouts in which every observation has a number, and notes what followed each."""

    def __init__(self, random, notes, size, honest):
        self.random, self.notes, self.honest, self.steps = random, notes, honest, 0
        self.now, self.over = [self.observe(None) for _ in range(size)], [False] * size

    def observe(self, before):
        stack = self.random.integers(256, size=(20, 20, DEPTH), dtype=np.uint8)
        if before is not None and self.random.random() < self.honest:
            stack[..., :-1] = self.notes[before]["stack"][..., 1:]
        self.notes.append({"stack": stack})
        return len(self.notes) - 1

    def rollout(self, length):
        shape, random, numbers = (length, len(self.now)), self.random, [[*self.now]]
        steps = {"action": random.integers(9, size=(*shape, 1)), "reward": random.random(shape)}
        steps |= {"terminated": random.random(shape) < 0.1, "members": np.ones((*shape, 1), bool)}
        valid = np.zeros(shape, bool)
        for t in range(length):
            for i, before in enumerate(self.now):
                self.now[i] = self.observe(None if self.over[i] else before)
                valid[t, i] = not self.over[i] and random.random() > 0.05
                self.over[i] = not self.over[i] and (
                    steps["terminated"][t, i] or random.random() < 0.1
                )
                if valid[t, i]:
                    self.notes[before] |= {k: v[t, i] for k, v in steps.items()} | {
                        "to": self.now[i]
                    }
            numbers.append([*self.now])
        images = np.array([[self.notes[n]["stack"] for n in row] for row in numbers])
        self.steps += length
        observations = {"vector": np.float32(numbers)[..., None], "image0": images}
        return observations, steps, valid, self.steps - length


def empty(rows):
    return {name: np.zeros(shape, dtype) for name, (shape, dtype) in FORMAT.layout(rows).items()}


def check(replay, rows, notes, steps):
    """Every transition that is offered really happened. Gives their lengths."""
    found, lengths = replay.gather(rows, steps, GAMMA), []
    for i in np.flatnonzero(found.members[:, 0]):
        at, last = int(found.observations["vector"][i, 0]), int(found.later["vector"][i, 0])
        assert (found.observations["image0"][i] == notes[at]["stack"]).all()
        assert (found.later["image0"][i] == notes[last]["stack"]).all()
        assert found.actions[i] == notes[at]["action"]
        total, discount, length = 0, 1, 0
        while at != last:
            total += discount * notes[at]["reward"]
            discount *= GAMMA * (not notes[at]["terminated"])
            at, length = notes[at]["to"], length + 1
        assert (found.returns[i], found.discounts[i]) == pytest.approx((total, discount), abs=1e-5)
        assert 1 <= length <= steps
        lengths.append((length, "to" in notes[at]))
    return lengths


@given(
    st.integers(0, 2**32), st.integers(1, 4), st.lists(st.integers(1, 3), min_size=1, max_size=3)
)
def test_wrapping_lost_rollouts_and_new_numbers_of_workers_never_make_up_a_step(seed, steps, crews):
    random, notes, arrays = np.random.default_rng(seed), [], empty(150)
    for workers in crews:
        for rank in range(workers):
            own = slice(150 * rank // workers, 150 * (rank + 1) // workers)
            replay, player = Replay(arrays, FORMAT, own), Player(random, notes, 2, honest=0.9)
            sampler = Uniform(arrays["priority"][own], random)
            for _ in range(random.integers(12)):
                rollout = player.rollout(3)
                if random.random() < 0.9:
                    sampler.replace(*replay.add(*rollout))
            check(replay, np.flatnonzero(sampler.priorities), notes, steps)


@pytest.mark.parametrize("honest", [1, 0])
def test_every_step_is_offered_at_full_length_and_a_frame_is_stored_once(honest):
    notes, replay = [], Replay(empty(1000), FORMAT, slice(0, 1000))
    player = Player(np.random.default_rng(0), notes, 3, honest)
    rows = np.concatenate([replay.add(*player.rollout(4))[1] for _ in range(20)])
    lengths = check(replay, rows, notes, 3)
    assert len(lengths) == sum("to" in note for note in notes)
    assert all(length == 3 for length, more in lengths if more)
    assert replay.written == len(
        {n["stack"][..., i].tobytes() for n in notes for i in range(DEPTH)}
    )


def test_a_reopened_ring_overwrites_its_oldest_rows_first():
    arrays = empty(100)
    first, player = (
        Replay(arrays, FORMAT, slice(0, 100)),
        Player(np.random.default_rng(0), [], 2, 1),
    )
    while first.written < 130:
        newest = first.add(*player.rollout(2))[0][-1]
    again = Replay(arrays, FORMAT, slice(0, 100))
    assert again.written == first.written and again.add(*player.rollout(2))[0][0] == newest + 1


def test_a_hundred_thousand_atari_steps_fit_in_800_megabytes():
    pytest.importorskip("ale_py")
    assert 7e8 < size_in_bytes(parts("ALE/Pong-v5", algo="dqn")[1].shared_arrays()) < 8e8


@pytest.mark.parametrize("kind", [Uniform, partial(Prioritized, alpha=0.6)])
def test_samplers_draw_by_their_rule_and_never_an_overwritten_row(kind):
    priorities, random = np.zeros(40, np.float32), np.random.default_rng(0)
    sampler, rows = kind(priorities, random), np.array([3, 17, 30, 39])
    sampler.replace(rows[:0], rows)
    sampler.revise(np.append(rows, 3), np.array([1, -4, 9, 2, np.nan]))
    sampler.replace(rows[3:], rows[:0])
    chances = np.array([1, 4, 9.0]) ** (0.6 * (kind is not Uniform))
    for each in (sampler, kind(priorities, random)):  # the second as after a resume
        for beta in (0.4, 1):
            drawn, weights = each.draw(20_000, beta)
            assert set(drawn) == {3, 17, 30}
            shares = np.bincount(drawn)[rows[:3]] / 20_000
            assert shares == pytest.approx(chances / chances.sum(), abs=0.01)
            assert weights == pytest.approx(chances[rows.searchsorted(drawn)] ** -beta, rel=1e-3)


def test_a_new_transition_gets_the_highest_priority_so_far():
    sampler = Prioritized(np.float32([1, 1, 0]), np.random.default_rng(0), 0.6)
    sampler.revise(np.array([0, 1]), np.array([50.0, 0]))
    sampler.replace(np.array([2]), np.array([2]))
    assert sampler.priorities[2] == sampler.priorities[0] > 1 > sampler.priorities[1] > 0


@pytest.mark.parametrize("written", [800, 1100])
def test_recency_draws_half_from_the_newest_eighth_even_once_the_ring_has_wrapped(written):
    sampler = Uniform(np.zeros(800), np.random.default_rng(0), recency=3)
    for rows in np.arange(written).reshape(-1, 50) % 800:
        sampler.replace(rows, rows)
    ages = (written - 1 - sampler.draw(20_000, 1)[0]) % 800
    assert np.mean(ages < 100) == pytest.approx(0.5, abs=0.02) and ages.max() > 780
