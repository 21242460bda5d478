import numpy as np
import pytest

from tests.networks import panel_of, streets
from vsray.methods import changes
from vsray.methods.drift import PeerDriftDetector, missing_days

LEARNED = 90
SOUND = streets(stations=5, days=150, groups=1)


def faulty(station, first, stop=150, gain=1.0, offset=0.0, frame=SOUND):
    frame = frame.copy()
    rows = frame.index[24 * first : 24 * stop]
    frame.loc[rows, station] = gain * frame.loc[rows, station] + offset
    return frame


def drifts_in(frame, variable="traffic_flow"):
    """Return each drift's column, first day, end and size."""
    panel = panel_of(frame, variable)
    detector = PeerDriftDetector.fitted(panel[: 24 * LEARNED])
    drifts = detector.drifts(panel, detector.errors(panel), LEARNED)
    errors = detector.errors(panel, drifts)
    return [
        (d.column, d.since, d.ended, detector.drift_course(panel, errors, d).size) for d in drifts
    ]


def test_sound_stations_and_negligible_gains_give_no_drift():
    assert drifts_in(SOUND) == []
    assert drifts_in(faulty("s01", 110, gain=1.03)) == []


@pytest.mark.parametrize("gain", [0.5, 0.85, 1.3])
def test_a_gain_is_dated_and_sized_and_its_peers_are_not_blamed(gain):
    size = pytest.approx(gain - 1, abs=0.03)
    assert drifts_in(faulty("s01", 110, gain=gain)) == [(1, 110, None, size)]


def test_a_temperature_drifts_by_an_offset():
    frame = faulty("s02", 110, offset=-3, frame=np.log(SOUND) * 8 - 30)
    assert drifts_in(frame, "temperature") == [(2, 110, None, pytest.approx(-3, abs=0.2))]


def test_the_end_of_a_drift_is_no_second_one():
    size = pytest.approx(0.4, abs=0.04)
    assert drifts_in(faulty("s03", 100, 120, gain=1.4)) == [(3, 100, 120, size)]


def test_a_fault_in_training_does_not_hide_a_later_one():
    frame = faulty("s01", 110, gain=0.7, frame=faulty("s01", 20, 45, gain=1.3))
    assert (1, 110) in [drift[:2] for drift in drifts_in(frame)]


def test_a_change_at_every_station_is_the_networks():
    frame = faulty(SOUND.columns, 110, gain=0.5)
    assert drifts_in(frame) == []
    panel = panel_of(frame)
    detector = PeerDriftDetector.fitted(panel[: 24 * LEARNED])
    level, test = detector.network_level(panel)
    (change,) = changes.network_changes(level, test, LEARNED, LEARNED, missing_days(panel))
    assert change.since == pytest.approx(110, abs=2)
    assert detector.network_course(panel, level, change).size == pytest.approx(-0.5, abs=0.07)


def test_a_station_without_recent_readings_has_no_smallest_drift():
    panel = panel_of(faulty("s04", 110, gain=np.nan))
    detector = PeerDriftDetector.fitted(panel[: 24 * LEARNED])
    smallest = detector.smallest_drifts(detector.errors(panel))
    assert smallest == pytest.approx([0.06] * 4 + [np.nan], abs=0.02, nan_ok=True)
