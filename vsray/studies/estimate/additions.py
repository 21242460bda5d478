"""Which sites would be best for new sensors, and a test of that choice on real stations."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.evaluation import metrics
from vsray.methods import geometry, placement
from vsray.methods.interpolators.kriging import Kriging, error_covariance
from vsray.modelling.problem import Problem
from vsray.modelling.spatial import Spatial, fields_of, standardised
from vsray.network import Array, gaps, geography
from vsray.network.panel import Panel
from vsray.results.estimation import Additions, Strategy

MOST_CANDIDATES = 5000
_MOST_STATIONS = 96  # from which the kernel is learned, and on which the choice is tested
_FEWEST_TO_TEST = 9
_MOST_STEPS = 500
_SPLITS = 24


def check(count: int, sites: pd.DataFrame) -> None:
    if not count < len(sites) <= MOST_CANDIDATES:
        raise UserError(
            f"--add {count} needs more sites than that to choose from, and at most "
            f"{MOST_CANDIDATES:,}. There are {len(sites):,}."
        )


def best(
    network: DistributedPanel, stations: pd.DataFrame, sites: pd.DataFrame, count: int, seed: int
) -> Additions:
    """Choose `count` of the sites. Both tables have positions and numeric traits."""
    random = np.random.default_rng(seed)
    # Two stations at one position would let a new sensor stand on the very spot that scores it.
    distinct = stations[~geometry.positions(stations).duplicated()]
    sample = sorted(random.permutation(distinct.index)[:_MOST_STATIONS])
    (block,) = network.regrouped([sample])
    readings = tasks.submit(some_steps, block.panel)
    chosen = tasks.submit(choose, readings, stations, sites, np.ones(len(sites), bool), count)
    orders = [random.permutation(sample).tolist() for _ in range(_SPLITS)]
    refs = [
        tasks.submit(test, readings, stations, order, count)
        for order in (orders if len(sample) >= _FEWEST_TO_TEST else ())
    ]
    errors = pd.DataFrame(tasks.gather(refs, "Testing the choice"), columns=list(Strategy))
    return Additions(tasks.get(chosen), errors.dropna(), _tested_count(len(sample), count))


def some_steps(panel: Panel) -> Panel:
    """Return a sample of the steps, which kriging takes one at a time anyway."""
    rows = gaps.sample_rows(panel.values, _MOST_STEPS)
    return replace(panel[: len(rows)], values=panel.values[rows])


def choose(
    readings: Panel, stations: pd.DataFrame, sites: pd.DataFrame, is_candidate: Array, count: int
) -> pd.Series:
    """Return the gain of each chosen site, in order. The kernel is learned from `readings`."""
    learned_at = standardised(stations.loc[readings.stations], stations)
    state = Kriging().fit(np.vstack(fields_of(readings)), learned_at)
    places = (standardised(stations, stations), standardised(sites, stations))
    gains = placement.most_informative(error_covariance(state, *places), is_candidate, count)
    return pd.Series(gains.values(), sites.index[list(gains)], name="gain")


def _tested_count(stations: int, count: int) -> int:
    """With over half of its candidates taken, a test would leave nothing to choose."""
    return max(min(count, stations // 6), 1)


def test(
    readings: Panel, stations: pd.DataFrame, order: list[str], count: int
) -> dict[Strategy, float]:
    """Take a third of the stations as the network, add from another third, and score the rest."""
    network, candidates, scored = (part.tolist() for part in np.array_split(order, 3))
    count = _tested_count(len(order), count)
    sites = stations.loc[candidates + scored]
    is_candidate = sites.index.isin(candidates)
    informative = choose(readings.at(network), stations.loc[network], sites, is_candidate, count)
    network_km = geography.points(stations.loc[network])
    candidates_km = geography.points(stations.loc[candidates])
    spaced = placement.evenly_spaced(network_km, candidates_km, count)
    added = {
        Strategy.NONE: [],
        Strategy.RANDOM: candidates[:count],
        Strategy.EVEN: [candidates[number] for number in spaced],
        Strategy.INFORMATIVE: list(informative.index),
    }
    truth = readings.at(scored)
    errors = {}
    for strategy, ids in added.items():
        inputs = readings.at(network + ids)
        problem = Problem(inputs, truth.emptied(), places=stations)
        estimate = Spatial("kriging").fit(problem, seed=0).predict(inputs)
        errors[strategy] = float(gaps.mean(metrics.mae(estimate, truth)))
    return errors
