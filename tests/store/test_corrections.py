"""Every mistake can be undone, and a job that is run again changes nothing."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import snapshot, streets, wide
from vsray import UserError
from vsray.network import variables
from vsray.store import commits
from vsray.store.datasets import Dataset
from vsray.store.root import Store

FLOW = {"variable": "traffic_flow"}


@pytest.fixture(autouse=True)
def _in_a_folder(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, header, *rows, day="2023-07-01"):
    """A file with a row for each hour."""
    lines = [f"{day} {hour:02}:00,{row}" for hour, row in enumerate(rows)]
    Path(name).write_text("\n".join([f"time,{header}", *lines]) + "\n")
    return name


def values(variable, dataset="d", **options):
    return vsray.export(dataset, variable=variable, **options)["value"].round(3).tolist()


def test_a_wrong_unit_is_undone_by_reading_the_file_as_at_first():
    file = write("roof.csv", "temperature", 32, 50)
    vsray.ingest("d", file)
    assert vsray.ingest("d", file, unit="temperature=F").corrected == ["roof.csv"]
    assert values("temperature") == [0, 10]
    assert vsray.ingest("d", file).version == 2
    assert values("temperature") == [32, 50]
    assert values("temperature", dataset_version=1) == [0, 10]
    assert Dataset.open(Store.open(), "d").contents.came_in("temperature") == [""]


def test_a_forgotten_missing_value_goes_and_uncovers_what_it_overrode():
    vsray.ingest("d", write("early.csv", "station,level", "a,1", "a,2"))
    vsray.ingest("d", write("late.csv", "station,level", "a,5", "a,999", "b,999"))
    vsray.ingest("d", "late.csv", missing="999")
    assert values("level") == [5, 2]
    assert vsray.sql("SELECT station FROM stations")["station"].tolist() == ["a"]


def test_a_forgotten_zone_is_corrected_with_the_file_that_gave_it():
    july = write("july.csv", "station,no2", "a,1", "a,2", "a,3")
    second = write("second.csv", "station,no2", "a,4", "a,5", day="2023-07-02")
    vsray.ingest("d", july)
    vsray.ingest("d", second)
    vsray.flag("d", station="a", start="2023-07-01T01:00", end="2023-07-01T01:00", reason="x")
    corrected = vsray.ingest("d", july, timezone="Europe/Madrid")
    assert (corrected.zone, corrected.on_former_clock) == ("Europe/Madrid", ["second.csv"])
    assert vsray.ingest("d", [july, second]).skipped == ["july.csv"]
    rows = vsray.export("d", variable="no2")
    assert rows["time"].dt.strftime("%d %H%z").tolist() == [
        f"{hour}+0200" for hour in ("01 00", "01 01", "01 02", "02 00", "02 01")
    ]
    assert rows["value"].tolist() == [1, 2, 3, 4, 5]
    assert rows["flag"].tolist() == ["ok", "invalid", "ok", "ok", "ok"]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
def test_start_and_end_keep_their_dates_when_the_zone_is_corrected(zone):
    file = write("a.csv", "no2", *range(1, 25))
    morning = {"start": "2023-07-01T02:00", "end": "2023-07-01T11:00"}
    afternoon = {"start": "2023-07-01T12:00"}
    vsray.ingest("d", file, **morning)
    vsray.ingest("d", file, **afternoon)
    vsray.ingest("d", file, timezone=zone, **morning)
    version = vsray.ingest("d", file, timezone=zone, **afternoon).version
    assert values("no2") == list(range(3, 25))
    assert vsray.ingest("d", file, timezone=zone, **morning).version == version


def test_laeq_is_noise_and_a_series_that_began_under_that_name_goes_on(monkeypatch):
    def daily(dataset, variable):
        filling = vsray.impute(dataset, variable=variable, step="1d", method="linear")
        return filling.frame["value"].round(3).tolist()

    first = write("first.csv", "station,LAeq", *["a,70"] * 12, *["a,50"] * 12)
    second = write("second.csv", "station,LAeq", *["a,60"] * 24, day="2023-07-02")
    vsray.ingest("d", [first, second])
    assert daily("d", "noise") == daily("d", "LAeq") == [67.033, 60]

    with monkeypatch.context() as earlier:  # 0.2.0 did not know the name
        earlier.delitem(variables._BY_NAME, "laeq")
        variables.variable.cache_clear()
        vsray.ingest("old", first)
    variables.variable.cache_clear()
    assert list(vsray.ingest("old", second).variables) == ["LAeq"]
    assert daily("old", "LAeq") == daily("old", "noise") == [67.033, 60]


def test_correcting_one_loggers_zone_leaves_the_datasets():
    files = [write(f"{name}.csv", "no2", 1, 2 + number) for number, name in enumerate("ab")]
    vsray.ingest("d", files, timezone="Europe/Madrid")
    assert vsray.ingest("d", "b.csv", timezone="UTC").zone == "Europe/Madrid"
    assert vsray.export("d", variable="no2")["time"].dt.hour.tolist() == [0, 1, 2, 3]


def test_wrong_variables_and_stations_go_whole():
    file = write("wide.csv", "north,south", "1,2", "3,4")
    vsray.ingest("d", file)
    for name in ("o3", "no2"):
        vsray.ingest("d", file, variable=name)
        assert Dataset.open(Store.open(), "d").channels == {name: ["north", "south"]}
    vsray.ingest("e", write("logger.csv", "no2", 1, 2))
    vsray.ingest("e", "logger.csv", station="roof")
    assert Dataset.open(Store.open(), "e").channels == {"no2": ["roof"]}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"variable": "no2"}, {"variable": "o3"}),
        ({"columns": "o3="}, {"columns": "no2="}),
        ({"end": "2023-07-01T00:00"}, {"start": "2023-07-01T01:00"}),
        ({"unit": "o3=ppb"}, {"variable": "o3"}),
    ],
)
def test_readings_of_different_parts_of_a_file_both_stand(first, second):
    file = write("both.csv", "no2,o3", "1,2", "3,4")
    for options in (first, second):
        vsray.ingest("d", file, **options)
    assert (values("no2"), values("o3")) == ([1, 3], [2, 4])


def test_an_edit_of_a_file_is_undone_by_the_file_as_it_was(store):
    for last in (2, 200, 2):
        vsray.ingest("d", write("a.csv", "no2", 1, last))
    assert values("no2") == [1, 2]
    vsray.ingest("d", write("a.csv", "no2", 7, 8, day="2023-07-02"))
    before = snapshot(store)
    assert vsray.ingest("d", write("a.csv", "no2", 1, 2)).stored is None
    assert snapshot(store) == before


def test_a_station_list_replaces_its_earlier_reading_and_undoes_a_later_one():
    def places():
        return vsray.sql("SELECT latitude, cost FROM stations").round(1).to_numpy().tolist()

    Path("list.csv").write_text("station,x,y,cost\na,440000,4474000,5\n")
    Path("wrong.csv").write_text("station,cost\na,500\n")
    vsray.ingest("d", write("a.csv", "no2", 1, 2), stations="list.csv", crs="EPSG:25830")
    vsray.ingest("d", stations="list.csv", crs="EPSG:32730")
    vsray.ingest("d", stations="wrong.csv")
    assert places() == [[-49.9, 500]]
    assert vsray.ingest("d", stations="list.csv", crs="EPSG:25830").version == 3
    assert places() == [[40.4, 5]]
    assert vsray.ingest("d", stations="list.csv", crs="EPSG:25830").version == 3


def test_a_saved_filling_replaces_the_earlier_one_whole(store):
    frame = streets(3, days=10)
    vsray.ingest("town", frame, **FLOW)
    options = {"method": "linear", "save_as": "filled", **FLOW}
    vsray.impute("town", **options)
    vsray.flag("town", station="s00", start="2023-01-04", end="2023-01-06T11:00", reason="x")
    vsray.impute("town", max_gap="6h", **options)
    saved = wide(vsray.export("filled", **FLOW))
    assert saved.isna().sum().tolist() == [60, 0, 0]
    before = snapshot(store)
    vsray.impute("town", max_gap="6h", **options)
    assert snapshot(store) == before


def test_a_run_reads_each_kind_of_file_as_its_own_were_read():
    frame = streets(4)
    frame[:500].shift(freq="h").to_csv("ending.csv")
    vsray.ingest("town", "ending.csv", hour_ending=True, **FLOW)
    vsray.export("town", output="export.csv", **FLOW)
    vsray.ingest("town", "export.csv")
    frame[500:600].rename_axis("date").to_csv("starting.csv")
    vsray.ingest("town", "starting.csv", **FLOW)
    plan = vsray.select("town", keep=2, model="ridge", resamples=0, **FLOW)

    def first_time(readings, **options):
        return wide(vsray.predict(plan, readings, **options)).index[0]

    later = frame[600:][plan.kept]
    assert first_time("ending.csv") == first_time("export.csv") == frame.index[0]
    assert (
        first_time(later.shift(freq="h")) == first_time(later.rename_axis("date")) == later.index[0]
    )
    with pytest.raises(UserError, match="--no-hour-ending"):
        first_time(later.rename_axis("timestamp"))
    assert first_time(later.rename_axis("timestamp"), hour_ending=False) == later.index[0]


def test_two_ingests_at_once_cannot_bring_one_variable_in_two_units(monkeypatch):
    commit = commits.commit

    def after_a_rival(*arguments):
        monkeypatch.setattr(commits, "commit", commit)
        vsray.ingest("d", write("metres.csv", "level (m)", 1, 2))
        return commit(*arguments)

    monkeypatch.setattr(commits, "commit", after_a_rival)
    with pytest.raises(UserError, match="level in m, and these files in ft"):
        vsray.ingest("d", write("feet.csv", "level (ft)", 3, 6))
    assert values("level") == [1, 2]
    with pytest.raises(UserError, match="Some files have level in m"):
        vsray.ingest("e", ["metres.csv", "feet.csv"])


def test_a_job_whose_steps_overrule_each_other_changes_nothing_when_run_again(store):
    streets(3, days=10).to_csv("town.csv")
    Path("list.csv").write_text("station,cost\ns00,1\n")
    Path("fix.csv").write_text("station,cost\ns00,2\n")
    flow = "dataset: town, variable: traffic_flow"
    flag = "dataset: town, station: s00, reason: works, start: 2023-01-03"
    Path("job.yaml").write_text(
        f"""steps:
  - ingest: {{{flow}, files: town.csv, stations: list.csv}}
  - flag: {{{flag}, end: 2023-01-06}}
  - impute: {{{flow}, method: linear, save_as: filled, name: first}}
  - flag: {{{flag}, end: 2023-01-04, flag: ok}}
  - ingest: {{{flow}, files: town.csv, missing: 0, stations: fix.csv}}
  - impute: {{{flow}, method: linear, save_as: filled, name: second}}
  - flag: {{{flag}, end: 2023-01-06}}
