import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from a3c.maths.returns import generalized_advantages, running_sums

shapes = st.tuples(st.integers(1, 12), st.integers(1, 4))
seeds, fractions = st.integers(0, 2**32), st.floats(0, 1)


@given(shapes, seeds, fractions, fractions)
def test_advantages_equal_the_papers_sum(shape, seed, gamma, tau):
    steps, batch = shape
    random = np.random.default_rng(seed)
    rewards, values = random.normal(size=shape), random.normal(size=(steps + 1, batch))
    ended, valid = np.zeros(shape, bool), np.ones(shape, bool)
    for t in range(steps):
        valid[t] = ~ended[t - 1] if t else random.random(batch) < 0.8
        ended[t] = valid[t] & (random.random(batch) < 0.3)
    terminated = ended & (random.random(shape) < 0.5)

    expected = np.zeros(shape)
    for t, b in np.argwhere(valid):
        for k in range(t, steps):
            future = 0 if terminated[k, b] else values[k + 1, b]
            error = rewards[k, b] + gamma * future - values[k, b]
            expected[t, b] += (gamma * tau) ** (k - t) * error
            if ended[k, b]:
                break
    tensors = map(torch.from_numpy, (rewards, values, terminated, valid))
    np.testing.assert_allclose(generalized_advantages(*tensors, gamma, tau), expected, atol=1e-5)


def test_a_column_of_values_is_not_broadcast():
    flags = torch.ones(2, 3, dtype=torch.bool)
    with pytest.raises(ValueError, match="expected values"):
        generalized_advantages(torch.ones(2, 3), torch.ones(3, 1), flags, flags, 0.9, 0.9)


@given(shapes, seeds, fractions, st.integers(0, 12))
def test_running_sums_go_on_across_rollouts(shape, seed, discount, cut):
    random = np.random.default_rng(seed)
    rewards, ended = random.normal(size=shape), random.random(shape) < 0.3
    expected = np.zeros(shape)
    for t, b in np.ndindex(shape):
        before = expected[t - 1, b] if t and not ended[t - 1, b] else 0
        expected[t, b] = discount * before + rewards[t, b]
    first, carried = running_sums(rewards[:cut], ended[:cut], np.zeros(shape[1]), discount)
    second, _ = running_sums(rewards[cut:], ended[cut:], carried, discount)
    np.testing.assert_allclose(np.concatenate([first, second]), expected, atol=1e-12)
