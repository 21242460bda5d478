"""What a year of daily ingests costs later commands, beside one ingest of the same readings.

python benchmarks/daily.py DATA, where DATA/madrid/air has Madrid's files of 2019 and 2020.
"""

import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd

import vsray
from vsray.store.compaction import TURNS
from vsray.store.datasets import Dataset
from vsray.store.root import Store

import measure

REPEATS = 2 * TURNS  # so that every shard has had its turn to be merged


def daily_files(data: Path, folder: Path) -> list[Path]:
    """Split Madrid's monthly files into a file for each day, with all their variables."""
    months = [*data.glob("madrid/air/*19.csv"), data / "madrid/air/ene_mo20.csv"]
    rows = pd.concat(pd.read_csv(file, sep=";", dtype=str) for file in months)
    files = []
    for date, day in rows.groupby(["ANO", "MES", "DIA"]):
        files.append(folder / f"{'-'.join(date)}.csv")
        day.to_csv(files[-1], sep=";", index=False)
    return files


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def costs(store: Path, day: Path, out: Path, from_python: bool) -> dict[str, float]:
    """Time the three commands once, of which the last adds a day."""
    if from_python:
        commands = {
            "predict": partial(vsray.predict, "plan", dataset="air", output=out, store=store),
            "export": partial(vsray.export, "air", variable="no2", output=out, store=store),
            "ingest": partial(vsray.ingest, "air", day, store=store),
        }
    else:
        run = partial(measure.vsray, store=store)
        commands = {
            "predict": partial(run, "predict", "plan", "--dataset", "air", "-o", out),
            "export": partial(run, "export", "air", "--variable", "no2", "-o", out),
            "ingest": partial(run, "ingest", "air", day),
        }
    return {name: seconds(command) for name, command in commands.items()}


def main(data: Path, folder: Path) -> None:
    files = daily_files(data, folder)
    year = files[:365]
    vsray.ingest("air", year, store=folder / "once")
    for file in year:
        vsray.ingest("air", file, store=folder / "daily")
    for name in ("once", "daily"):
        store = folder / name
        count = len(Dataset.open(Store.open(store), "air").files)
        size = sum(file.stat().st_size for file in store.rglob("*") if file.is_file())
        print(f"{name}: {count:,} files in the latest version, {size / 2**20:.0f} MiB in all")
        vsray.select("air", variable="no2", keep=5, model="ridge", name="plan", store=store)

    days = iter(files[365:])
    for interface, from_python in (("Python", True), ("command line", False)):
        times: dict[str, list[dict[str, float]]] = {"once": [], "daily": []}
        for _ in range(REPEATS):
            # The first store starts afresh each time, so that it is always a single ingest's.
            shutil.rmtree(folder / "copy", ignore_errors=True)
            shutil.copytree(folder / "once", folder / "copy")
            day = next(days)
            for name, store in (("once", folder / "copy"), ("daily", folder / "daily")):
                times[name].append(costs(store, day, folder / "out.parquet", from_python))
        for command in ("predict", "export", "ingest"):
            once, daily = (median(each[command] for each in own) for own in times.values())
            print(f"{interface}, {command}: {daily:.2f} s against {once:.2f} s, {daily / once:.2f}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