"""
    )
    first = vsray.run("job.yaml").steps
    assert [step.get("version") for step in first] == [0, 1, None, 2, 3, None, 4]
    before = snapshot(store)
    again = vsray.run("job.yaml").steps
    assert snapshot(store) == before
    assert [step.get("version") for step in again] == [0, 1, None, 2, 3, None, 4]


def test_history_restore_and_drop(town, cli, store):
    vsray.ingest("town", town[-24:], missing="999", **FLOW)
    vsray.flag("town", station="s01", reason="roadworks")
    assert cli("restore", "town", "--version", "0", "--json").json["version"] == 3
    history = vsray.history("town")
    assert history["command"].tolist() == ["ingest", "ingest", "flag", "restore"]
    assert history["runs"].tolist() == [["plan"], [], [], []]
    assert "missing: 999" in history["description"][1]
    assert "cited by plan" in cli("history", "town").out
    pd.testing.assert_frame_equal(
        vsray.export("town", **FLOW), vsray.export("town", dataset_version=0, **FLOW)
    )
    assert "no 9" in cli("restore", "town", "--version", "9").err

    before = snapshot(store)
    refused = cli("drop", "town")
    assert (refused.status, "plan" in refused.err) == (2, True)
    assert vsray.drop("town", dry_run=True).runs == ["plan"]
    assert snapshot(store) == before
    vsray.drop("town", force=True)
    assert sorted(os.listdir(store)) == ["runs", "vsray-store.json"]

    vsray.ingest("town", town * 2, **FLOW)
    assert len(vsray.predict("plan", town[-24:])) == 6 * 24
    with pytest.raises(UserError, match="has been dropped"):
        vsray.monitor("plan", town[-24:])
    assert vsray.drop("town").runs == []


def test_daily_ingests_are_merged_unasked_and_every_version_stays():
    frame = streets(3, days=30)
    for _, day in frame.groupby(frame.index.date):
        vsray.ingest("town", day, **FLOW)
    assert len(Dataset.open(Store.open(), "town").files) <= 3 * 6
    vsray.clean(cache=True)
    for version in (0, 7, 29):
        stored = wide(vsray.export("town", dataset_version=version, **FLOW))
        np.testing.assert_array_equal(stored, frame[: 24 * (version + 1)])


def test_a_dataset_of_format_1_is_corrected_and_added_to(released):
    def exported(**options):
        return wide(vsray.export("town", **FLOW, **options))

    before = exported()
    assert vsray.ingest("town", ["second.csv", "third.csv"], missing="999", **FLOW).version == 4
    vsray.ingest("town", "second.csv", unit="veh/30min", **FLOW)
    doubled = exported() / before
    assert doubled.mean(axis=1).tolist() == [1] * 7 * 24 + [2] * 5 * 24 + [1] * 4 * 24
    assert vsray.ingest("town", "third.csv", missing="999", **FLOW).version == 5
    vsray.ingest("town", "first.csv", variable="pedestrians")
    assert exported().index[0] == before.index[7 * 24]
    vsray.restore("town", 4)
    pd.testing.assert_frame_equal(exported(), before)
    assert vsray.monitor("plan", "faulty.csv").status == 3
    assert vsray.ingest("node", "node.csv", timezone="UTC").zone == "UTC"

    vsray.impute("town", method="linear", max_gap="2h", save_as="filled", **FLOW)
    saved = vsray.export("filled", **FLOW)
    assert wide(saved).isna().sum().tolist() == [0, 0, 0, 0, 24, 4]  # a flagged day, and a gap
    assert "plan" in vsray.drop("town", dry_run=True).runs


@pytest.mark.parametrize("name", ["a%20b", "a b#c?d", "año 100%"])
def test_any_folder_can_be_a_store(tmp_path, name):
    folder = tmp_path / name
    for day in ("2023-07-01", "2023-07-02"):
        vsray.ingest("d", write("a.csv", "no2", 1, 2, day=day), store=folder)
    assert values("no2", store=folder) == [1, 2, 1, 2]
    assert vsray.sql("FROM readings", store=folder).shape[0] == 4
    assert sorted(os.listdir(tmp_path)) == sorted(["a.csv", name])


def test_an_output_never_overwrites_an_input_or_the_store(cli, store):
    streets(3, days=5).to_csv("raw.csv")
    vsray.ingest("town", "raw.csv", **FLOW)
    Path("in").mkdir()
    Path("in/link.csv").symlink_to("../raw.csv")
    before = Path("raw.csv").read_bytes()
    for command in ("export", "impute"):
        reply = cli(command, "town", "--variable", "traffic_flow", "-o", "raw.csv")
        assert "also an input" in reply.err
    assert "also an input" in cli("predict", "plan", "in", "-o", "raw.csv").err
    Path("job.yaml").write_text(
        "steps:\n  - ingest: {dataset: new, files: raw.csv, variable: no2}\n"
        "  - export: {dataset: new, variable: no2, output: raw.csv}\n"
    )
    assert "also an input" in cli("run", "job.yaml").err
    assert Path("raw.csv").read_bytes() == before
    (shard, *_) = store.rglob("*.parquet")
    assert "store's own files" in cli("sql", "SELECT 1", "-o", shard).err


def test_an_output_never_overwrites_a_file_that_the_run_was_made_from():
    frame = streets(3, days=14)
    frame.to_csv("town.csv")
    vsray.ingest("town", "town.csv", **FLOW)
    vsray.select("town", keep=2, name="plan", **FLOW)
    with pytest.raises(UserError, match="is also an input"):
        vsray.predict("plan", frame[-24:], output="town.csv")


def test_an_output_that_cannot_be_written_costs_neither_the_work_nor_the_name(cli, monkeypatch):
    streets(3, days=5).to_csv("raw.csv")
    vsray.ingest("town", "raw.csv", **FLOW)
    impute = ("impute", "town", "--variable", "traffic_flow", "--method", "linear", "--name", "x")
    assert "cannot be written" in cli(*impute, "-o", "raw.csv/out.csv").err
    assert vsray.runs().empty
    with monkeypatch.context() as patch:
        patch.setattr("pyarrow.csv.write_csv", lambda *_: open("/dev/full", "wb", 0).write(b"x"))  # noqa: SIM115
        assert "disk is full" in cli(*impute, "-o", "out.csv").err
    assert cli(*impute, "-o", "out.csv").status == 0
    assert len(pd.read_csv("out.csv")) == 3 * 5 * 24
