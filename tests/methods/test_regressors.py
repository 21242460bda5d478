import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import LogisticRegression, MultiTaskLasso, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer, StandardScaler

from vsray import UserError, names
from vsray.methods.regressors import check_regressors, estimator_class, storage
from vsray.methods.regressors.expressions import built, expression_of

RANDOM = np.random.default_rng(0)
FEATURES = RANDOM.normal(size=(80, 4))
TARGET = FEATURES[:, 0] - FEATURES[:, 1] ** 2


class Halving(RegressorMixin, BaseEstimator):
    def fit(self, features, target):
        self.half_ = target.mean() / 2
        return self

    def predict(self, features):
        return np.full(len(features), self.half_)


class Hoarding(Halving):
    def fit(self, features, target):
        self.rule_ = lambda value: value
        return super().fit(features, target)


def estimates(name, targets, seed=0):
    estimator = estimator_class(name, {})()
    return estimator.predict(estimator.fit(FEATURES, targets, seed), FEATURES)


@pytest.mark.parametrize(
    "regressor",
    [
        HistGradientBoostingRegressor(max_iter=3, loss="absolute_error"),
        RandomForestRegressor(3, random_state=5),
        KNeighborsRegressor(3),
        RidgeCV(alphas=np.logspace(-2, 20, 3)),
        GaussianProcessRegressor(RBF(2.0) + WhiteKernel(), optimizer=None),
        GridSearchCV(Ridge(), {"alpha": [0.1, 10]}, cv=KFold(2), scoring="r2"),
        TransformedTargetRegressor(Ridge(), func=np.arcsinh, inverse_func=np.sinh),
        make_pipeline(ColumnTransformer([("a,+(", SplineTransformer(), slice(2))]), Ridge()),
    ],
    ids=lambda regressor: type(regressor).__name__,
)
def test_a_regressor_that_is_named_and_stored_estimates_as_the_object_does(regressor):
    name = expression_of(regressor)
    check_regressors([name])
    assert names.members(name) == names.split(name, ",") == [name]
    assert names.users_own(name) == []
    expected = regressor.fit(FEATURES, TARGET).predict(FEATURES)
    np.testing.assert_array_equal(estimates(name, TARGET[:, None])[:, 0], expected)


def test_a_name_has_the_parameters_that_are_not_the_defaults():
    assert expression_of(Ridge) == expression_of(Ridge(alpha=1.0)) == "Ridge"
    assert expression_of(Ridge(alpha=np.float64(2))) == "Ridge(alpha=2.0)"
    for name in ("sklearn.linear_model:Ridge(alpha=2)", "Ridge(2)"):
        assert built(name, seed=0).alpha == 2


def test_each_target_learns_from_its_own_readings():
    targets = np.column_stack([TARGET, -TARGET, TARGET, TARGET])
    targets[::2, 0] = targets[3:, 2] = targets[:, 3] = np.nan
    found = estimates("Ridge", targets)
    expected = Ridge().fit(FEATURES[1::2], TARGET[1::2]).predict(FEATURES)
    np.testing.assert_allclose(found[:, 0], expected)
    np.testing.assert_allclose(found[:, 1], Ridge().fit(FEATURES, -TARGET).predict(FEATURES))
    np.testing.assert_allclose(found[:, 2], TARGET[:3].mean())
    assert not found[:, 3].any()
    assert estimates(expression_of(MultiTaskLasso(0.1)), targets).shape == targets.shape


def test_the_seed_reaches_every_part():
    name = "make_pipeline(StandardScaler(), ExtraTreesRegressor(2, max_depth=3, n_jobs=-1))"
    first, again, other = (estimates(name, TARGET[:, None], seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(), "is no regressor"),
        (make_pipeline(StandardScaler()), "is no regressor"),
        (make_pipeline(FunctionTransformer(lambda x: x), Ridge()), "<lambda> in it cannot be"),
        (Ridge(random_state=np.random.RandomState(0)), "RandomState in it cannot be stored"),
        (make_pipeline(Ridge(), memory="cache"), "would load pickles"),
        (Ridge(alpha=-1), "'alpha' parameter of Ridge must be"),
        (f"{__name__}:Hoarding", "cannot be stored"),
        ("Rigde", "Did you mean 'Ridge'"),
        ("Ridge(alfa=1)", "unexpected keyword argument 'alfa'"),
        ("Ridge(alpha=1", "is not written as in Python"),
        ("Ridge(alpha=2 * 3)", "neither a plain value nor a call"),
        ("Ridge(alpha=print(1))", "no class of scikit-learn's named 'print'"),
        ("sklearn.svm:Ridge", "is not in sklearn.svm"),
        ("sklearn.datasets:load_iris", "no class of scikit-learn's named 'load_iris'"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_model_that_a_run_could_not_use_is_refused(model, message):
    with pytest.raises(UserError, match=message):
        check_regressors([model if isinstance(model, str) else expression_of(model)])


def test_a_fault_that_depends_on_the_readings_is_left_to_the_fitting():
    name = expression_of(make_pipeline(PCA(20), Ridge()))
    check_regressors([name])
    with pytest.raises(UserError, match="cannot be fitted: n_components=20"):
        estimates(name, TARGET[:, None])


def test_a_users_class_is_read_only_if_the_models_name_has_it():
    name = expression_of(make_pipeline(StandardScaler(), Halving()))
    assert names.users_own(name) == [f"{__name__}:Halving"]
    np.testing.assert_allclose(estimates(name, TARGET[:, None]), TARGET.mean() / 2)
    state = {"0": storage.to_array(Halving().fit(FEATURES, TARGET))}
    with pytest.raises(UserError, match=r"cannot be read: Untrusted.*Halving"):
        estimator_class("Ridge", {})().predict(state, FEATURES)
