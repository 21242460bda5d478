"""The models, by name."""

from collections.abc import Sequence
from dataclasses import replace

from vsray import names
from vsray.errors import UserError, unknown
from vsray.methods.estimators import ESTIMATORS
from vsray.methods.interpolators import INTERPOLATORS
from vsray.methods.sequence import NETWORKS
from vsray.modelling.features import Recipe
from vsray.modelling.fusion import Fusion
from vsray.modelling.protocols import Model, SingleModel
from vsray.modelling.regression import Regression
from vsray.modelling.spatial import Spatial
from vsray.modelling.windowed import Windowed
from vsray.modelling.windows import WindowSpec

_ANOMALIES, _LEVELS = Recipe(root=True), Recipe(root=True, levels=True)
_SEASONAL = replace(_LEVELS, season=True)
_PRESENT = Recipe(
    levels=True, lags=(0,), windows=(), clock=False
)  # all that the papers' models see
_CROSS_MODAL = (20, 50, 100, 300, 300, 100, 50, 20)

PROFILE = Regression("profile", Recipe(lags=(), windows=(), clock=False), "median")
"""The trivial answer, which needs no sensor."""
_SINGLE: dict[str, SingleModel] = {name: Spatial(name) for name in INTERPOLATORS}
_SINGLE |= {
    model.name: model
    for model in (
        PROFILE,
        Regression(
            "calendar", Recipe(root=True, lags=(), windows=(), clock=False, season=True), "ridge"
        ),
        Regression("ridge", _ANOMALIES, "ridge"),
        Regression("ridge-levels", _LEVELS, "ridge"),
        Regression("ridge-season", _SEASONAL, "ridge"),
        Regression("ridge-mlp", _LEVELS, "ridge-mlp", neural=True),
        Regression("ridge-mlp-season", _SEASONAL, "ridge-mlp", neural=True),
        *(
            Regression(name, _PRESENT, name)
            for name in ("bayesian-ridge", "sparse-gp", "kde", "copula")
        ),
        Regression("forest", _LEVELS, "forest"),
        Regression("paper-mlp", _PRESENT, "paper-mlp", neural=True),
        *(
            Regression(
                f"paper-cross{size}",
                _PRESENT,
                "paper-mlp",
                {"hidden": [round(n * scale) for n in _CROSS_MODAL]},
                True,
            )
            for size, scale in {"-tiny": 0.2, "-small": 0.5, "": 1, "-large": 1.5}.items()
        ),
    )
}
_SINGLE |= {name: Windowed(name, WindowSpec(12, "sequence", "profile"), name) for name in NETWORKS}
_PRESETS = {
    "kl-idw-ridge": ("idw", "ridge-levels"),
    "kl-idw-kde": ("idw", "kde"),
    "kl-copula-kde": ("copula", "kde"),
    "fusion": (
        "ridge",
        "ridge-levels",
        "bayesian-ridge",
        "sparse-gp",
        "kde",
        "copula",
        "ridge-mlp",
    ),
}

# What `auto` stands for in each kind of study, the simplest first.
FOR_SELECTION = ("profile", "ridge", "ridge-levels", "ridge-mlp")
FOR_SITES = ("network-median", "idw", "kriging", "idw+kriging")
FOR_BACKUPS = (
    *("profile", "network-median", "idw", "kriging", "bayesian-ridge", "ridge", "ridge-levels"),
    *("copula", "kde", "sparse-gp", "ridge-mlp", *_PRESETS),
)
FOR_INFERENCE = ("ridge", "ridge-levels", "ridge-season", "ridge-mlp", "ridge-mlp-season")
PERSISTENCE = "persistence"
CALENDAR_ALONE = ("profile", "calendar")


def named(name: str, weighting: str = "error") -> Model:
    """`a+b` is a fusion of those two, with that weighting."""
    if name in _PRESETS:
        members = tuple(map(_single, _PRESETS[name]))
        return Fusion(name, members, "kl" if name.startswith("kl-") else weighting)
    if "+" in name:
        return Fusion(name, tuple(map(_single, name.split("+"))), weighting)
    return _single(name)


def _single(name: str) -> SingleModel:
    if names.is_users_own(name):
        return Regression(name, _ANOMALIES, name)
    if name not in _SINGLE:
        raise unknown("model", name, ["auto", *_SINGLE, *_PRESETS])
    return _SINGLE[name]


def candidates(
    asked: Sequence[str], auto: Sequence[str] = FOR_SELECTION, weighting: str = "error"
) -> list[Model]:
    """The models that `--model` names, in its order."""
    listed = [each for name in asked for each in (auto if name == "auto" else [name])]
    return [named(name, weighting) for name in dict.fromkeys(listed)]


def tunable(name: str, forecast: bool, window: int = 1) -> Regression | Windowed:
    """A model for a sweep, as a forecaster or as a virtual sensor."""
    if not forecast:
        if not isinstance(model := named(name), Regression | Windowed):
            raise UserError(f"{name} has no settings to tune. Use it with `vsray select --model`.")
        return (
            replace(model, frame=replace(model.frame, window=window))
            if isinstance(model, Windowed)
            else model
        )
    if name not in (PERSISTENCE, *ESTIMATORS, *NETWORKS) and not names.is_users_own(name):
        raise unknown("model", name, [PERSISTENCE, *ESTIMATORS, *NETWORKS])
    frame = WindowSpec(window, "sequence" if name in NETWORKS else "lags", "last")
    return Windowed(name, frame, "anchor" if name == PERSISTENCE else name)


def calibrations(asked: Sequence[str], window: int) -> list[Windowed]:
    """The models that `calibrate --model` names, the simplest first. Linear regression is always
    among them."""
    squared = {"centre": "mean"}
    known = [
        Windowed(
            "linear", WindowSpec(1, "present", "mean"), "ridge", squared | {"penalties": [1e-7]}
        ),
        Windowed("ridge-lags", WindowSpec(window, "lags", "mean"), "ridge", squared),
        Windowed("ridge", WindowSpec(window, "interactions", "mean"), "ridge", squared),
        Windowed("forest", WindowSpec(window, "lags", "mean"), "forest"),
        Windowed(
            "ridge-forest", WindowSpec(window, "interactions", "mean"), "forest", {"on_ridge": True}
        ),
        *(
            Windowed(name, WindowSpec(window, "sequence", "mean"), name, {"epochs": 20})
            for name in NETWORKS
        ),
    ]
    sets = {
        "auto": [each.name for each in known if not each.neural],
        "all": [each.name for each in known],
    }
    wanted = ["linear", *(each for name in asked for each in sets.get(name, [name]))]
    for name in wanted:
        if name not in sets["all"] and not names.is_users_own(name):
            raise unknown("model", name, [*sets, *sets["all"]])
    own = [
        Windowed(name, WindowSpec(window, "lags", "mean"), name)
        for name in dict.fromkeys(wanted)
        if names.is_users_own(name)
    ]
    return [each for each in known if each.name in wanted] + own
