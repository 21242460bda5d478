"""Where new sites lie, and which stations serve them.

Stations and sites are tables indexed by id, with `latitude`, `longitude` and any numeric traits.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from vsray.errors import UserError
from vsray.network import Array
from vsray.network.geography import KM_PER_DEGREE, points
from vsray.network.stations import POSITION

MOST_SITES = 50_000
MOST_STATIONS = 64  # that serve one group of sites
_SAME_POSITION_KM = 0.05
_NEAREST = 12  # stations that each site is sure to have
_SITES_PER_GROUP = 200
_MOST_LEFT_OUT = 48  # positions
_OUTSIDE = 0.5  # how far beyond what the stations span a site may lie, as a share of that span


class SiteGroup(NamedTuple):
    """The ids of some sites, and of the stations that serve them."""

    sites: list[str]
    stations: list[str]


def grid_over(stations: pd.DataFrame, size: str) -> pd.DataFrame:
    """Return square cells over the stations, named by their row and column from the south-west.

    `size` is a cell's side, as 500m or 2km, or the number of cells along the longer side.
    """
    origin = stations[POSITION].iloc[0].to_numpy()
    offsets = (stations[POSITION].to_numpy() - origin + 180) % 360 - 180
    km_per_degree = KM_PER_DEGREE * np.array([1, np.cos(np.radians(stations["latitude"].mean()))])
    extent_km = np.ptp(offsets, axis=0) * km_per_degree
    if size.isdigit():
        side_km = extent_km.max() / int(size)
    else:
        side_km = float(size.rstrip("km")) / (1 if size.endswith("km") else 1000)
    shape = np.maximum(np.ceil(extent_km / side_km - 1e-6), 1)
    check_site_count(shape.prod())
    cells = np.indices(shape.astype(int)).reshape(2, -1).T
    centre = origin + (offsets.min(axis=0) + offsets.max(axis=0)) / 2
    degrees = (centre + (cells - (shape - 1) / 2) * side_km / km_per_degree + 180) % 360 - 180
    ids = pd.Index([f"r{row:03}c{column:03}" for row, column in cells], name="station")
    return pd.DataFrame(degrees.round(6), ids, POSITION)


def check_site_count(count: float) -> None:
    if count > MOST_SITES:
        raise UserError(
            f"That is {count:,.0f} sites, and the limit is {MOST_SITES:,}. Use fewer, or a wider "
            "--grid."
        )


def positions(stations: pd.DataFrame) -> pd.Series:
    """Number the stations' positions. Stations within 50 m of each other share a number."""
    pairs = KDTree(points(stations)).query_pairs(_SAME_POSITION_KM, output_type="ndarray").T
    links = coo_array((np.ones(pairs.shape[1]), pairs), (len(stations), len(stations)))
    return pd.Series(connected_components(links)[1], stations.index)


def nearest_km(stations: pd.DataFrame, sites: pd.DataFrame) -> pd.Series:
    """Return each site's distance to its nearest station."""
    return pd.Series(KDTree(points(stations)).query(points(sites))[0], sites.index)


def left_out_groups(stations: pd.DataFrame, judged: pd.Series, seed: int) -> list[SiteGroup]:
    """Treat each position's `judged` stations as sites. A large network's positions are sampled."""
    position = positions(stations)
    sample = np.random.default_rng(seed).permutation(np.unique(position[judged]))[:_MOST_LEFT_OUT]
    groups = []
    for number in np.sort(sample):
        left_out = stations[(position == number) & judged]
        others = stations[position != number]
        (rows,) = _nearest_rows(others, left_out[:1], MOST_STATIONS)
        groups.append(SiteGroup(list(left_out.index), sorted(others.index[rows])))
    return groups


def site_groups(stations: pd.DataFrame, sites: pd.DataFrame) -> list[SiteGroup]:
    """Halve the sites along their longest axis, until each part has few sites and stations."""
    needed = np.unique(_nearest_rows(stations, sites, _NEAREST))
    if len(sites) <= _SITES_PER_GROUP and len(needed) <= MOST_STATIONS:
        # The next nearest are added, since the stations that were left out had as many.
        distance = nearest_km(sites, stations).to_numpy(copy=True)
        distance[needed] = -1
        rows = np.sort(np.argsort(distance, kind="stable")[:MOST_STATIONS])
        return [SiteGroup(list(sites.index), list(stations.index[rows]))]
    km = points(sites)
    order = np.argsort(km[:, np.ptp(km, axis=0).argmax()], kind="stable")
    first, second = (sites.iloc[np.sort(half)] for half in np.array_split(order, 2))
    return site_groups(stations, first) + site_groups(stations, second)


def outside(stations: pd.DataFrame, sites: pd.DataFrame, furthest_km: float) -> pd.Series:
    """Mark the sites that lie far from every station, or have a trait far beyond all of theirs.

    `furthest_km` is the greatest distance from a station at which the error has been tested.
    """
    least = stations.drop(columns=POSITION).min()
    most = stations.drop(columns=POSITION).max()
    margin = _OUTSIDE * (most - least)
    traits = sites.drop(columns=POSITION)
    is_unlike = ((traits < least - margin) | (traits > most + margin)).any(axis=1)
    return is_unlike | (nearest_km(stations, sites) > (1 + _OUTSIDE) * furthest_km)


def _nearest_rows(stations: pd.DataFrame, sites: pd.DataFrame, count: int) -> Array:
    """Return the rows of each site's nearest stations, shape (sites, at most `count`)."""
    ranks = range(1, min(count, len(stations)) + 1)
    return KDTree(points(stations)).query(points(sites), ranks)[1]
