"""The catalogue of models: what each name means, for each task that it can do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from vsray import names
from vsray.errors import UserError, unknown
from vsray.methods.estimators import ESTIMATORS
from vsray.methods.interpolators import INTERPOLATORS
from vsray.methods.regressors import estimator_class
from vsray.methods.sequence import NETWORKS
from vsray.methods.short_counts import EXPANSIONS
from vsray.modelling.counted import FromCount
from vsray.modelling.features import Recipe
from vsray.modelling.forecasts.forecaster import Forecaster
from vsray.modelling.forecasts.layout import Context
from vsray.modelling.forecasts.naive import Naive
from vsray.modelling.forecasts.pretrained import CHRONOS, ChronosSettings, Pretrained
from vsray.modelling.fusion import Fusion
from vsray.modelling.learner import WindowLearner
from vsray.modelling.protocols import Model, SingleModel
from vsray.modelling.regression import Regression
from vsray.modelling.spatial import APART, Spatial
from vsray.modelling.windowed import READERS, Windowed
from vsray.modelling.windows import WindowSpec
from vsray.network.clock import DAY, WEEK


class Task(Enum):
    """What a model reads. An estimator such as `ridge` has other features in each task."""

    VIRTUAL_SENSOR = auto()
    """Other sensors, up to the present."""
    FORECAST = auto()
    """The past of a station, and of those around it."""
    CALIBRATION = auto()
    """One device's raw signals."""
    SHORT_COUNT = auto()
    """The permanent stations, having learned from a few days at its site."""


_ANOMALIES = Recipe(root=True)
_LEVELS = Recipe(root=True, levels=True)
_RECENT_ANOMALIES = replace(_ANOMALIES, recent=True)
_SEASONAL = replace(_LEVELS, season=True)
_NO_INPUTS = Recipe(lags=(), windows=(), clock=False)
_PRESENT = Recipe(
    levels=True, lags=(0,), windows=(), clock=False
)  # all that the papers' models see
_CROSS_MODAL_LAYERS = (20, 50, 100, 300, 300, 100, 50, 20)
_CROSS_MODAL_SIZES = {"-tiny": 0.2, "-small": 0.5, "": 1, "-large": 1.5}
_WINDOW = 12
_PAST = Context(_WINDOW)
_INPUTS_IN_SEQUENCE = WindowSpec(_WINDOW, "sequence", "profile")
_LATEST_SIGNALS = WindowSpec(1, "present", "mean")
_SIGNALS = WindowSpec(_WINDOW, "lags", "mean")
_SIGNALS_IN_SEQUENCE = WindowSpec(_WINDOW, "sequence", "mean")
_PRODUCTS = WindowSpec(_WINDOW, "interactions", "mean")
_LEAST_SQUARES: dict[str, Any] = {"centre": "mean"}

PERSISTENCE = "persistence"
NAIVE = (Naive(PERSISTENCE, 0), Naive("yesterday", DAY), Naive("last-week", WEEK))
UNTRAINED = (*(model.name for model in NAIVE), CHRONOS)
"""The forecasters that learn nothing, and so have no training data to vary."""
NETWORK_MEDIAN = Spatial("network-median")
FACTORS = FromCount("factors")
PROFILE = Regression("profile", _NO_INPUTS, "median")
"""The trivial answer, which needs no sensor."""

