import math

import pytest
import torch
from torch import distributions as reference

from a3c.experience.collecting import collect
from a3c.networks.distributions import ILLEGAL, Beta, Categorical, Gaussian, StateGaussian
from a3c.networks.memory import Memory, SmoothNoise
from tests.support import new_actor, parts


@pytest.mark.parametrize("sizes", [[3], [2, 2], [2, 4, 3]])
def test_categorical_matches_torch(sizes):
    ours, logits = Categorical(sizes), torch.randn(5, sum(sizes))
    sample = ours.draw(logits, explore=True)
    theirs = [reference.Categorical(logits=part) for part in logits.split(sizes, -1)]
    result = ours.evaluate(logits, sample)
    expected = sum(each.log_prob(column) for each, column in zip(theirs, sample.T, strict=True))
    torch.testing.assert_close(result.log_probability, expected)
    torch.testing.assert_close(result.entropy, sum(each.entropy() for each in theirs))
    assert ours.draw(logits, explore=False).T.tolist() == [each.mode.tolist() for each in theirs]


def test_categorical_draws_in_proportion_and_never_what_is_illegal():
    logits = torch.tensor([math.log(0.7), ILLEGAL, math.log(0.3)]).expand(20_000, 3)
    counts = Categorical([3]).draw(logits, explore=True).flatten().bincount()
    assert counts[1] == 0
    assert counts[0].item() / 20_000 == pytest.approx(0.7, abs=0.015)


@pytest.mark.parametrize("kind", [Gaussian, StateGaussian])
def test_gaussian_matches_torch(kind):
    ours = kind([True, False], initial_std=0.5, min_std=0.1)
    parameters = torch.randn(1, ours.inputs).expand(20_000, -1)
    theirs = reference.Normal(parameters[:, :2], ours.std(parameters))
    sample = ours.draw(parameters, explore=True)
    result = ours.evaluate(parameters, sample)
    torch.testing.assert_close(result.log_probability, theirs.log_prob(sample).sum(-1))
    torch.testing.assert_close(result.entropy, theirs.entropy().sum(-1))
    torch.testing.assert_close(sample.std(0), theirs.stddev[0], rtol=0.03, atol=0)
    assert ours.std(torch.zeros(1, ours.inputs)).flatten().tolist() == pytest.approx([0.5, 0.5])


def test_smooth_noise_has_its_correlation_a_unit_spread_and_no_memory_of_the_last_episode():
    noise, memory, like = SmoothNoise(2, 0.8), Memory(), torch.zeros(20_000, 5)
    *_, before, last = (noise(like, memory) for _ in range(30))
    assert last.std().item() == pytest.approx(1, abs=0.02)
    assert (before * last).mean(0).tolist() == pytest.approx([0.8, 0.8], abs=0.03)
    memory.forget(torch.arange(20_000))
    assert (last * noise(like, memory)).mean().item() == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_an_agent_explores_with_the_noise_that_it_was_given(correlation):
    task, algorithm = parts("Pendulum-v1", noise_correlation=correlation)
    rollout = collect(new_actor(task, algorithm.build_agent(), 100), 40)
    samples = rollout.samples["continuous"][10:] / 0.5  # a new policy's mean is about zero
    assert (samples[1:] * samples[:-1]).mean().item() == pytest.approx(correlation, abs=0.1)


def test_only_means_past_a_real_bound_are_penalised():
    means = torch.tensor([[0.9, 5.0], [-2.0, 0.0]])
    penalty = Gaussian([True, False], 0.5, 0).evaluate(means, means).overshoot
    assert penalty[0] == 0 and penalty[1] > 0


def test_beta_matches_torch_on_the_stretched_interval():
    ours, parameters = Beta(2), torch.tensor([[3.0, -1.0, 0.0, 2.0]]).expand(20_000, -1)
    unit = reference.Beta(*(1 + torch.nn.functional.softplus(parameters)).chunk(2, -1))
    theirs = reference.TransformedDistribution(unit, reference.AffineTransform(-1, 2))
    sample = ours.draw(parameters, explore=True)
    assert sample.abs().max() <= 1
    torch.testing.assert_close(sample.mean(0), 2 * unit.mean[0] - 1, atol=0.015, rtol=0)
    torch.testing.assert_close(sample.std(0), ours.std(parameters)[0], atol=0.015, rtol=0)
    result = ours.evaluate(parameters, sample)
    expected = theirs.log_prob(sample).sum(-1)
    torch.testing.assert_close(result.log_probability, expected, atol=1e-3, rtol=1e-3)
    assert result.entropy[0].item() == pytest.approx(-expected.mean().item(), abs=0.03)
    torch.testing.assert_close(ours.draw(parameters, explore=False), 2 * unit.mode - 1)
    assert ours.evaluate(parameters[:1], torch.tensor([[1.0, -1.0]])).log_probability.isfinite()
