import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from a3c.maths.moments import from_sums, moments_of, pooled, to_sums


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


@given(st.integers(0, 2**32 - 1), st.sampled_from([0, 1e9]))
def test_sums_about_a_centre_add_up_and_come_apart(seed, offset):
    groups = [moments_of(offset + x) for x in np.random.default_rng(seed).normal(size=(3, 20, 2))]
    sums = [to_sums(group, centre := np.full(2, offset + 0.5)) for group in groups]
    found = from_sums(sum(sums) - sums[0], centre)
    np.testing.assert_allclose(found, pooled(np.array(groups[1:])), rtol=1e-5)