CATALOGUE: dict[Task, list[SingleModel]] = {
    Task.VIRTUAL_SENSOR: [
        *map(Spatial, INTERPOLATORS),
        Spatial("kriging" + APART),
        PROFILE,
        Regression("calendar", replace(_NO_INPUTS, root=True, season=True), "ridge"),
        Regression("ridge", _ANOMALIES, "ridge"),
        Regression("ridge-robust", replace(_RECENT_ANOMALIES, robust=True), "ridge"),
        Regression("ridge-levels", _LEVELS, "ridge"),
        Regression("ridge-season", _SEASONAL, "ridge"),
        Regression("ridge-mlp", _LEVELS, "ridge-mlp", neural=True),
        Regression("recent-mlp", replace(_LEVELS, recent=True), "ridge-mlp", neural=True),
        Regression("recent-mlp-anomalies", _RECENT_ANOMALIES, "ridge-mlp", neural=True),
        Regression("ridge-mlp-season", _SEASONAL, "ridge-mlp", neural=True),
        Regression("bayesian-ridge", _PRESENT, "bayesian-ridge"),
        Regression("sparse-gp", _PRESENT, "sparse-gp"),
        Regression("kde", _PRESENT, "kde"),
        Regression("copula", _PRESENT, "copula"),
        Regression("forest", _LEVELS, "forest"),
        Regression("paper-mlp", _PRESENT, "paper-mlp", neural=True),
        *(
            Regression(
                f"paper-cross{size}",
                _PRESENT,
                "paper-mlp",
                {"hidden": [round(width * scale) for width in _CROSS_MODAL_LAYERS]},
                neural=True,
            )
            for size, scale in _CROSS_MODAL_SIZES.items()
        ),
        *(Windowed(name, name, window_spec=_INPUTS_IN_SEQUENCE) for name in NETWORKS),
    ],
    Task.FORECAST: [
        *NAIVE,
        *(Forecaster(name, name, context=_PAST) for name in (*ESTIMATORS, *NETWORKS)),
        Pretrained(CHRONOS),
    ],
    Task.CALIBRATION: [
        Windowed(
            "linear", "ridge", _LEAST_SQUARES | {"penalties": [1e-7]}, window_spec=_LATEST_SIGNALS
        ),
        Windowed("ridge-lags", "ridge", _LEAST_SQUARES, window_spec=_SIGNALS),
        Windowed("ridge", "ridge", _LEAST_SQUARES, window_spec=_PRODUCTS),
        Windowed("forest", "forest", window_spec=_SIGNALS),
        Windowed("ridge-forest", "forest", {"on_ridge": True}, window_spec=_PRODUCTS),
        *(
            Windowed(name, name, {"epochs": 20}, window_spec=_SIGNALS_IN_SEQUENCE)
            for name in NETWORKS
        ),
    ],
    Task.SHORT_COUNT: [*map(FromCount, EXPANSIONS)],
}
"""Each task's models, the simplest first."""
_USERS_OWN: dict[Task, Regression | Windowed | Forecaster] = {
    Task.VIRTUAL_SENSOR: Regression("", _ANOMALIES, ""),
    Task.FORECAST: Forecaster("", "", context=_PAST),
    Task.CALIBRATION: Windowed("", "", window_spec=_SIGNALS),
}
"""What a user's own estimator, or a scikit-learn regressor, is given to read."""
_FUSIONS = {
    "kl-idw-ridge": "idw+ridge-levels",
    "kl-idw-kde": "idw+kde",
    "kl-copula-kde": "copula+kde",
    "fusion": "ridge+ridge-levels+bayesian-ridge+sparse-gp+kde+copula+ridge-mlp",
    "two-mlps": "recent-mlp+recent-mlp-anomalies",
    "robust": "ridge-robust+recent-mlp+recent-mlp-anomalies",
}
_OWN_WEIGHTING = {
    "kl-idw-ridge": "kl",
    "kl-idw-kde": "kl",
    "kl-copula-kde": "kl",
    "two-mlps": "equal",
    "robust": "equal",
}
"""The named fusions that `--fusion` does not apply to."""

