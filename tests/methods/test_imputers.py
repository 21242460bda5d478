import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsRegressor

from tests.networks import panel_of, streets
from vsray import UserError
from vsray.evaluation import outages
from vsray.evaluation.choice import CLEAR_WIN
from vsray.methods.imputers import IMPUTERS, Guess
from vsray.methods.imputers.autoregression import Autoregression, fitted_seasons
from vsray.methods.imputers.completers import IterativePCA, Neighbours
from vsray.methods.imputers.screened import screen
from vsray.methods.imputers.simple import Linear, interpolated
from vsray.methods.imputers.smoother_mlp import linear_gain
from vsray.modelling.filling import ImputerModel
from vsray.modelling.problem import Problem
from vsray.studies.impute.workers import choose

TRUTH = streets(stations=6, days=70, groups=2)
GAPS = np.random.default_rng(0).random((len(TRUTH) // 6, 6)).repeat(6, axis=0) < 0.1
GAPS[830:845] = True
ALL = slice(0, len(TRUTH))


def fitted(name, panel, causal=False):
    return ImputerModel(name, causal).fit(Problem(panel, panel), seed=0)


def winner(*names):
    models = list(map(ImputerModel, names))
    return choose(panel_of(TRUTH.mask(GAPS)), 6, models, outages.GapSettings(), ALL).winner


@pytest.mark.parametrize("name", IMPUTERS)
class TestEveryImputer:
    @pytest.mark.slow
    def test_it_beats_the_mean_and_leaves_no_seam(self, name):
        panel = panel_of(TRUTH.mask(GAPS))
        imputer = fitted(name, panel)
        whole = imputer.at(panel, ALL).values
        error, plain = (
            np.abs(each - TRUTH.to_numpy())[GAPS].mean()
            for each in (whole, TRUTH.mean().to_numpy())
        )
        assert error < (1.02 if name == "mean" else 0.9) * plain
        halves = [imputer.at(panel, slice(*rows)).values for rows in ((0, 837), (837, ALL.stop))]
        np.testing.assert_allclose(np.vstack(halves)[GAPS], whole[GAPS], rtol=1e-4)

    @pytest.mark.slow
    def test_a_causal_one_ignores_what_comes_later_and_survives_odd_columns(self, name):
        frame = TRUTH.mask(GAPS)[:900].assign(s04=7.0, s05=np.nan)
        frame.iloc[5, 5] = 100
        panel = panel_of(frame)
        imputer = fitted(name, panel[:300], causal=True)
        whole = imputer.at(panel, slice(300, 838))
        early = imputer.at(panel[:838], slice(300, 838))
        features = imputer.error_features(panel, whole)
        early_features = imputer.error_features(panel[:838], early)
        gaps = ~panel.mask[300:838]
        np.testing.assert_allclose(early.values[gaps], whole.values[gaps], rtol=1e-4)
        np.testing.assert_allclose(early_features[gaps], features[gaps], atol=1e-3)
        assert np.allclose(
            whole.values[:, 4:][gaps[:, 4:]], np.broadcast_to([7, 100], (538, 2))[gaps[:, 4:]]
        )


class Abstainer(Linear):
    """Has no guess where the whole network is silent."""

    def fit(self, table, seed):
        def fill(table, rows):
            silent = np.isnan(table.values).all(axis=1, keepdims=True)
            return Guess.plain(np.where(silent, np.nan, interpolated(table.values))[rows])

        return fill


def test_an_imputer_that_skips_hard_gaps_is_refused():
    with pytest.raises(UserError, match="Abstainer gives NaN"):
        winner(f"{__name__}:Abstainer")


def test_a_later_method_must_clearly_beat_a_simpler_one():
    assert winner("linear", "vsray.methods.imputers.simple:Linear") == "linear"
    assert winner("linear", "smoother") == "smoother"


@pytest.mark.parametrize("causal", [False, True])
def test_a_fold_of_outages_shows_no_reading_that_it_or_the_test_holds_out(causal):
    panel = panel_of(TRUTH.mask(GAPS))
    targets = panel.take(panel.channels[:4])
    settings = outages.GapSettings(causal)
    rows = slice(1000 if causal else 0, len(TRUTH))
    splitter = outages.HiddenOutages(settings, panel, settings.with_outages(panel, 4), rows)
    (validation,) = splitter.validation(targets)
    (test,) = splitter.test(targets)
    for fold, judge in [(validation, validation), (validation, test), (test, test)]:
        hidden = judge.held_out.on(panel.grid).mask
        assert hidden.any()
        assert not fold.readable(targets).on(panel.grid).mask[hidden].any()
        assert not fold.training.on(panel.grid).mask[hidden].any()
    with pytest.raises(ValueError, match="shows readings that it holds out"):
        outages.OutageFold("leaky", test.training, test.held_out, panel, rows)


def test_the_network_is_promising_for_showers_but_not_for_normal_noise():
    random = np.random.default_rng(0)
    noise = random.normal(size=(len(TRUTH), 1)) + random.normal(size=TRUTH.shape)
    wet = (random.random((len(TRUTH) // 4, 1)) < 0.08).repeat(4, axis=0)
    gains = []
    for values in (100 + noise, wet * random.gamma(2, 1, TRUTH.shape)):
        panel = panel_of((0 * TRUTH + values).mask(GAPS))
        smoother = fitted("smoother", panel)
        gains.append(linear_gain(smoother.table(panel), smoother.filler, 0))
    assert gains[0] < CLEAR_WIN < gains[1]


def test_a_station_that_ends_midway_follows_the_season_of_those_that_stay():
    truth = streets(stations=4, days=70, groups=1).mul(np.linspace(1.5, 0.5, len(TRUTH)), axis=0)
    frame = truth.copy()
    frame.iloc[840:, 0] = np.nan
    panel = panel_of(frame)
    error = fitted("smoother", panel).at(panel, ALL).values[:, 0] - truth["s00"]
    assert error[840:].abs().mean() < 0.25 * truth["s00"][840:].mean()


@given(st.integers(0, 1000), st.floats(0.05, 0.9))
def test_the_smoother_and_filter_are_gaussian_conditioning(seed, share):
    random, steps, count = np.random.default_rng(seed), 9, 3
    model = Autoregression(np.hstack([random.normal(0, 0.3, (count, 2 * count)), np.eye(count)]))
    values = np.where(
        random.random((steps, count)) < share, np.nan, random.normal(size=(steps, count))
    )

    def dense(rows):
        system = np.zeros((rows * count, (rows + 2) * count))
        for t in range(rows):
            system[t * count : (t + 1) * count, t * count : (t + 3) * count] = model.whitening * (
                0.1 if t < 2 else 1
            )
        precision, flat = (system.T @ system)[2 * count :, 2 * count :], values[:rows].ravel()
        gap, mean, deviation = np.isnan(flat), flat.copy(), np.zeros(flat.size)
        covariance = np.linalg.inv(precision[gap][:, gap])
        mean[gap], deviation[gap] = (
            -covariance @ precision[gap][:, ~gap] @ flat[~gap],
            np.diag(covariance) ** 0.5,
        )
        return np.array([mean, deviation]).reshape(2, rows, count)

    smoothed, filtered = model.posterior(values), model.posterior(values, causal=True)
    np.testing.assert_allclose([smoothed.mean, smoothed.sigma], dense(steps), atol=1e-7)
    last_rows = np.stack([dense(rows + 1)[:, -1] for rows in range(steps)], axis=1)
    np.testing.assert_allclose([filtered.mean, filtered.sigma], last_rows, atol=1e-7)


def test_a_known_autoregression_is_recovered_through_gaps():
    random, weights = np.random.default_rng(0), np.array([[0.8, 0.1], [-0.2, 0.6]])
    values = random.normal(size=(8000, 2))
    for t in range(1, len(values)):
        values[t] += weights @ values[t - 1]
    values[random.random(values.shape) < 0.2] = np.nan
    whitening = fitted_seasons(values, interpolated(values), 10**5)[0].whitening
    found = -np.linalg.solve(whitening[:, 4:], whitening[:, :4])
    np.testing.assert_allclose(found, np.hstack([np.zeros((2, 2)), weights]), atol=0.08)


def test_linear_interpolation_is_that_of_pandas():
    frame = TRUTH.mask(GAPS)
    np.testing.assert_allclose(
        interpolated(frame.to_numpy()), frame.interpolate(limit_direction="both")
    )
    np.testing.assert_allclose(interpolated(frame.to_numpy(), True), frame.ffill().fillna(0))


def correlated(rows=300):
    random = np.random.default_rng(1)
    return random.normal(size=(rows, 1)) + random.normal(size=(rows, 8)) * [
        0.2,
        0.1,
        3,
        0.3,
        2,
        0.5,
        1,
        500,
    ]


def test_screening_keeps_the_best_significant_four_or_five():
    values = correlated()
    assert list(screen(values, 0, np.arange(1, 8))) == [1, 3, 5, 6]
    assert stats.pearsonr(values[:, 0], values[:, 7]).pvalue > 0.05
    assert list(screen(values, 0, np.array([2, 7]))) == [2]
    values[::5, 0] = np.nan
    assert list(screen(values, 0, np.arange(1, 8))) == [1, 3, 5, 6, 4]


def test_knn_and_iterative_pca_agree_with_scikit_learn():
    values = correlated()[:, [0, 1, 3, 5]]
    values[:40, 0] = np.nan
    start = (
        KNeighborsRegressor(5, weights="distance")
        .fit(values[40:, 1:], values[40:, 0])
        .predict(values[:40, 1:])
    )
    current = Neighbours().fit(values).transform(values)
    np.testing.assert_allclose(current[:40, 0], start)
    for _ in range(50):
        components = PCA(1).fit(current)
        current[:40, 0] = components.inverse_transform(components.transform(current))[:40, 0]
    np.testing.assert_allclose(
        IterativePCA(Neighbours()).fit(values).transform(values), current, atol=2e-3
    )


@given(
    st.integers(0, 1000),
    st.integers(1, 400),
    st.floats(0, 1),
    st.sampled_from(list(outages.OUTAGES)),
)
def test_outages_hide_only_readings_and_never_all_of_a_column(seed, steps, share, kind):
    missing = np.random.default_rng(seed).random((steps, 4)) < share
    hidden = outages.OUTAGES[kind](
        missing, np.arange(3), np.array([0, 1, 2, 0]), outages.Draw(0.1, 24, seed)
    )
    assert not (hidden & missing).any()
    assert ((~missing & ~hidden).any(axis=0) == (~missing).any(axis=0)).all()


def test_an_absence_is_lengthened_and_never_moved():
    missing = np.zeros((2400, 3), bool)
    missing[1200:, 0] = missing[:1200, 1] = missing[600:1800, 2] = True
    missing[100, 0] = True
    hidden = outages.like_real(missing, np.arange(3), np.arange(3), outages.Draw(0.05, 24, 0))
    runs = outages.Runs.of(missing | hidden)
    assert (hidden & runs.absent).sum(axis=0) == pytest.approx([60, 60, 60], abs=3)
    assert runs.length[hidden & ~runs.absent].max() <= 3


def test_gaps_that_will_stay_open_are_not_imitated():
    missing = np.zeros((2400, 3), bool)
    missing[1200:, 0] = missing[100:300, 1] = missing[50, 2] = True
    hidden = outages.like_real(missing, np.arange(3), np.arange(3), outages.Draw(0.05, 24, 0, 2))
    assert hidden.any(axis=0).all()
    assert outages.Runs.of(hidden).length.max() <= 3


def test_hidden_outages_have_the_length_hour_and_company_of_real_ones():
    missing = np.zeros((24 * 200, 4), bool)
    for day in range(0, 200, 10):
        missing[24 * day + 3 : 24 * day + 9] = True
    hidden = outages.like_real(
        missing, np.arange(3), np.array([0, 1, 2, 0]), outages.Draw(0.05, 24, 0)
    )
    assert 0.04 < hidden.mean() < 0.06
    assert (hidden.all(axis=1) == hidden.any(axis=1)).all()
    assert set(np.flatnonzero(hidden[:, 0]) % 24) == set(range(3, 9))
