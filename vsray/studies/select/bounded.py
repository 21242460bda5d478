"""`--max-error`: few sensors that hold every retired one within a bound, on validation."""

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.errors import UserError
from vsray.methods.selectors import Constraints, Evidence
from vsray.methods.selectors.bounds import fewest_within, variance_given
from vsray.network import Array
from vsray.studies.blocks import Network
from vsray.studies.select import virtual
from vsray.studies.select.areas import Area, choose, load_selector
from vsray.studies.select.groups import groups_of
from vsray.studies.specs import Select

_ROUNDS = 3
_FIRST_GUESS = 0.65
"""MAE per conditional standard deviation. It is 0.8 for a Gaussian, and lags and tails lower it."""


def bounds_of(text: str, level: pd.Series) -> pd.Series:
    """Each sensor's bound in the variable's unit: `15%` is of its own mean level."""
    return (
        level * float(text[:-1]) / 100
        if text.endswith("%")
        else pd.Series(float(text), level.index)
    )


def within_bound(
    spec: Select, network: Network, areas: list[Area], settings: virtual.Settings
) -> set[str]:
    """The search runs on the covariance, which is cheap. The real models then correct each sensor's
    ratio of error to conditional deviation, and the search runs again. Last, any sensor that still
    breaks the bound is kept, until none does."""
    sensors = pd.concat(area.sensors for area in areas)
    bounds = bounds_of(spec.max_error or "", sensors["level"]).where(sensors["judged"], np.inf)
    tried: dict[frozenset[str], pd.Series] = {}

    def errors_of(kept: frozenset[str]) -> pd.Series:
        if kept not in tried:
            tried[kept] = virtual.validation_errors(
                network, groups_of(network, areas, set(kept)), settings
            )
        return tried[kept]

    def breaking(kept: frozenset[str]) -> set[str]:
        errors = errors_of(kept)
        return set(
            errors.index[(errors > bounds[errors.index]) & sensors.loc[errors.index, "allowed"]]
        )

    ratio = pd.Series(np.nan, sensors.index)
    for _ in range(_ROUNDS):
        limits = (bounds / ratio.fillna(ratio.median() if ratio.count() else _FIRST_GUESS)) ** 2
        refs = [
            tasks.submit(
                search,
                spec.selector,
                area.evidence,
                limits[area.sensors.index].to_numpy(),
                area.rules,
                spec.seed,
            )
            for area in areas
        ]
        found = tasks.gather(refs, "Searching for a plan")
        kept = frozenset(
            s for area, (numbers, _) in zip(areas, found, strict=True) for s in area.ids(numbers)
        )
        deviation = pd.Series(np.concatenate([deviation for _, deviation in found]), sensors.index)
        ratio.update((errors_of(kept) / deviation).replace([0, np.inf], np.nan))
    kept = min(tried, key=lambda plan: len(plan) + len(breaking(plan)))
    while broken := breaking(kept):
        kept |= broken
    kept = min((plan for plan in tried if not breaking(plan)), key=len)
    if errors_of(kept).empty:
        raise UserError(
            f"No sensor can be retired within --max-error {spec.max_error}. Allow a larger error, "
            "or judge longer means with --average."
        )
    return set(kept)


def search(
    name: str, evidence: Evidence, limits: Array, rules: Constraints, seed: int
) -> tuple[list[int], Array]:
    """The sensors to keep, at least one if any may be, and the others' conditional deviations."""
    kept = fewest_within(load_selector(name), evidence, limits, rules, seed)
    kept = kept or choose(name, evidence, int(rules.allowed.any()), rules, seed)
    return kept, np.sqrt(variance_given(evidence, kept))
