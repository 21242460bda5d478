"""Every command takes the same readings for real, however the stations are sharded."""

import pytest

import vsray
from tests.networks import streets, wide


@pytest.fixture
def city(store):
    """Closed on the 12th and with a parade on the 6th. On the 18th, one loop alone reads zero."""
    frame = streets(6, days=21)
    frame.loc["2023-01-12"] = 0
    frame.loc["2023-01-18", "s01"] = 0
    frame.loc["2023-01-06 12:00", ["s00", "s02", "s04"]] = [14_000, 15_000, 16_000]
    frame.loc["2023-01-09 03:00", "s00"] = 14_500
    vsray.ingest("city", frame, variable="traffic_flow")
    return frame


def test_export_info_and_impute_agree_and_name_the_ambiguous_day(city):
    ambiguous = [
        {
            "station": "s01",
            "first": "2023-01-18T00:00:00+00:00",
            "last": "2023-01-18T23:00:00+00:00",
            "used": False,
        }
    ]
    rows = vsray.export("city", variable="traffic_flow")
    invalid = wide(rows.assign(value=rows["flag"] == "invalid"))
    assert invalid.sum()[lambda count: count > 0].to_dict() == {"s00": 1, "s01": 24}

    info = vsray.info("city")
    assert info.variables["traffic_flow"]["flags"]["invalid"] == 25
    assert info.variables["traffic_flow"]["ambiguous"] == ambiguous

    filling = vsray.impute("city", variable="traffic_flow", method="linear")
    assert filling.table("filled")["station"].value_counts().to_dict() == {"s01": 24, "s00": 1}
    assert filling.ambiguous == ambiguous
    assert "s01 on 2023-01-18" in str(info)
    assert "s01 on 2023-01-18" in str(filling)

    alone = vsray.impute("city", variable="traffic_flow", method="linear", where="station = 's00'")
    assert alone.filled == 1


def test_a_feed_of_zeros_for_many_days_is_named_until_it_is_flagged(store):
    frame = streets(4, days=35)
    frame.loc["2023-01-12":"2023-01-20"] = 0
    vsray.ingest("city", frame, variable="traffic_flow")
    info = vsray.info("city")
    filling = vsray.impute("city", variable="traffic_flow", method="linear")
    for runs in (info.variables["traffic_flow"]["ambiguous"], filling.ambiguous):
        assert [(run["station"], run["used"]) for run in runs] == [(s, True) for s in frame]
    for outcome in (info, filling):
        assert "all stations read zero from 2023-01-12 to 2023-01-20, which" in str(outcome)

    days = {"start": "2023-01-12", "end": "2023-01-20"}
    vsray.flag("city", station=list(frame), flag="ok", reason="a festival", **days)
    assert vsray.info("city").variables["traffic_flow"]["ambiguous"] == []
