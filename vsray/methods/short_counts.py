"""A site's whole series from a short count, by way of the permanent stations.

`permanent` has the shape (steps, stations) and `counts` (steps, sites), with NaN in the gaps. Each
site is fitted on its own readings alone. A quantity that starts at zero is `proportional`: its
sites differ by a factor. Those of any other differ by an offset.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg

from vsray.methods.estimators import State
from vsray.methods.profile import slots_per_day, week_slots, weekly_profile
from vsray.network import Array, gaps
from vsray.network.clock import Grid, stamps

_MOST_SIMILAR = 64  # stations that one site borrows from
_MOST_DEVIATIONS = 4  # of a station's passing departures, beyond which it has troubles of its own
_TINY = 1e-9

# The priors' variances. They were chosen on traffic in Berlin and Seoul and on NO2 in Madrid and
# China, where halving or doubling any of them moves the error by about 1%.
_STATIONS_PRIOR = 0.3
_PROFILES_PRIOR = 0.7
_SINGLE_HOUR_PRIOR = 0.05
_NEARBY_HOURS_PRIOR = 0.1
_NEARBY_HOURS = 2.0
_LEVEL_PRIOR = 100.0


class Expansion(Protocol):
    def fit(self, permanent: Array, counts: Array, grid: Grid) -> State:
        """Learn each site. The state has its `level`, and the stations' `weights` in it."""

    def predict(self, state: State, permanent: Array, grid: Grid) -> Array:
        """Return the sites' estimates, shape (steps, sites)."""


@dataclass(frozen=True)
class Factors:
    """The usual method: the permanent stations' mean factors by month, weekday and time of day."""

    proportional: bool

    def fit(self, permanent: Array, counts: Array, grid: Grid) -> State:
        means = gaps.mean(permanent)
        relative = gaps.ratio(permanent, means) if self.proportional else permanent - means
        network = gaps.mean(relative.T)
        known = ~np.isnan(network)
        shape = (12, 7 * slots_per_day(grid.step))
        cell = np.ravel_multi_index(_month_and_slot(grid), shape)
        total = np.bincount(cell[known], network[known], np.prod(shape)).reshape(shape)
        count = np.bincount(cell[known], minlength=np.prod(shape)).reshape(shape)
        # A month that the record lacks takes the mean of the others.
        any_month = gaps.ratio(total.sum(axis=0), count.sum(axis=0), float(self.proportional))
        factors = np.where(count > 0, gaps.ratio(total, count), any_month)
        counted = gaps.mean(np.where(np.isnan(counts), np.nan, factors.ravel()[cell, None]))
        mean = gaps.mean(counts)
        level = gaps.ratio(mean, counted, 0) if self.proportional else mean - counted
        weights = np.zeros((permanent.shape[1], counts.shape[1]), np.float32)
        return {"factors": factors, "level": level, "weights": weights}

    def predict(self, state: State, permanent: Array, grid: Grid) -> Array:
        factor = state["factors"][_month_and_slot(grid)][:, None]
        return factor * state["level"] if self.proportional else factor + state["level"]


def _month_and_slot(grid: Grid) -> tuple[Array, Array]:
    return stamps(grid.instants, grid.zone).month.to_numpy() - 1, week_slots(grid)


class _Network(NamedTuple):
    """The permanent stations' relative values, as the sum of three parts."""

    common: Array
    """What they all share, shape (steps,)."""
    profiles: Array
    """Each one's usual departure from that, shape (slots of the week, stations)."""
    passing: Array
    """The rest, shape (steps, stations). It is zero in a gap."""


class _Site(NamedTuple):
    level: float
    gain: float
    """A correction of the level, as a multiple of the `_carrier`."""
    weights: Array
    """Of the stations' passing departures, shape (stations,)."""
    profile: Array


