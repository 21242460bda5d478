import numpy as np
import pandas as pd
import pytest
from deltalake import DeltaTable

import vsray
from tests.networks import places, snapshot, streets, wide
from vsray import UserError
from vsray.commands.ingest import workers


def test_readings_come_back_as_they_went_in(store, tmp_path, cli):
    frame = streets(days=3, start="2023-03-25").drop(pd.Timestamp("2023-03-26 02:00")) / 7
    frame.columns = ["001", "=1+1", "a,b", 'say "hi"', *frame.columns[4:]]
    frame.iloc[3, 0] = -4
    frame.to_csv(tmp_path / "in.csv")
    reply = cli(
        "ingest",
        "town",
        tmp_path / "in.csv",
        "--variable",
        "traffic_flow",
        "--timezone",
        "Europe/Madrid",
    )
    assert "traffic_flow in vehicles/h" in reply.out
    assert (
        cli("export", "town", "--variable", "traffic_flow", "-o", tmp_path / "out.csv").status == 0
    )
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[0] == "time,station,variable,value,flag,reason"
    assert not any(",=1+1" in line or '"=1+1' in line for line in lines)
    assert sum("2023-03-26T03:00:00+02:00" in line for line in lines) == 9

    vsray.ingest("again", tmp_path / "out.csv", timezone="Europe/Madrid")
    rows = vsray.export("again", variable="traffic_flow")
    np.testing.assert_array_equal(wide(rows)[frame.columns], frame)
    assert rows.loc[rows["flag"] == "invalid", ["station", "value"]].to_numpy().tolist() == [
        ["001", -4]
    ]
    assert DeltaTable(store / "datasets/town").to_pyarrow_dataset().count_rows() == frame.size


def test_every_reading_is_accounted_for_and_the_latest_holds(store, tmp_path):
    (tmp_path / "a.csv").write_text(
        "time,station,no2\n2023-01-01 00:00,a,1\n2023-01-01 01:00,a,2\n"
    )
    (tmp_path / "b.csv").write_text(
        "time,station,no2\n2023-01-01 00:00,a,1\n2023-01-01 01:00,a,3\n2023-01-01 02:00,a,4\n"
        "2023-01-01 02:00,a,5\n2023-01-01 03:00,,6\n,a,7\n2023-01-01 04:00,a,\nEnd of data,,\n"
    )
    vsray.ingest("air", tmp_path / "a.csv")
    second = vsray.ingest("air", tmp_path / "b.csv")
    assert (second.rows, second.readings, second.blank, second.other_lines) == (
        8,
        6,
        1,
        {"text": 1},
    )
    assert (second.data["stored"], second.duplicate, second.replaced) == (1, 1, 2)
    assert second.set_aside == {"no_station": 1, "no_time": 1}
    assert vsray.export("air", variable="no2")["value"].tolist() == [1, 3, 5]
    assert vsray.sql("SELECT value FROM readings ORDER BY time")["value"].tolist() == [1, 3, 5]
    assert vsray.export("air", variable="no2", dataset_version=0)["value"].tolist() == [1, 2]

    assert vsray.info("air", dataset_version=0).sources == ["a.csv"]

    before = snapshot(store)
    assert vsray.ingest("air", tmp_path / "a.csv").skipped == ["a.csv"]
    assert snapshot(store) == before


