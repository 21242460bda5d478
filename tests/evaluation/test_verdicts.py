"""From scores to verdicts."""

import numpy as np
import pandas as pd
import pytest

from vsray.evaluation.fitness import Fitness
from vsray.evaluation.verdicts import Verdict, graded, station_verdicts


def verdict(mae, r2=0.9, fitness=None, circular=False, max_error=None):
    level = np.nan if circular else 200.0
    scores = pd.DataFrame([{"mae": mae, "mean": level, "r2": r2, "fitness": fitness}])
    return Verdict(graded(scores.assign(judged_mae=mae), circular, max_error)["verdict"].item())


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"mae": 30}, Verdict.REPLACEABLE),
        ({"mae": 31}, Verdict.ROUGH),
        ({"mae": 61}, Verdict.POOR),
        ({"mae": 1, "r2": 0.5}, Verdict.ROUGH),
        ({"mae": 1, "r2": 0.1}, Verdict.POOR),
        ({"mae": np.nan}, Verdict.CANNOT_JUDGE),
        ({"mae": 22, "circular": True}, Verdict.REPLACEABLE),
        ({"mae": 46, "circular": True}, Verdict.POOR),
        ({"mae": 80, "r2": 0, "max_error": "40%"}, Verdict.WITHIN_BOUND),
        ({"mae": 41, "max_error": "40"}, Verdict.BREAKS_BOUND),
        ({"mae": 23, "circular": True, "max_error": "15%"}, Verdict.BREAKS_BOUND),
        ({"mae": 1, "fitness": Fitness.MISSES}, Verdict.MISSES),
        ({"mae": 1, "fitness": Fitness.MISJUDGES, "max_error": "5"}, Verdict.MISJUDGES),
        ({"mae": 99, "fitness": Fitness.MISSES}, Verdict.POOR),
        ({"mae": 1, "fitness": Fitness.FAILS_GEH}, Verdict.REPLACEABLE),
    ],
)
def test_a_sensors_verdict(given, expected):
    assert verdict(**given) is expected


def test_a_station_is_as_replaceable_as_its_worst_instrument():
    rows = [
        ("a", "no2", "replaceable", 0.1),
        ("a", "o3", "misses exceedances", 0.05),
        ("b", "no2", "rough", 0.2),
        ("b", "o3", "rough", 0.25),
        ("c", "no2", "kept", np.nan),
    ]
    sensors = pd.DataFrame(rows, columns=["station", "variable", "verdict", "relative_mae"])
    stations = station_verdicts(sensors.set_index("station").assign(mae=1.0, fitness=None))
    assert list(stations["verdict"]) == [Verdict.MISSES, Verdict.ROUGH, Verdict.KEPT]
    assert list(stations["limiting"].fillna("")) == ["o3", "o3", ""]