@dataclass(frozen=True)
class Borrowing:
    """A site follows the network, and departs from it as the stations that it resembles do.

    The departure is a Bayesian linear regression on the stations' departures, their weekly profiles
    and the hour of a working day or a weekend. A station's prior weight is the inverse square of
    its mean squared difference from the count, so that a short count leans on those most like it.
    """

    proportional: bool

    def fit(self, permanent: Array, counts: Array, grid: Grid) -> State:
        state = self._learned_network(permanent, grid)
        network = self._parts(state, permanent, grid)
        slots = week_slots(grid)
        noise = float(network.passing.var()) + _TINY
        variance = noise + float(network.profiles.var())
        hours = np.sqrt(variance) * _hour_basis(slots_per_day(grid.step))
        sites = []
        for series in counts.T:
            rows = np.flatnonzero(~np.isnan(series))
            counted = _Network(network.common[rows], network.profiles, network.passing[rows])
            sites.append(self._site(series[rows], counted, slots[rows], hours, noise))
        by_field = zip(_Site._fields, zip(*sites, strict=True), strict=True)
        return state | {name: np.array(values, np.float32).T for name, values in by_field}

    def predict(self, state: State, permanent: Array, grid: Grid) -> Array:
        network = self._parts(state, permanent, grid)
        relative = network.passing @ state["weights"] + state["profile"][week_slots(grid)]
        relative += network.common[:, None] + np.outer(self._carrier(network), state["gain"])
        if self.proportional:
            return state["level"] * np.maximum(relative, 0) ** 2
        return state["level"] + relative

    def _relative(self, values: Array, level: Array | float) -> Array:
        """Roots make the noise of a count about the same by night as by day."""
        if self.proportional:
            return np.sqrt(np.maximum(values, 0) / np.maximum(level, _TINY))
        return values - level

    def _carrier(self, network: _Network) -> Array:
        """Return the series that a change of a site's level adds a multiple of."""
        return network.common if self.proportional else np.ones_like(network.common)

    def _learned_network(self, permanent: Array, grid: Grid) -> State:
        means = gaps.mean(permanent).astype(np.float32)
        relative = self._relative(permanent, means)
        common = gaps.mean(relative.T).astype(np.float32)[:, None]
        profiles = weekly_profile(relative - common, grid)
        return {
            "station_means": means,
            "station_profiles": profiles,
            "station_spreads": gaps.spread(relative - common - profiles[week_slots(grid)], 0),
            "network_profile": weekly_profile(common, grid)[:, 0],
        }

    def _parts(self, state: State, permanent: Array, grid: Grid) -> _Network:
        slots = week_slots(grid)
        profiles = state["station_profiles"]
        # Without the profiles, the common part does not depend on which stations report.
        rest = self._relative(permanent, state["station_means"]) - profiles[slots]
        common = gaps.mean(rest.T)
        common = np.where(np.isnan(common), state["network_profile"][slots], common)
        common = common.astype(np.float32)
        limit = (_MOST_DEVIATIONS * state["station_spreads"]).astype(np.float32)
        return _Network(common, profiles, gaps.filled(rest - common[:, None]).clip(-limit, limit))

    def _site(
        self, count: Array, network: _Network, slots: Array, hours: Array, noise: float
    ) -> _Site:
        """Fit one site. `network` and `slots` are at the steps of its `count`."""
        if self.proportional:
            level = float(count.mean() / (np.mean(network.common**2) + _TINY))
        else:
            level = float(np.mean(count - network.common))
        departure = self._relative(count, level) - network.common
        carrier = self._carrier(network)
        stations = network.profiles[slots] + network.passing

        differences = departure[:, None] - stations
        differences -= np.outer(carrier, carrier @ differences / (carrier @ carrier + _TINY))
        misfit = np.mean(differences**2, axis=0, dtype=float) + _TINY
        similar = np.argsort(misfit, kind="stable")[:_MOST_SIMILAR]
        share = misfit[similar] ** -2 / np.sum(misfit[similar] ** -2)

        # Each column is scaled by its prior's standard deviation, so that one penalty serves all.
        level_scale = np.sqrt(_LEVEL_PRIOR * noise)
        station_scales = np.sqrt(_STATIONS_PRIOR * share)
        profile_scale = np.sqrt(_PROFILES_PRIOR / len(similar))
        weekly = np.hstack([profile_scale * network.profiles[:, similar], hours])
        design = np.column_stack(
            [level_scale * carrier, station_scales * stations[:, similar], weekly[slots]]
        )
        gram = design.T @ design + noise * np.eye(design.shape[1])
        moment = design.T @ (departure - stations[:, similar] @ share)
        solution = linalg.cho_solve(linalg.cho_factor(gram), moment)
        of_level, of_stations, of_week = np.split(solution, [1, 1 + len(similar)])

        weights = np.zeros(stations.shape[1])
        weights[similar] = share + station_scales * of_stations
        profile = network.profiles[:, similar] @ weights[similar] + weekly @ of_week
        return _Site(level, level_scale * of_level[0], weights, profile)


def _hour_basis(slots: int) -> Array:
    """Return a factor of the prior covariance of a site's own pattern, shape (7 * slots, 48).

    Hours are alike if they are near each other, and more so if both are on a weekend or neither is.
    """
    apart = np.abs(np.subtract.outer(np.arange(24), np.arange(24)))
    apart = np.minimum(apart, 24 - apart)
    nearness = np.exp(-0.5 * (apart / _NEARBY_HOURS) ** 2)
    daily = _SINGLE_HOUR_PRIOR * np.eye(24) + _NEARBY_HOURS_PRIOR * nearness
    factor = np.linalg.cholesky(np.kron(1 + np.eye(2), daily))
    weekday, slot = np.divmod(np.arange(7 * slots), slots)
    return factor[24 * (weekday > 4) + 24 * slot // slots]


EXPANSIONS: dict[str, Callable[[bool], Expansion]] = {"factors": Factors, "borrowed": Borrowing}
