import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import vsray
from tests.networks import snapshot, streets
from vsray import UserError
from vsray.store import commits, runs
from vsray.store.commits import Update
from vsray.store.contents import Contents, HandFlag
from vsray.store.datasets import Dataset
from vsray.store.notes import Change
from vsray.store.root import Store
from vsray.store.runs import Run


def test_writers_that_race_to_create_a_dataset_all_commit(store):
    def commit(number):
        change = Change(id=f"{number:012x}", request="", command="flag", description="")
        flag = HandFlag(stations=["a"], variable=None, start=number, stop=9, flag="ok", note="")
        update = Update(Contents(zone="UTC", flags=[flag]))
        return commits.commit(Store.open(), "raced", change, lambda latest: update).version

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(commit, range(6))) == list(range(6))
    flags = Dataset.open(Store.open(), "raced").hand_flags
    assert sorted(flag.start for flag in flags) == list(range(6))


def test_of_two_jobs_that_want_one_name_the_first_keeps_it(town, store):
    before, manifest = snapshot(store), Run.open(Store.open(), "plan").manifest
    rival = manifest.model_copy(update={"folder": "0" * 12, "fingerprint": "other"})
    with pytest.raises(UserError, match="exists already"):
        runs.publish(Store.open(), rival, {"report.html": b"rival"})
    assert snapshot(store) == before


def test_a_run_holds_no_code_and_can_be_downloaded(town, cli, tmp_path):
    assert (
        cli("show", "plan", "-o", tmp_path / "copy", "--json").json["kept"]
        == vsray.show("plan").kept
    )
    endings = {path.suffix for path in (tmp_path / "copy").iterdir()}
    assert endings == {".json", ".html", ".parquet", ".safetensors", ".geojson", ".csv"}
    assert len(json.loads((tmp_path / "copy/sensors.geojson").read_text())["features"]) == 9
    (tmp_path / "copy/manifest.json").write_text("my own notes")
    assert cli("show", "plan", "-o", tmp_path / "copy").status == 2


def test_sql_sees_runs_scores_and_readings_and_nothing_else(town, cli, tmp_path):
    query = (
        "SELECT value FROM scores JOIN runs USING (run) WHERE metric = 'mae' AND method = "
        "'virtual' AND station IS NULL"
    )
    assert cli("sql", query, "--json").json["rows"] == [
        {"value": pytest.approx(vsray.show("plan").mae)}
    ]
    assert vsray.sql("SELECT count(*) AS n FROM readings WHERE station = 's01'")["n"][0] == 28 * 24
    assert vsray.sql("SELECT count(*) AS n FROM sensors WHERE run = 'plan'")["n"][0] == 9
    assert cli("sql", f"COPY (SELECT 1) TO '{tmp_path}/out.csv'").status == 2
    assert "The tables are" in cli("sql", "FROM nowhere").err


def test_a_heartbeat_keeps_the_size_by_which_nodes_know_the_store(store, monkeypatch):
    monkeypatch.setattr("vsray.store.root.HEARTBEAT_SECONDS", 0.05)
    with Store.open().work() as work:
        first = (work.scratch / "alive").info()
        while (later := (work.scratch / "alive").info()).mtime_ns == first.mtime_ns:
            time.sleep(0.01)
    assert later.size == first.size


def test_clean_clears_the_dead_and_spares_the_living(town, store):
    whole = snapshot(store)
    with Store.open().work() as colleague:
        for job in ("dead00000000", colleague.id):
            for folder in (f"datasets/town/data/{job}", f"runs/half/{job}", f"work/{job}"):
                (store / folder).mkdir(parents=True, exist_ok=True)
                (store / folder / "part").write_text("x")
                os.utime(store / folder / "part", (time.time() - 3600,) * 2)
        assert vsray.runs()["run"].tolist() == ["plan"]
        assert len(vsray.clean(dry_run=True).folders) == 3
        assert vsray.clean(cache=True).live_jobs == 1
        assert [path.parent.name for path in store.rglob("part")] == [colleague.id] * 3
    vsray.clean()
    assert snapshot(store) == whole
    vsray.clean("plan", cache=True)
    assert vsray.runs().empty
    assert len(vsray.export("town", variable="traffic_flow")) == streets().size


def test_a_later_format_is_refused(town, store):
    (store / "vsray-store.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="later vsray"):
        vsray.runs()


def test_credentials_in_a_location_are_refused_unrepeated():
    with pytest.raises(UserError) as raised:
        Store.open("s3://key:hush@bucket/store")
    assert "hush" not in str(raised.value)
