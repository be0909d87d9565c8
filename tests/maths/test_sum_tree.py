import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from a3c.maths.sum_tree import SumTree


@given(st.integers(1, 5000), st.integers(0, 2**32), st.floats(0.01, 1))
def test_it_agrees_with_a_running_sum_after_changes(size, seed, density):
    random = np.random.default_rng(seed)
    weights = random.integers(1, 9, size) * (random.random(size) < density)
    tree = SumTree(weights)
    changed = random.permutation(size)[:20]
    weights[changed] = random.integers(0, 9, len(changed))
    weights[changed[0]] = 3
    tree.set(changed, weights[changed])
    assert tree.total == weights.sum()
    masses = random.integers(weights.sum(), size=50) + random.choice([0, 0.5], 50)
    assert (tree.find(masses) == np.searchsorted(weights.cumsum(), masses, "right")).all()


@given(st.lists(st.sampled_from([0, 0, 1e-30, 0.1, 1e30]), min_size=1, max_size=300).filter(any))
def test_a_weight_of_zero_is_never_found_even_at_the_ends(weights):
    tree = SumTree(weights := np.array(weights))
    assert weights[tree.find(np.linspace(0, 1, 33) * tree.total)].all()
