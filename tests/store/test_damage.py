"""A damaged file is named with its remedy, the remedy works, and nothing else is lost."""

import errno
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import snapshot, streets
from vsray import UserError
from vsray.engine import parallel
from vsray.locations import Location

FLOW = {"variable": "traffic_flow"}
EXPORT = ("export", "town", "--variable", "traffic_flow", "-o", "out.csv")


def emptied(file):
    file.write_bytes(b"")


def halved(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def first_line_only(file):
    file.write_bytes(file.read_bytes().splitlines(keepends=True)[0])


def one_bit_flipped(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 3] ^= 1
    file.write_bytes(content)


@pytest.fixture
def weeks(store, tmp_path, monkeypatch):
    """The dataset `town`, from two files and a correction of the first. Returns its readings."""
    monkeypatch.chdir(tmp_path)
    frame = streets(2, days=6)
    for name, part in {"a": frame[:72], "b": frame[72:], "fix": frame[:5] + 1}.items():
        part.to_csv(f"{name}.csv")
        vsray.ingest("town", f"{name}.csv", **FLOW)
    vsray.flag("town", station="s00", start="2023-01-03", end="2023-01-03", reason="works")
    vsray.ingest("town", frame[-1:] + 1, **FLOW)
    vsray.ingest("town", frame[-2:] + 2, **FLOW)
    return vsray.export("town", **FLOW)


def follow_remedy(cli, message):
    return cli(*shlex.split(re.search(r"`vsray (.*?)`", message)[1]))


def readings_on_disk(store):
    return set(store.glob("datasets/*/data/*/*.parquet"))


@pytest.mark.parametrize("damage", [emptied, halved, first_line_only, Path.unlink, "the whole log"])
def test_a_damaged_log_is_never_less_data_and_is_mended(weeks, store, cli, damage):
    log = store / "datasets/town/_delta_log"
    files = readings_on_disk(store)
    if damage == "the whole log":
        shutil.rmtree(log)
    else:
        damage(max(log.glob("*.json")))
    for command in (EXPORT, ("ingest", "town", "a.csv")):
        reply = cli(*command)
        assert (reply.status, "5.json" in reply.err) == (2, True)
    assert cli("clean", "--cache").status == cli("history", "town").status == 0
    assert readings_on_disk(store) == files
    assert follow_remedy(cli, reply.err).status == 0
    pd.testing.assert_frame_equal(vsray.export("town", **FLOW), weeks)


@pytest.mark.parametrize("damage", [emptied, one_bit_flipped, Path.unlink])
def test_without_its_summary_the_log_is_replayed_and_checked(weeks, store, cli, damage):
    damage(store / "datasets/town/_summary")
    pd.testing.assert_frame_equal(vsray.export("town", **FLOW), weeks)
    first_line_only(next(store.glob("datasets/town/_delta_log/*1.json")))
    reply = cli(*EXPORT)
    assert "1.json is cut short" in reply.err
    assert follow_remedy(cli, reply.err).status == 0
    pd.testing.assert_frame_equal(vsray.export("town", **FLOW), weeks)


def test_a_commit_that_is_lost_with_its_copy_keeps_its_number(weeks, store, cli):
    before = vsray.export("town", dataset_version=4, **FLOW)
    for file in store.glob("datasets/town/*/*05.json"):
        emptied(file)
    assert "equals version 4" in follow_remedy(cli, cli(*EXPORT).err).out
    pd.testing.assert_frame_equal(vsray.export("town", **FLOW), before)
    with pytest.raises(UserError, match="Version 5 of the dataset town was lost"):
        vsray.export("town", dataset_version=5, **FLOW)
    assert vsray.ingest("town", streets(2, days=7)[-1:], **FLOW).version == 7


def test_a_correction_on_top_of_a_lost_commit_is_never_less_data(store):
    frame = streets(2, days=6)
    vsray.ingest("town", frame[:72], **FLOW)
    vsray.ingest("town", frame[72:], **FLOW)
    assert vsray.ingest("town", frame[:72], missing="999", **FLOW).corrected
    for file in store.glob("datasets/town/*/*01.json"):
        emptied(file)
    vsray.restore("town", 0)
    with pytest.raises(UserError, match="Version 2 of the dataset town was lost"):
        vsray.export("town", dataset_version=2, **FLOW)


def test_a_commit_that_is_deleted_with_its_copy_is_missed(weeks, store, cli):
    files = readings_on_disk(store)
    for file in store.glob("datasets/town/*/*05.json"):
        file.unlink()
    reply = cli(*EXPORT)
    assert "5.json is missing" in reply.err
    assert cli("clean").status == 0
    assert readings_on_disk(store) == files
    assert "at version 6, which equals version 4" in follow_remedy(cli, reply.err).out


def test_sql_answers_for_the_other_datasets_and_says_what_it_left_out(weeks, store, cli):
    vsray.ingest("other", "a.csv", **FLOW)
    emptied(max(store.glob("datasets/town/_delta_log/*.json")))
    for table in ("readings", "stations"):
        reply = cli("sql", f"SELECT DISTINCT dataset FROM {table}", "--json").json
        assert "other" in str(reply["rows"])
        assert len(reply["rows"]) == len(reply["damaged"]) == 1
    with pytest.warns(UserWarning, match="The dataset town.*5.json"):
        assert len(vsray.sql("FROM readings")) == 2 * 72
    assert follow_remedy(cli, reply["damaged"][0]).status == 0
    assert len(vsray.sql("SELECT DISTINCT dataset FROM readings")) == 2


@pytest.mark.parametrize("damage", [emptied, first_line_only, Path.unlink, "the whole log"])
def test_a_damaged_log_of_format_1_is_named_and_not_cleaned_away(released, cli, damage):
    log = released / "datasets/town/_delta_log"
    before = vsray.export("town", dataset_version=1, **FLOW)
    files = readings_on_disk(released)
    for later in sorted(log.glob("*.json"))[3:]:  # those brought no readings
        later.unlink()
    if damage == "the whole log":
        shutil.rmtree(log)
    else:
        damage(max(log.glob("*.json")))
    reply = cli(*EXPORT)
    assert (reply.status, "2.json" in reply.err) == (2, True)
    assert cli("clean").status == 0
    assert readings_on_disk(released) == files
    if damage != "the whole log":
        assert follow_remedy(cli, reply.err).status == 0
        pd.testing.assert_frame_equal(vsray.export("town", **FLOW), before)


@pytest.mark.parametrize("damage", [halved, one_bit_flipped, Path.unlink])
def test_ingesting_again_mends_readings_and_keeps_later_corrections(store, tmp_path, cli, damage):
    frame = streets(1, days=6)
    frame.to_csv(tmp_path / "a.csv")
    vsray.ingest("town", tmp_path / "a.csv", **FLOW)
    (shard,) = readings_on_disk(store)
    vsray.ingest("town", frame[:5] + 1, **FLOW)
    whole = vsray.export("town", **FLOW)
    damage(shard)
    for read in (lambda: vsray.info("town"), lambda: vsray.sql("FROM readings")):
        with pytest.raises(UserError, match=f"{shard.name} is .* ingest these files again.*a.csv"):
            read()
    assert vsray.ingest("town", tmp_path / "a.csv", **FLOW).repaired == ["a.csv"]
    pd.testing.assert_frame_equal(vsray.export("town", **FLOW), whole)


def test_merged_files_are_mended_from_their_parts_in_every_version(store, cli):
    frame = streets(1, days=10)
    for day in range(10):  # no one ingest could read these again
        vsray.ingest("town", frame[24 * day : 24 * day + 24], missing=f"999{day}", **FLOW)
    versions = [vsray.export("town", dataset_version=number, **FLOW) for number in range(10)]
    merged = [file for file in readings_on_disk(store) if len(pd.read_parquet(file)) > 24]
    assert len(merged) == 2
    newest = max(merged, key=lambda file: len(pd.read_parquet(file)))
    halved(newest)
    remedy = cli("info", "town").err
    min(merged, key=lambda file: file == newest).unlink()
    assert "Mended 2 damaged files" in follow_remedy(cli, remedy).out
    for number, expected in enumerate(versions):
        assert vsray.export("town", dataset_version=number, **FLOW).equals(expected)


def test_a_store_that_is_only_readable_can_be_exported(store, monkeypatch):
    def refuse(location):
        raise OSError(errno.EROFS, "Read-only file system")

    vsray.ingest("town", streets(3, days=3), **FLOW)
    monkeypatch.setattr(Location, "_draft", refuse)
    assert len(vsray.export("town", **FLOW)) == 3 * 72


@pytest.mark.parametrize("damage", [halved, Path.unlink])
@pytest.mark.slow
def test_a_damaged_manifest_stops_no_other_run(town, store, cli, damage):
    vsray.density("town", name="other", **FLOW)
    damage(store / "runs/plan/manifest.json")
    listed = cli("runs", "--json").json
    assert [run["run"] for run in listed["runs"]] == ["other"]
    assert "plan/manifest.json" in listed["damaged"][0]
    assert "Left out: The run plan" in cli("sql", "FROM runs").out
    with pytest.warns(UserWarning, match="The run plan is damaged"):
        assert len(vsray.sql("FROM runs")) == 1
    before = snapshot(store / "runs")
    assert cli("clean").status == cli("show", "other").status == 0
    assert snapshot(store / "runs") == before
    assert cli("drop", "town").status == 2
    assert follow_remedy(cli, cli("show", "plan").err).status == 0
    assert os.listdir(store / "runs") == ["other"]


@pytest.mark.parametrize("damage", [halved, one_bit_flipped, Path.unlink])
@pytest.mark.parametrize("name", ["model.json", "model.safetensors", "scores.parquet"])
def test_a_runs_damaged_file_is_named(town, store, name, damage):
    damage(next(store.glob(f"runs/plan/*/{name}")))
    with pytest.raises(UserError, match=f"{name} is missing or is not.*vsray clean plan"):
        vsray.compare("plan") if name == "scores.parquet" else vsray.predict("plan", town[-5:])
    with pytest.raises(UserError, match=name):
        vsray.show("plan")


def test_damage_to_files_of_format_1_is_named(released):
    halved(next(released.glob("runs/plan/*/model.safetensors")))
    with pytest.raises(UserError, match="vsray clean plan"):
        vsray.predict("plan", "faulty.csv")
    halved(next(released.glob("sweeps/sweep.*/trials/*.parquet")))
    with pytest.warns(UserWarning, match="trials/.* is damaged"):
        vsray.sql("FROM trials")
    before = vsray.export("node", variable="o3")
    for shard in released.glob("datasets/node/data/*/*.parquet"):
        halved(shard)
    with pytest.raises(UserError, match=r"ingest these files again.*node\.csv"):
        vsray.export("node", variable="o3")
    vsray.ingest("node", "node.csv", timezone="Europe/Madrid", unit="temperature=C")
    pd.testing.assert_frame_equal(vsray.export("node", variable="o3"), before)


@pytest.mark.parametrize("damage", [emptied, one_bit_flipped])
def test_a_damaged_cache_entry_is_computed_again(town, store, damage):
    flags = vsray.export("town", **FLOW)
    pairs = vsray.density("town", name="first", **FLOW).table("pairs")
    for file in store.glob("cache/**/*.*"):
        damage(file)
    pd.testing.assert_frame_equal(vsray.export("town", **FLOW), flags)
    again = vsray.density("town", name="second", **FLOW)
    pd.testing.assert_frame_equal(again.table("pairs"), pairs)
    assert again.tiles_reused == 0


@pytest.mark.parametrize("damage", [halved, one_bit_flipped, Path.unlink])
@pytest.mark.parametrize("name", ["*.json", "*/*.safetensors"])
def test_training_does_not_go_on_from_a_damaged_checkpoint(tmp_path, name, damage):
    (tmp_path / "epoch").mkdir()
    parallel.save({"weight": np.arange(100.0)}, tmp_path / "epoch")
    index = {"checkpoint_results": [{"checkpoint_dir_name": "epoch"}]}
    (tmp_path / "checkpoint_manager_snapshot.json").write_text(json.dumps(index))
    assert parallel.can_resume(Location.parse(tmp_path))
    damage(next(tmp_path.glob(name)))
    assert not parallel.can_resume(Location.parse(tmp_path))


def test_a_damaged_marker_is_named(town, store):
    halved(store / "vsray-store.json")
    with pytest.raises(UserError, match=r"vsray-store\.json is damaged.*delete it"):
        vsray.runs()
    (store / "vsray-store.json").unlink()
    assert len(vsray.runs()) == 1


def test_all_that_is_committed_is_synced(store, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    vsray.ingest("town", streets(2, days=5), **FLOW)
    vsray.density("town", **FLOW)
    assert [path for path in (store, *store.rglob("*")) if path.stat().st_ino not in synced] == []


def test_the_files_of_two_damaged_ingests_are_mended_one_at_a_time(store, cli, tmp_path):
    frame = streets(2, days=4)
    files = [tmp_path / "early.csv", tmp_path / "late.csv"]
    frame[:60].to_csv(files[0])
    (frame[48:] + 1).to_csv(files[1])
    vsray.ingest("town", files[0], **FLOW)
    vsray.ingest("town", files[1], missing="7", **FLOW)
    whole = vsray.export("town", **FLOW)
    for file in readings_on_disk(store):
        emptied(file)
    assert vsray.ingest("town", files[1], missing="7", **FLOW).repaired == ["late.csv"]
    with pytest.raises(UserError, match=r"same options: early\.csv\.$"):
        vsray.export("town", **FLOW)
    assert vsray.ingest("town", files[0], **FLOW).repaired == ["early.csv"]
    pd.testing.assert_frame_equal(vsray.export("town", **FLOW), whole)
