"""The lessons' definitions, as a later lesson or a reader's own data meets them."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from helpers import reference
from helpers.copulas import datasets, targets
from helpers.copulas.comparison import spotted
from helpers.copulas.inputs import split_columns
from helpers.copulas.mixtures import mixture_copula
from helpers.kit.errors import BadInput
from helpers.kit.randomness import seeded
from helpers.kit.tables import read_table

LESSON = "05_copulas"


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-999, 999)), min_size=1, max_size=30))
def test_pseudo_observations_match_scipy(rows):
    want = torch.tensor(stats.rankdata(rows, axis=0) / (len(rows) + 1)).float()
    torch.testing.assert_close(reference("pseudo_observations")(torch.tensor(rows)), want)


def with_column(value):
    u = torch.linspace(0.1, 0.9, 300).view(100, 3)
    u[:, 1] = value
    return u


@pytest.mark.parametrize(
    ("u", "message"),
    [
        (with_column(torch.nan), "Column 1 has 100 NaN"),
        (with_column(0.5), "Column 1 is constant"),
        (with_column(torch.arange(100.0)), "Column 1 has values outside"),
        (with_column(0.5)[:5], "too few rows: 5"),
        (with_column(0.5)[:, :1], "1 column"),
    ],
)
def test_fit_names_what_is_wrong_with_the_data(u, message):
    with pytest.raises(BadInput, match=message):
        reference("fit_copula", LESSON)(u)


def test_unknown_names_list_the_choices():
    with pytest.raises(BadInput, match="'HD' is not one of 'KL', 'GAN', 'Hellinger'"):
        reference("fit_copula", LESSON)(with_column(torch.linspace(0, 1, 100)), "HD")
    with pytest.raises(BadInput, match="no column 'snow'"):
        datasets.seattle_weather("snow")
    with pytest.raises(BadInput, match="at size 7"):
        datasets.autoencoder("MNIST", 7)


@pytest.mark.parametrize("split", [0, 3, -1, 1.5, [], ["day", "low", "high"]])
def test_a_split_must_leave_columns_on_both_sides(split):
    with pytest.raises(BadInput, match="from 1 to 2"):
        split_columns(datasets.seattle_table("day", "low", "high"), split)


@pytest.mark.parametrize("split", ["low", ["low"]])
def test_a_split_may_name_its_columns(split):
    sides = split_columns(read_table(datasets.seattle_table("day", "low", "high")), split)
    assert [side.names for side in sides] == [["low"], ["day", "high"]]


def test_a_rare_value_may_miss_one_half_of_the_rows():
    estimate = reference("mutual_information", "06_copulas_in_use")
    with seeded(0):
        x, rare = torch.randn(400, 1), (torch.arange(400)[:, None] == 7).float()
        assert 0 <= estimate(x, rare, steps=10) < 0.1
        with pytest.raises(BadInput, match="is constant"):
            estimate(x, 0 * rare)


def test_marginals_follow_the_data_and_survive_ties_and_outliers():
    with seeded(0):
        x = torch.stack([torch.randn(4000).exp(), torch.randn(4000).relu()], 1)
    marginals = reference("fit_marginals", LESSON)(x)
    ranks = reference("pseudo_observations")(x)
    assert (marginals.cdf(x) - ranks)[:, 0].abs().max() < 0.03
    assert marginals.log_prob(torch.tensor([[1.0, 0.0], [-50.0, 1e3]])).isfinite().all()


def test_gaussian_copula_survives_a_repeated_column():
    u = torch.linspace(0.01, 0.99, 200)[:, None].repeat(1, 2)
    correlation = reference("fit_correlation", LESSON)(u)
    assert reference("gaussian_copula_log_density")(u, correlation).isfinite().all()


@pytest.mark.parametrize("images", datasets.IMAGE_SETS)
@pytest.mark.parametrize("size", datasets.LATENT_SIZES)
def test_stored_codes_decode_to_varied_pictures(images, size):
    codes, accuracy = datasets.stored_run(images, size)
    pictures = datasets.autoencoder(images, size).decoder(codes["CODINE"])
    assert pictures.shape == (datasets.SHOWN_CODES, 28, 28)
    assert pictures.std(0).mean() > 0.05
    assert accuracy["tilted Gaussian"] < accuracy["independent"]


def test_classifier_spots_lost_dependence_and_nothing_else():
    model = datasets.autoencoder("Fashion-MNIST", 5)
    scrambled = torch.stack([column.roll(j) for j, column in enumerate(model.training.T)], 1)
    assert spotted(model.training, model.held_out) == pytest.approx(0.5, abs=0.03)
    assert spotted(scrambled, model.held_out) > 0.7


def test_blurred_ranks_stay_uniform_and_spread_as_true_percentiles_do():
    n = 400
    with seeded(0):
        x = torch.rand(n, 2)
        blurred = reference("blurred_ranks", LESSON)(reference("pseudo_observations")(x), 500)
        true_percentiles = torch.rand(500, n).sort(1).values
    assert stats.kstest(blurred[:, 0], "uniform").statistic < 0.005
    by_rank = blurred.view(500, n, 2)[:, x[:, 0].argsort(), 0]
    torch.testing.assert_close(by_rank.std(0), true_percentiles.std(0), rtol=0.35, atol=0)


@pytest.mark.slow
def test_the_fine_recipe_and_a_strong_rival_both_draw_the_toy():
    toy = targets.toy()
    with seeded(0):
        x = toy.sample(10_000)
        u = reference("pseudo_observations")(x)
        models = reference("fit_finely", LESSON)(u), mixture_copula(u, reference("normal_scores"))
    ranks_alone, critic, rival = map(targets.ExactScore(toy).kl, [toy.as_ranked(x), *models])
    assert 0 < ranks_alone < critic <= 0.015
    assert critic < rival < 0.025  # a mixture at scikit-learn's defaults, sized by BIC, gives 0.035