def test_blocks_keep_the_order_of_their_rows(store, tmp_path, monkeypatch):
    from vsray.sources.sheets import text as text_sheets

    monkeypatch.setattr(workers, "_UNSAVED_ROWS", 3000)
    monkeypatch.setattr(workers, "_BLOCK_ROWS", 500)
    monkeypatch.setattr(text_sheets, "_CHUNK", 2000)
    frame = streets(days=10)
    pd.concat([frame, frame[:30] + 1]).to_csv(tmp_path / "in.csv")
    options = {"variable": "traffic_flow", "keep_last": True}
    assert vsray.ingest("town", tmp_path / "in.csv", **options).replaced == 270
    frame[:30] += 1
    np.testing.assert_array_equal(wide(vsray.export("town", variable="traffic_flow")), frame)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "does not exist"),
        ("a,b\n1,2\n", "no time column"),
        ("time,station,no2\n2023-01-01,a,1\n2023-01-02,a,lots\n", "line 3"),
        ("time,station,no2\n2023-01-01,a,\n", "no reading to store"),
        (
            "time,station,no2\n"
            + "".join(f"2023-01-0{n},a,1\n" for n in range(1, 9))
            + "2093-01-09,a,1\n",
            "2093-01-09",
        ),
    ],
)
def test_a_bad_file_leaves_no_store(cli, store, tmp_path, text, message):
    (tmp_path / "good.csv").write_text("time,station,no2\n2023-01-01,b,\n")
    if text:
        (tmp_path / "bad.csv").write_text(text)
    reply = cli("ingest", "air", tmp_path / "good.csv", tmp_path / "bad.csv")
    assert (reply.status, message in reply.err, "Traceback" in reply.err) == (2, True, False)
    assert not store.exists()


def test_a_file_that_overwrites_itself_or_a_mistyped_option_is_refused(store, tmp_path):
    rows = streets(2).melt(var_name="monitor", value_name="no2", ignore_index=False)
    with pytest.raises(UserError, match="--station-column"):
        vsray.ingest("air", rows)
    for name, own in rows.groupby("monitor"):
        (tmp_path / name).mkdir()
        own[["no2"]].to_csv(tmp_path / name / "data.csv")
    with pytest.raises(UserError, match="--station each"):
        vsray.ingest("air", tmp_path / "*/data.csv")
    with pytest.raises(UserError, match="for --unit named 'no22'"):
        vsray.ingest("air", rows, station_column="monitor", unit="no22=ppb")
    assert not store.exists()


def test_a_variable_keeps_its_first_spelling(store):
    for name, part in (("Level", streets(1)[:9]), ("level", streets(1)[9:20])):
        assert list(vsray.ingest("river", part.set_axis([name], axis=1)).variables) == ["Level"]


def test_a_dry_run_shows_the_reading_and_stores_nothing(cli, store, tmp_path):
    (tmp_path / "roof.csv").write_text("Date;Temp (F)\n13/03/2024 08:00;50,9\n")
    reply = cli("ingest", "air", tmp_path / "roof.csv", "--dry-run")
    for shown in ("day first", "10.5 °C at roof", "temperature from F to °C"):
        assert shown in reply.out
    assert not store.exists()


def test_a_list_without_positions_says_why_only_if_stations_lack_them(town):
    costs = vsray.ingest("town", stations=pd.DataFrame({"station": ["s00"], "cost": [12]}))
    assert "no positions" not in str(costs)
    new = vsray.ingest("town", stations=pd.DataFrame({"station": ["new"], "cost": [12]}))
    assert "no positions" in str(new)


def test_station_lists_merge_and_strangers_are_reported(town):
    moved = pd.DataFrame(
        {"station": ["s00"], "latitude": [40.9], "longitude": [-3.7], "cost": [12]}
    )
    vsray.ingest("town", stations=moved)
    rows = vsray.sql("SELECT latitude, district, cost FROM stations WHERE station = 's00'")
    assert rows.to_numpy().tolist() == [[40.9, 0, 12]]
    added = vsray.ingest("town", town[-5:].add_prefix("new").iloc[:, :1], variable="traffic_flow")
    assert added.unlisted_stations == ["news00"]


