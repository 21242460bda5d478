"""JSON, JSON Lines and netCDF, and files that are none of the kinds that vsray reads."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsray.errors import UserError

TIMES = ["2024-03-13T08:00:00Z", "2024-03-13T09:00:00Z"]
RECORDS = [
    {"time": time, "station": "01", "no2": value}
    for time, value in zip(TIMES, (1.234, 2), strict=True)
]
READINGS = [{"time": each["time"], "no2": each["no2"]} for each in RECORDS]
EXPECTED = [["2024-03-13T08:00", "01", "no2", 1.234, ""], ["2024-03-13T09:00", "01", "no2", 2, ""]]
DOCUMENTS = {
    "list": [*RECORDS, {"time": "2024-03-13T10:00:00Z", "station": "01", "no2": None}],
    "wrapped": {"count": 2, "result": {"links": [{"rel": "next"}] * 3, "records": RECORDS}},
    "columns": {name: [each[name] for each in RECORDS] for name in RECORDS[0]},
    "rows": [list(RECORDS[0]), *(list(each.values()) for each in RECORDS)],
    "split": {"columns": list(RECORDS[0]), "data": [list(each.values()) for each in RECORDS]},
    "pandas' columns": {"station": dict.fromkeys(TIMES, "01"), "no2": {each["time"]: each["no2"] for each in RECORDS}},
    "pandas' numbered rows": {name: {str(n): each[name] for n, each in enumerate(RECORDS)} for name in RECORDS[0]},
    "by time": {each["time"]: {"station": "01", "no2": each["no2"]} for each in RECORDS},
    "after a request": {"header": [{"asked": TIMES[1], "rows": 2}], "data": RECORDS},
    "with credits": [each | {"credits": [{"by": "a"}, {"by": "b"}]} for each in RECORDS],
    "one station": {"station": "01", "page": 1, "data": READINGS},
    "stations": [{"station": "01", "readings": READINGS}],
    "features": {"features": [{"type": "Feature", "properties": each, "geometry": None} for each in RECORDS]},
    "nested": [{"date": {"utc": each["time"]}, "station": {"id": "01"}, "no2": each["no2"]} for each in RECORDS],
}  # fmt: skip


@pytest.mark.parametrize("form", DOCUMENTS)
def test_json(read, form):
    assert read(json.dumps(DOCUMENTS[form], indent=1), "a.json").to_numpy().tolist() == EXPECTED


@pytest.mark.parametrize("name", ["a.jsonl", "a.ndjson", "a.json"])
def test_json_lines(read, name):
    assert read("\r\n".join(map(json.dumps, RECORDS)) + "\n", name).to_numpy().tolist() == EXPECTED


@given(
    st.recursive(
        st.sampled_from([None, True, 1.5, "", TIMES[0], "Point"]),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(
                st.sampled_from("time no2 data columns index type coordinates".split()),
                inner,
                max_size=3,
            )
        ),
        max_leaves=8,
    )
)
def test_any_json_gives_readings_or_a_message(read, document):
    with suppress(UserError):
        assert set(read(json.dumps(document), "a.json")["time"]) <= {TIMES[0][:16]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", json.dumps({"no2": RECORDS, "o3": RECORDS}), "several lists"),
        ("a.json", json.dumps(RECORDS)[:-3], "not valid JSON"),
        ("a.json", "3", "JSON without a table"),
        ("a.csv", json.dumps(RECORDS), "is JSON.*ending .json"),
        ("a.xml", '<?xml version="1.0"?><a/>', "is XML"),
        ("a.csv", "<!DOCTYPE html><html>", "is a web page"),
        ("a.csv", "%PDF-1.7", "is a PDF"),
        ("a.nc", "time,no2", "cannot be read as netCDF"),
    ],
    ids=lambda text: text[:12],
)
def test_any_other_file_is_told_what_it_is(read, name, content, message):
    with pytest.raises(UserError, match=message):
        read(content, name)


@pytest.fixture
def netcdf(read, tmp_path):
    xarray = pytest.importorskip("xarray")

    def saved(variables, time_attributes=None, **coordinates):
        attributes = {"units": "hours since 2024-03-13 09:00 +01:00"} | (time_attributes or {})
        time = ("time", [0, 1], attributes)
        xarray.Dataset(variables, {"time": time, **coordinates}).to_netcdf(tmp_path / "a.nc")
        return read(tmp_path / "a.nc")

    return saved


def test_netcdf_with_stations_units_and_flags(netcdf):
    air = {"standard_name": "air_temperature", "units": "K", "ancillary_variables": "check"}
    meanings = {"flag_values": [1, 4], "flag_meanings": "good_data bad_data"}
    variables = {
        "ta": (("site", "time"), [[283.15, np.nan], [284.15, 285.15]], air),
        "check": (("site", "time"), [[1, 1], [1, 4]], meanings),
        "name": ("site", [b"North", b"South"], {"cf_role": "timeseries_id"}),
    }
    rows = netcdf(variables, lat=("site", [52.0, 53.0]), lon=("site", [13.0, 14.0]))
    assert rows.to_numpy().tolist() == [
        ["2024-03-13T08:00", "North", "temperature", 10, ""],
        ["2024-03-13T08:00", "South", "temperature", 11, ""],
        ["2024-03-13T09:00", "South", "temperature", 12, "publisher"],
    ]
    assert rows.attrs["account"].places["South"] == {"latitude": "53", "longitude": "14"}


def test_netcdfs_bounds_give_the_start_and_a_single_cell_is_a_station(netcdf):
    variables = {
        "no2": (("time", "lat", "lon"), [[[1e-9]], [[2e-9]]], {"units": "kg m-3"}),
        "edges": (("time", "side"), [[-1, 0], [0, 1]]),
    }
    rows = netcdf(variables, {"bounds": "edges"}, lat=[52.0], lon=[13.0])
    expected = pd.DataFrame({"time": ["2024-03-13T07:00", "2024-03-13T08:00"], "value": [1.0, 2.0]})
    assert rows[["time", "value"]].equals(expected)


@pytest.mark.parametrize(
    "layout",
    [
        ("site", [1, 1], {"sample_dimension": "time"}),
        ("time", [0, 1], {"instance_dimension": "site"}),
    ],
)
def test_ragged_netcdf(netcdf, layout):
    ids = ("site", ["North", "South"], {"cf_role": "timeseries_id"})
    rows = netcdf({"no2": ("time", [1.0, 2.0]), "rows": layout, "name": ids})
    assert rows[["station", "value"]].to_numpy().tolist() == [["North", 1], ["South", 2]]


def test_a_grid_is_refused(netcdf):
    with pytest.raises(UserError, match="a grid over time, lat, lon"):
        netcdf({"no2": (("time", "lat", "lon"), np.ones((2, 2, 2)))})


def test_json_rows_without_a_header(read):
    document = {"station": "01", "data": [list(each.values()) for each in READINGS]}
    assert read(json.dumps(document), "a.json", variable="no2").to_numpy().tolist() == EXPECTED


def test_a_json_variable_with_a_value_and_a_unit(read):
    document = [{"time": TIMES[0], "no2": {"value": 0.5, "unit": "mg/m3"}}]
    rows = read(json.dumps(document), "a.json")
    assert rows[["variable", "value"]].to_numpy().tolist() == [["no2", 500]]


def test_infinity_in_json_is_out_of_range(read):
    document = [RECORDS[0] | {"no2": float("inf")}, RECORDS[1]]
    assert read(json.dumps(document), "a.json")["reason"].tolist() == ["out_of_range", ""]
