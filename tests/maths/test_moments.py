import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from a3c.maths.moments import moments_of, pooled


@given(st.lists(st.integers(0, 30), min_size=1).filter(any), st.sampled_from([0, 1e3, 1e9]))
def test_pooling_groups_equals_taking_them_together(sizes, offset):
    samples = np.random.default_rng(0).normal(offset, 1, (sum(sizes), 3))
    groups = np.split(samples, np.cumsum(sizes)[:-1])
    count, mean, variance = pooled(np.array([moments_of(group) for group in groups]))
    assert (count == len(samples)).all()
    np.testing.assert_allclose(mean, samples.mean(0), atol=1e-6)
    np.testing.assert_allclose(variance, samples.var(0), atol=1e-5)


def test_no_samples_give_no_nan():
    assert not pooled(np.zeros((2, 3, 4))).any()
