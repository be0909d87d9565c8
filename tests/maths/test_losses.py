import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from a3c.maths.losses import centred, clipped_surrogate, masked_mean, quantile_huber


def test_masked_mean_ignores_even_nan_outside_the_mask():
    values = torch.tensor([1.0, math.nan, 3.0])
    assert masked_mean(values, torch.tensor([True, False, True])) == 2
    assert masked_mean(values, torch.zeros(3, dtype=torch.bool)) == 0
    with pytest.raises(ValueError, match="mask"):
        masked_mean(values[:, None], torch.ones(3, dtype=torch.bool))


@given(st.lists(st.integers(-100, 100), min_size=2, max_size=20, unique=True))
def test_centring_uses_only_the_masked_values(numbers):
    values = torch.tensor([*numbers, 1e6], dtype=torch.float64)
    result = centred(values, torch.arange(len(values)) < len(numbers))[:-1]
    assert result.mean().item() == pytest.approx(0, abs=1e-6)
    torch.testing.assert_close(result.diff(), values[:-1].diff())


def test_a_lone_advantage_keeps_its_sign():
    assert centred(torch.tensor([-3.0]), torch.tensor([True])) == -3


@pytest.mark.parametrize(
    ("ratio", "advantage", "objective", "pulls"),
    [(1.5, 1, 1.2, False), (1.5, -1, -1.5, True), (0.5, 1, 0.5, True), (0.5, -1, -0.8, False)],
)
def test_clipping_only_ever_removes_the_incentive(ratio, advantage, objective, pulls):
    log_ratio = torch.tensor(math.log(ratio), requires_grad=True)
    result = clipped_surrogate(log_ratio, torch.tensor(float(advantage)), 0.2)
    result.backward()
    assert result.item() == pytest.approx(objective)
    assert (log_ratio.grad != 0) == pulls


@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 2**32))
def test_the_quantile_huber_loss_against_a_literal_loop(count, samples, seed):
    torch.manual_seed(seed)
    values, fractions, targets = 2 * torch.randn(count), torch.rand(count), 2 * torch.randn(samples)
    terms = [
        abs(tau - (d < 0).float()) * (d * d / 2 if abs(d) < 1 else abs(d) - 0.5)
        for value, tau in zip(values, fractions, strict=True)
        for d in targets - value
    ]
    torch.testing.assert_close(quantile_huber(values, fractions, targets), sum(terms) / len(terms))
