"""The exact answers that the lessons and the benchmark measure against."""

import math

import pytest
import torch
from scipy import stats

from helpers import reference
from helpers.copulas import targets
from helpers.kit.errors import BadInput
from helpers.kit.randomness import seeded


@pytest.fixture(autouse=True)
def fixed_seed():
    with seeded(0):
        yield


@pytest.mark.parametrize(
    ("setting", "information"), [(targets.toy, 0.812), (targets.gaussian, -math.log(15 / 16) / 2)]
)
def test_exact_copula_has_mass_one_and_its_known_information(setting, information):
    score = targets.ExactScore(setting())
    assert score.mass(setting().log_copula) == pytest.approx(1, abs=1e-3)
    # A constant estimate is scaled to c = 1, from which the KL is the mutual information.
    assert score.kl(lambda u: 0 * u[:, 0] + 3) == pytest.approx(information, abs=1e-3)


@pytest.mark.parametrize("setting", [targets.gaussian, targets.toy, targets.mixture])
def test_percentiles_of_samples_are_uniform(setting):
    for column in setting().cdf(setting().sample(20_000)).T:
        assert stats.kstest(column, "uniform").pvalue > 1e-4


def test_toy_matches_its_definition():
    t = torch.randn(20_000)
    direct = torch.stack([t.sin(), t * t.cos()], 1) + 0.1 * torch.randn(20_000, 2)
    assert stats.ks_2samp(direct.prod(1), targets.toy().sample(20_000).prod(1)).pvalue > 1e-4


def test_gaussian_setting_agrees_with_the_lessons_closed_form():
    u, correlation = torch.rand(50, 2), reference("link_correlation", "05_copulas")(-0.8, -5)
    closed_form = reference("gaussian_copula_log_density")(u, correlation)
    exact = targets.gaussian(2, -5, -0.8).log_copula(u)
    torch.testing.assert_close(exact, closed_form, atol=2e-3, rtol=0)


def test_impossible_noise_correlation_names_the_limit():
    with pytest.raises(BadInput, match=r"under 0\.577"):
        targets.gaussian(d=5, rho=0.6)


def test_clayton_samples_have_the_stated_tail():
    u = reference("pseudo_observations")(targets.tail_examples(100_000)["Clayton"])
    share = reference("lower_tail_share")(u, 0.05)
    assert share == pytest.approx(targets.clayton_tail_share(0.05), abs=0.03)


def test_channel_carries_the_information_asked_for():
    x, y = targets.channel(50_000, 2, targets.snr_for(2, 3))
    assert -torch.cat([x, y], 1).T.corrcoef().logdet() / 2 == pytest.approx(3, abs=0.03)
    assert targets.channel_information(2, targets.snr_for(2, 3)) == pytest.approx(3)