def test_info_and_export_agree_on_the_flags(store):
    frame = streets(12, days=70, groups=2)
    frame.iloc[100:150, 0], frame.iloc[300, 1] = 0, 15_000
    frame.iloc[480:528, 2] = frame.iloc[480:528, 3]
    frame.iloc[50 * 24 :, 4] *= 2
    frame.iloc[700:900, 5] = np.nan
    vsray.ingest("town", frame, stations=places(frame), variable="traffic_flow")
    vsray.flag("town", station="s06", start="2023-01-10", end="2023-01-10", reason="roadworks")
    assert (
        vsray.flag(
            "town", station="s06", start="2023-01-10", end="2023-01-10", reason="roadworks"
        ).version
        == 1
    )

    rows, info = vsray.export("town", variable="traffic_flow"), vsray.info("town")
    counts = rows.groupby(["reason", "station"]).size()
    assert counts["dead"].to_dict() == {"s00": 50}
    assert counts["spike"].to_dict() == {"s01": 1}
    assert counts["copy"].to_dict() == {"s02": 48, "s03": 48}
    assert counts["level_shift"].to_dict() == {"s04": 480}
    assert counts["manual: roadworks"].to_dict() == {"s06": 24}
    assert info.variables["traffic_flow"]["flags"] == rows["flag"].value_counts().to_dict()
    assert info.table("quality").set_index("station").loc["s05", "availability"] == pytest.approx(
        1 - 200 / 1680
    )
    part = vsray.export(
        "town", variable="traffic_flow", start="2023-03-01", where="station = 's04'"
    )
    assert set(part["reason"]) == {"level_shift"}


def test_an_unknown_variable_names_the_known(town):
    with pytest.raises(UserError, match="Did you mean 'traffic_flow'"):
        vsray.export("town", variable="trafic_flow")


def hourly(rows):
    return "".join(f"2023-01-01 {hour:02}:00,{row}\n" for hour, row in rows)


REFUSED = {
    "most cannot be stored": hourly([(8, "a,1"), (9, ",2"), (10, ",3")]),
    "--keep-last": hourly([*((n, "a,1") for n in range(24)), (8, "a,2"), (9, "a,2")]),
    "no reading to store": hourly([(8, "a,")]),
    "2093-01-09": hourly([(8, "a,1")]) + "2023-01-02,a,1\n2023-01-03,a,1\n2093-01-09,a,1\n",
}


@pytest.mark.parametrize("message", REFUSED)
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_dry_run_refuses_what_the_ingest_does(store, tmp_path, message, dry_run):
    (tmp_path / "a.csv").write_text("time,station,no2\n" + REFUSED[message])
    with pytest.raises(UserError, match=message):
        vsray.ingest("air", tmp_path / "a.csv", dry_run=dry_run)
    assert not store.exists()


def test_a_saved_recipe_serves_a_job_and_an_edit_of_it_is_a_correction(cli, store, tmp_path):
    (tmp_path / "a.csv").write_text("2023-01-01 08:00,50\n")
    (tmp_path / "job.yaml").write_text(
        "steps:\n- ingest: {dataset: air, files: a.csv, format: own.yaml}"
    )
    recipe = tmp_path / "own.yaml"
    options = ("--header", "time,temp", "--unit", "temp=F", "--dry-run", "--save-recipe", recipe)
    assert cli("ingest", "air", tmp_path / "a.csv", *options).status == 0
    assert cli("run", tmp_path / "job.yaml").status == 0
    assert vsray.export("air", variable="temperature")["value"].tolist() == [10]
    recipe.write_text(recipe.read_text().replace("F", "C"))
    assert vsray.ingest("air", tmp_path / "a.csv", format=recipe).corrected == ["a.csv"]


@pytest.mark.slow
def test_predict_reads_new_files_by_the_runs_recipe(store, tmp_path):
    flow = streets(3, days=12, step="30min")
    counts = (flow / 2).melt(var_name="box", value_name="q", ignore_index=False)
    counts[counts.index < "2023-01-12"].to_csv(tmp_path / "past.csv")
    counts[counts.index >= "2023-01-12"].to_csv(tmp_path / "new.csv")
    recipe = {"station_column": "box", "columns": "q=traffic_flow", "unit": "q=count"}
    vsray.ingest("town", tmp_path / "past.csv", format=recipe)
    vsray.select("town", variable="traffic_flow", keep=2, name="plan")
    from_counts = vsray.predict("plan", tmp_path / "new.csv")
    from_rates = vsray.predict("plan", flow["2023-01-12":], format="table", unit="veh/h")
    np.testing.assert_allclose(from_counts["value"], from_rates["value"])
