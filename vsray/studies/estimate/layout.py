"""Where the sites are, and which stations serve them."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from vsray.errors import UserError, listing
from vsray.locations import Location
from vsray.network import Array
from vsray.network.geography import KM_PER_DEGREE, points
from vsray.network.stations import POSITION, typed
from vsray.sources import files
from vsray.sources.options import ReadOptions
from vsray.sources.stations import read_stations

MOST_SITES = 50_000
MOST_STATIONS = 64
"""That serve one group of sites."""
SAME_PLACE_KM = 0.05
_NEAREST = 12
_SITES_PER_GROUP = 200
_MOST_FOLDS = 48


def read_sites(path: str, crs: str | None, scratch: Location) -> pd.DataFrame:
    listed, _ = read_stations(files.expand([path], scratch), ReadOptions(), crs, as_sites=True)
    sites = typed(listed.set_index("station"))
    if (unplaced := sites.index[sites["latitude"].isna()]).size:
        raise UserError(
            f"{files.public(path)}: these sites have no usable latitude and longitude: "
            f"{listing(unplaced)}. Give them both, or remove them."
        )
    _check_count(len(sites))
    return sites


def grid_over(stations: pd.DataFrame, size: str) -> pd.DataFrame:
    """Square cells over the stations' bounding box, named by their row and column from the
    south-west."""
    origin = stations[POSITION].iloc[0].to_numpy()
    offsets = (stations[POSITION].to_numpy() - origin + 180) % 360 - 180
    per_degree = KM_PER_DEGREE * np.array([1, np.cos(np.radians(stations["latitude"].mean()))])
    extent = np.ptp(offsets, axis=0) * per_degree
    km = (
        extent.max() / int(size)
        if size.isdigit()
        else float(size.rstrip("km")) / (1 if size.endswith("km") else 1000)
    )
    counts = np.maximum(np.ceil(extent / km - 1e-6), 1)
    _check_count(counts.prod())
    cells = np.indices(counts.astype(int)).reshape(2, -1).T
    centre = origin + (offsets.min(axis=0) + offsets.max(axis=0)) / 2
    degrees = (centre + (cells - (counts - 1) / 2) * km / per_degree + 180) % 360 - 180
    ids = pd.Index([f"r{row:03}c{column:03}" for row, column in cells], name="station")
    return pd.DataFrame(degrees.round(6), ids, POSITION)


def _check_count(sites: float) -> None:
    if sites > MOST_SITES:
        raise UserError(
            f"That is {sites:,.0f} sites, and the limit is {MOST_SITES:,}. Use fewer, or a wider "
            "--grid."
        )


def spots(stations: pd.DataFrame) -> Array:
    """A number for each station, which those at one place share."""
    pairs = KDTree(points(stations)).query_pairs(SAME_PLACE_KM, output_type="ndarray").T
    links = coo_array((np.ones(pairs.shape[1]), pairs), (len(stations), len(stations)))
    labels: Array = connected_components(links)[1]
    return labels


def nearest(stations: pd.DataFrame, sites: pd.DataFrame, count: int) -> tuple[Array, Array]:
    """The distances in km to each site's nearest stations, and their numbers, the nearest first."""
    return KDTree(points(stations)).query(points(sites), range(1, min(count, len(stations)) + 1))


def folds(
    stations: pd.DataFrame, judged: pd.Series, seed: int
) -> list[tuple[list[str], list[str]]]:
    """The stations to leave out together, and the nearest of the rest. A large network is
    sampled."""
    spot, found = spots(stations), []
    chosen = np.random.default_rng(seed).permutation(np.unique(spot[judged]))[:_MOST_FOLDS]
    for number in np.sort(chosen):
        here, others = stations[(spot == number) & judged], stations[spot != number]
        found.append(
            (list(here.index), sorted(others.index[nearest(others, here[:1], MOST_STATIONS)[1][0]]))
        )
    return found


def groups(stations: pd.DataFrame, sites: pd.DataFrame) -> list[tuple[list[str], list[str]]]:
    """Sites that lie together, and the stations that serve them: halved until both are few
    enough."""
    near = nearest(stations, sites, _NEAREST)[1]
    if len(sites) <= _SITES_PER_GROUP and len(serving := np.unique(near)) <= MOST_STATIONS:
        # Filled up to as many as served the stations that were left out.
        distance = nearest(sites, stations, 1)[0][:, 0]
        distance[serving] = -1
        chosen = np.sort(np.argsort(distance, kind="stable")[:MOST_STATIONS])
        return [(list(sites.index), list(stations.index[chosen]))]
    km = points(sites)
    order = np.argsort(km[:, np.ptp(km, axis=0).argmax()], kind="stable")
    return [
        group
        for half in np.array_split(order, 2)
        for group in groups(stations, sites.iloc[np.sort(half)])
    ]
