"""Any sequence of changes to a dataset, held against a plain dictionary of its readings."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from deltalake import DeltaTable
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import vsray
from vsray.store import compaction

START = pd.Timestamp("2023-05-01", tz="UTC")
HOUR = pd.Timedelta(hours=1)
STATIONS = ("a", "b", "c")
NO_READING = 99

cells = st.tuples(st.sampled_from(STATIONS), st.integers(0, 5))
tables = st.dictionaries(cells, st.sampled_from([20, 30, 41, NO_READING]), min_size=1, max_size=8)
options = st.fixed_dictionaries(
    {},
    optional={
        "unit": st.just("no2=mg/m3"),
        "missing": st.just(str(NO_READING)),
        "timezone": st.just("UTC"),
    },
)


def as_read(table, chosen):
    """The readings of a table under some options, by station and hour."""
    factor = 1000 if "unit" in chosen else 1
    return {
        cell: value / 100 * factor
        for cell, value in table.items()
        if not ("missing" in chosen and value == NO_READING)
    }


class Versions(RuleBasedStateMachine):
    """A version is the files in their order, each with its options, and the hand flags."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.store = self.folder / "store"
        self.tables = []
        self.versions = []

    def file(self, number):
        return self.folder / f"{number}.csv"

    def read(self, chosen, number):
        if "missing" in chosen:
            chosen = chosen | {"missing": str(NO_READING / 100)}
        return vsray.ingest("air", self.file(number), store=self.store, **chosen)

    @property
    def latest(self):
        return self.versions[-1] if self.versions else ({}, [])

    @initialize(table=tables, chosen=options)
    def begin(self, table, chosen):
        self.ingest(table, chosen)

    @rule(table=tables, chosen=options)
    def ingest(self, table, chosen):
        number = len(self.tables)
        table = table | {("a", 6 + number): 25}  # so that no two files are the same
        self.tables.append(table)
        lines = ["time,station,no2"]
        for (station, hour), value in table.items():
            lines.append(f"{START + hour * HOUR},{station},{value / 100}")
        self.file(number).write_text("\n".join(lines))
        self.ingest_again(number, chosen)

    @rule(number=st.integers(0, 20), chosen=options)
    def ingest_again(self, number, chosen):
        number %= len(self.tables)
        files, flags = self.latest
        how = {name: value for name, value in chosen.items() if name != "timezone"}
        if files.get(number) != how:
            others = {other: was for other, was in files.items() if other != number}
            self.versions.append((others | {number: how}, flags))
        assert self.read(chosen, number).version == len(self.versions) - 1

    @rule(hour=st.integers(0, 7), length=st.integers(1, 3), flag=st.sampled_from(["invalid", "ok"]))
    def flag(self, hour, length, flag):
        files, flags = self.latest
        first, last = (f"{START + each * HOUR:%Y-%m-%dT%H:%M}" for each in (hour, hour + length))
        version = vsray.flag(
            "air", station="a", start=first, end=last, flag=flag, reason="test", store=self.store
        ).version
        changed = (files, [*flags, (hour, hour + length, flag)])
        if version == len(self.versions):
            self.versions.append(changed)
        else:
            assert self.expected(changed) == self.expected(self.latest)

    @precondition(lambda self: len(self.versions) > 1)
    @rule(number=st.integers(0, 50))
    def restore(self, number):
        number %= len(self.versions) - 1
        self.versions.append(self.versions[number])
        assert vsray.restore("air", number, store=self.store).version == len(self.versions) - 1

    @rule(cache=st.booleans())
    def clean(self, cache):
        assert vsray.clean(cache=cache, store=self.store).damaged == []

    def expected(self, version):
        files, flags = version
        readings = {}
        for number, chosen in files.items():
            readings |= as_read(self.tables[number], chosen)

        def is_invalid(station, hour):
            said = [flag for first, last, flag in flags if first <= hour <= last]
            return station == "a" and said[-1:] == ["invalid"]

        return {cell: (round(value, 6), is_invalid(*cell)) for cell, value in readings.items()}

    def teardown(self):
        try:
            for number, version in enumerate(self.versions):
                self.check(number, self.expected(version))
            assert len(vsray.history("air", store=self.store)) == len(self.versions)
        finally:
            shutil.rmtree(self.folder)

    def check(self, number, expected):
        rows = vsray.export("air", variable="no2", dataset_version=number, store=self.store)
        states = zip(rows["value"].round(6), rows["reason"] == "manual: test", strict=True)
        assert dict(zip(cells_of(rows), states, strict=True)) == expected
        # An independent reader of Delta tables gets the same by the documented rule.
        table = DeltaTable(self.store / "datasets/air", number).to_pyarrow_dataset()
        rows = table.to_table(use_threads=False).to_pandas().sort_values(["ingest", "position"])
        values = {cell: value for cell, (value, _) in expected.items()}
        assert dict(zip(cells_of(rows), rows["value"].round(6), strict=True)) == values


def cells_of(rows):
    return zip(rows["station"], (rows["time"] - START) // HOUR, strict=True)


@pytest.mark.slow
def test_every_version_reads_as_the_dictionary_says(monkeypatch):
    """Files are merged at every commit, so that a few steps are enough to do it."""
    merges = []
    merge = compaction.shards.merge
    monkeypatch.setattr(
        compaction.shards, "merge", lambda *given: merges.append(1) or merge(*given)
    )
    monkeypatch.setattr(compaction, "TURNS", 1)
    quick = settings(max_examples=8, stateful_step_count=14)
    run_state_machine_as_test(seed(0)(Versions), settings=quick)
    assert merges
