import numpy as np
import pandas as pd
import pytest

from vsray.methods import geometry
from vsray.network.geography import KM_PER_DEGREE


def along_the_equator(km, prefix="s"):
    ids = [f"{prefix}{number:03}" for number in range(len(km))]
    return pd.DataFrame({"latitude": 0.0, "longitude": np.array(km) / KM_PER_DEGREE}, ids)


def test_a_twin_never_serves_its_station_even_if_it_cannot_be_judged():
    stations = along_the_equator([0, 0.03, 1, 2])
    judged = pd.Series([True, False, True, False], stations.index)
    assert geometry.left_out_groups(stations, judged, seed=0) == [
        (["s000"], ["s002", "s003"]),
        (["s002"], ["s000", "s001", "s003"]),
    ]


def test_a_large_network_is_sampled_and_each_fold_has_its_nearest_stations():
    stations = along_the_equator(range(100))
    groups = geometry.left_out_groups(stations, pd.Series(True, stations.index), seed=0)
    assert len(groups) == 48
    assert groups[0].stations == list(stations.index[:65].drop(groups[0].sites))


def test_every_site_is_in_one_group_with_its_nearest_station():
    stations = along_the_equator(range(200))
    sites = along_the_equator(np.arange(0.1, 199, 0.4), "site")
    groups = geometry.site_groups(stations, sites)
    assert sorted(site for group in groups for site in group.sites) == list(sites.index)
    for group in groups:
        assert len(group.stations) == geometry.MOST_STATIONS
        assert geometry.nearest_km(stations.loc[group.stations], sites.loc[group.sites]).max() < 0.6


def test_a_grid_crosses_the_date_line():
    stations = pd.DataFrame({"latitude": [0, 0.1], "longitude": [179.9, -179.9]})
    cells = geometry.grid_over(stations, "2")
    assert cells["longitude"].to_dict() == pytest.approx({"r000c000": 179.95, "r000c001": -179.95})


def test_a_site_is_outside_by_its_distance_or_its_altitude():
    stations = along_the_equator([0, 1, 2]).assign(altitude=[100, 200, 300])
    sites = along_the_equator([3.4, 3.6, 1, 1]).assign(altitude=[200, 200, 390, 410])
    assert geometry.outside(stations, sites, furthest_km=1).tolist() == [False, True, False, True]
