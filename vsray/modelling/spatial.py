"""Models that need only a target's position."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd
import scipy

from vsray import names
from vsray.evaluation.intervals import lost_among_peers
from vsray.methods import gaussian
from vsray.methods.estimators import State
from vsray.methods.interpolators import INTERPOLATORS, Interpolator, Places
from vsray.methods.interpolators.idw import idw_weights
from vsray.methods.profile import week_slots, weekly_profile
from vsray.modelling.features import bounded
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import SingleModel
from vsray.network import Array, gaps, geography
from vsray.network.panel import Channel, Panel
from vsray.network.stations import POSITION

APART = "-offsets"


@dataclass(frozen=True)
class Spatial(SingleModel):
    tag: ClassVar[str] = "Spatial"

    name: str
    """A name in `INTERPOLATORS`, with `APART` after it if lasting offsets are modelled apart."""

    @property
    def needs_positions(self) -> bool:
        return True

    def load(self) -> Interpolator:
        name = self.name.removesuffix(APART)
        interpolator: Interpolator = names.load("model", name, INTERPOLATORS)()
        return interpolator

    def suits(self, problem: Problem) -> bool:
        """Ask for one variable throughout, and the positions of every target and of an input."""
        channels = (*problem.inputs.channels, *problem.targets.channels)
        if problem.places is None or len({channel.variable for channel in channels}) > 1:
            return False
        placed = set(problem.places.dropna(subset=POSITION).index)
        has_placed_input = not placed.isdisjoint(problem.inputs.stations)
        return has_placed_input and placed.issuperset(problem.targets.stations)

    def fit(self, problem: Problem, seed: int) -> "FittedSpatial":
        """Learn from the inputs alone, up to the last step at which a target has a reading."""
        assert problem.places is not None, f"{self.name} needs the problem's `places`."
        rows = np.flatnonzero(problem.targets.mask.any(axis=1))
        inputs = problem.inputs[: rows[-1] + 1] if len(rows) else problem.inputs
        # A site may have the id of a station. Its own row is then the later of the two.
        by_id = problem.places.groupby(level=0)
        station_table = by_id.head(1).reindex(inputs.stations)
        stations = standardised(station_table, station_table)
        sites = standardised(by_id.tail(1).reindex(problem.targets.stations), station_table)
        fields = [each[:, stations.placed] for each in fields_of(inputs)]
        network_means = np.column_stack([gaps.mean(each.T) for each in fields])
        usual = weekly_profile(network_means, inputs.grid)
        offsets: State = {}
        if self.name.endswith(APART):
            offsets = self._offsets(np.stack(fields) - network_means.T[..., None], stations, sites)
            fields = list(np.stack(fields) - offsets["stations"][:, None, stations.placed])
        state = self.load().fit(np.vstack(fields), stations[stations.placed])
        targets = problem.targets.channels
        return FittedSpatial(self, inputs.channels, targets, stations, sites, state, usual, offsets)

    def _offsets(self, departures: Array, stations: Places, sites: Places) -> State:
        """Return the lasting offsets of the `stations` and the `sites`, shape (fields, places).

        A site's own ground and street set its offset, so offsets vary over shorter distances than
        the weather does, and get an interpolation of their own.
        """
        means = np.stack([gaps.mean(each) for each in departures])
        is_known = ~np.isnan(means[0])
        at_stations = np.zeros((len(means), len(stations.km)))
        at_stations[:, stations.placed] = gaps.filled(means)
        at_sites = np.zeros((len(means), len(sites.km)))
        if is_known.any():
            known = stations[stations.placed][is_known]
            state = self.load().fit(means[:, is_known], known)
            at_sites = self.load().predict(state, means[:, is_known], known, sites)
        return {"stations": at_stations, "sites": at_sites}


def standardised(table: pd.DataFrame, stations: pd.DataFrame) -> Places:
    """Standardise a table's traits by the stations'. A missing one counts as their mean."""
    traits = table.drop(columns=POSITION).to_numpy(float)
    reference = stations.drop(columns=POSITION).to_numpy(float)
    scaled = gaps.ratio(traits - gaps.mean(reference), gaps.spread(reference, 0))
    return Places(geography.points(table), gaps.filled(scaled))


def fields_of(panel: Panel) -> list[Array]:
    """Return what is interpolated: the readings, or a direction's sine and cosine."""
    if panel.variables[0].circular:
        return [np.sin(np.radians(panel.values)), np.cos(np.radians(panel.values))]
    return [panel.values]


@dataclass(frozen=True)
class FittedSpatial:
    tag: ClassVar[str] = "FittedSpatial"
    horizon: ClassVar[int] = 0
    feature_sets: ClassVar[tuple[()]] = ()

    model: Spatial
    inputs: tuple[Channel, ...]
    targets: tuple[Channel, ...]
    stations: Places
    sites: Places
    state: State
    usual: Array
    """The weekly profile of each field's network mean, for steps at which no station reports."""
    offsets: State = field(default_factory=dict)
    """Those of the `stations` and of the `sites`, if they are modelled apart."""

    @property
    def own_code(self) -> list[str]:
        return names.users_own(self.model.name.removesuffix(APART))

    @property
    def reliance(self) -> Array:
        weights = np.zeros((len(self.inputs), len(self.targets)))
        distance = scipy.spatial.distance.cdist(
            self.sites.km, self.stations.km[self.stations.placed]
        )
        # However near one station is, the others stand in for it.
        softened = np.hypot(distance, np.median(distance, axis=1, keepdims=True))
        weights[self.stations.placed] = idw_weights(softened).T
        return weights

    def memory(self, step: int) -> int:
        return 0

    def predict(self, inputs: Panel, start: int = 0) -> Panel:
        """Estimate each step from the stations that report at it."""
        inputs = inputs[start:]
        interpolator = self.model.load()
        fields = np.stack(fields_of(inputs))
        if self.offsets:
            fields = fields - self.offsets["stations"][:, None]
        usual = self.usual[week_slots(inputs.grid)].T
        values = usual[:, :, None].repeat(len(self.targets), axis=2)  # (fields, steps, targets)
        missing = ~inputs.mask | ~self.stations.placed
        without_gaps = (np.flatnonzero(~missing.any(axis=1)), np.empty(0, int))
        for rows, absent in [without_gaps, *gaussian.gap_patterns(missing)]:
            present = np.setdiff1d(np.arange(len(self.inputs)), absent)
            if len(rows) and len(present):
                readings = fields[:, rows[:, None], present].reshape(-1, len(present))
                stations = self.stations[present]
                estimate = interpolator.predict(self.state, readings, stations, self.sites)
                values[:, rows] = estimate.reshape(len(fields), len(rows), -1)
        if self.offsets:
            values = values + self.offsets["sites"][:, None]
        joined = np.degrees(np.arctan2(values[0], values[1])) if len(fields) == 2 else values[0]
        return Panel(inputs.grid, self.targets, bounded(joined, self.targets))

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        return lost_among_peers(~inputs[start:].mask, self.reliance)