# What `auto` stands for in each kind of study, the simplest first.
FOR_SELECTION = ("profile", "robust", "ridge", "two-mlps", "recent-mlp")
"""`robust` comes early, since its gain over the years is larger than weeks of validation show."""
FOR_SITES = ("network-median", "idw", "kriging", "idw+kriging")
FOR_BACKUPS = (
    *("profile", "network-median", "idw", "kriging", "bayesian-ridge", "ridge", "ridge-levels"),
    *("copula", "kde", "sparse-gp", "ridge-mlp"),
    *("kl-idw-ridge", "kl-idw-kde", "kl-copula-kde", "fusion"),
)
FOR_INFERENCE = ("ridge", "ridge-levels", "ridge-season", "ridge-mlp", "ridge-mlp-season")
FOR_CALIBRATION = ("linear", "ridge-lags", "ridge", "forest", "ridge-forest")
CALENDAR_ALONE = ("profile", "calendar")


def single(name: str, task: Task = Task.VIRTUAL_SENSOR, window: int = _WINDOW) -> SingleModel:
    """Return the catalogue's model of a name, the user's own `module:Class`, or a regressor.

    A model that reads windows reads them `window` steps long.
    """
    listed = {model.name: model for model in CATALOGUE[task]}
    if (names.is_users_own(name) or names.is_expression(name)) and task in _USERS_OWN:
        listed[name] = replace(_USERS_OWN[task], name=name, estimator=name)
    if name not in listed:
        sets = ["auto", *_FUSIONS] if task is Task.VIRTUAL_SENSOR else []
        raise unknown("model", name, [*listed, *sets])
    model = listed[name]
    if isinstance(model, Windowed) and model.window_spec.layout != "present":
        return replace(model, window_spec=replace(model.window_spec, window=window))
    return model


def named(name: str, weighting: str = "error") -> Model:
    """Return a virtual sensor's model. `a+b` is a fusion of those two, with that weighting."""
    members = names.members(_FUSIONS.get(name, name))
    if len(members) < 2:
        return single(name)
    return Fusion(name, tuple(map(single, members)), _OWN_WEIGHTING.get(name, weighting))


def candidates(
    asked: Sequence[str], auto: Sequence[str] = FOR_SELECTION, weighting: str = "error"
) -> list[Model]:
    """Return the virtual sensors' models that `--model` names, in its order."""
    listed = [each for name in asked for each in (auto if name == "auto" else [name])]
    return [named(name, weighting) for name in dict.fromkeys(listed)]


def for_counts(asked: Sequence[str]) -> list[SingleModel]:
    """Return the models for short counts that `--model` names, in its order."""
    listed = [each for name in asked for each in (EXPANSIONS if name == "auto" else [name])]
    return [single(name, Task.SHORT_COUNT) for name in dict.fromkeys(listed)]


def tunable(name: str, window: int = 1) -> Regression | Windowed:
    """Return a virtual sensor's model whose settings a sweep can search."""
    if name not in _FUSIONS and len(names.members(name)) < 2:
        model = single(name, Task.VIRTUAL_SENSOR, window)
        if isinstance(model, Regression | Windowed):
            return model
    raise UserError(f"{name} has no settings to tune. Use it with `vsray select --model`.")


def forecaster(name: str, context: Context = _PAST) -> SingleModel:
    model = single(name, Task.FORECAST)
    return replace(model, context=context) if isinstance(model, Forecaster) else model


def settings_class(model: SingleModel) -> Any:
    """Return the class whose constructor takes a model's settings."""
    if isinstance(model, Regression | WindowLearner):
        return estimator_class(model.estimator, READERS)
    return ChronosSettings if isinstance(model, Pretrained) else _NoSettings


@dataclass(frozen=True)
class _NoSettings:
    pass


def calibrations(asked: Sequence[str], window: int) -> list[Windowed]:
    """Return linear regression and the models that `--model` names, the simplest first."""
    listed = [model.name for model in CATALOGUE[Task.CALIBRATION]]
    sets = {"auto": FOR_CALIBRATION, "all": listed}
    wanted = ["linear", *(each for name in asked for each in sets.get(name, [name]))]
    ordered = dict.fromkeys([*(name for name in listed if name in wanted), *wanted])
    models = [single(name, Task.CALIBRATION, window) for name in ordered]
    return [model for model in models if isinstance(model, Windowed)]
