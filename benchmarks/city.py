"""A simulated city of 4,500 loops, each command beside its peer in the same run.

python benchmarks/city.py DATA WORK [ingest] [studies] [scaling] [gaps] [decade]

The loops stand at the positions in DATA/madrid/traffic-locations/pmed_ubicacion_01-2023.csv. WORK
keeps the simulated files between runs, and needs about 4 GB. The first four parts take half an hour
on two cores. `decade` takes an hour more, and runs only if it is named.
"""

import shutil
import sys
import time
from pathlib import Path

from peers import pysensors

from vsray.data.blocks import DistributedPanel
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.network.panel import Panel
from vsray.specs import View
from vsray.store.datasets import Dataset
from vsray.store.root import Store

from measure import Measured, measured, vsray

FLOW = ("city", "--variable", "traffic_flow")
DUCKDB = """
import sys, duckdb
files, folder = sys.argv[1:]
duckdb.sql("SET enable_progress_bar = false")
rows = duckdb.read_csv(files, sep=";").project("*, id % 32 AS shard")
rows.write_parquet(folder, partition_by=["shard"], compression="zstd")
"""
data, work = Path(sys.argv[1]), Path(sys.argv[2])


def simulated(sensors: int, months: int) -> Path:
    folder = work / f"{sensors}x{months}"
    if len(list(folder.glob("*.zip"))) < months:
        shutil.rmtree(folder, ignore_errors=True)
        positions = data / "madrid/traffic-locations/pmed_ubicacion_01-2023.csv"
        vsray(
            "simulate",
            "--stations",
            positions,
            "--sensors",
            sensors,
            "--months",
            months,
            "-o",
            folder,
            store=work,
        )
    return folder


def ingested(sensors: int, months: int, *options: str) -> tuple[Path, Measured]:
    folder, store = simulated(sensors, months), work / f"store-{sensors}x{months}"
    shutil.rmtree(store, ignore_errors=True)
    return store, vsray(
        "ingest", "city", folder / "*.zip", "--stations", folder / "stations", *options, store=store
    )


def cold(*arguments: object, store: Path, **environment: str) -> Measured:
    """With no cached tile or earlier run to lean on."""
    for folder in ("cache", "runs"):
        shutil.rmtree(store / folder, ignore_errors=True)
    return vsray(*arguments, store=store, **environment)


def ingest() -> None:
    """A month and a year of CSV files. They are unpacked first, since DuckDB reads no zip."""
    unpacked = work / "unpacked"
    for archive in simulated(4500, 12).glob("*.zip") if not unpacked.exists() else ():
        shutil.unpack_archive(archive, unpacked)
    for label, files in (("A month", "*-01.csv"), ("A year", "*.csv")):
        for folder in ("duckdb", "store-csv"):
            shutil.rmtree(work / folder, ignore_errors=True)
        peer = measured([sys.executable, "-c", DUCKDB, unpacked / files, work / "duckdb"])
        ours = vsray("ingest", "city", unpacked / files, store=work / "store-csv")
        print(
            f"{label}, {ours.result['rows']:,} rows: {ours}; DuckDB {peer}: "
            f"{ours.seconds / peer.seconds:.2f} times its time"
        )


def pysensors_plan(store: Path) -> None:
    """PySensors on the same year, scored on its last fifth. Reading the table is not timed."""
    dataset = Dataset.open(Store.open(store), "city")
    network = DistributedPanel.load(Scope.of(dataset, "traffic_flow", View(dataset="city")))
    readings = Panel.joined([tasks.get(block.panel) for block in network.blocks]).to_frame()
    cut = int(0.8 * len(readings))
    past = readings[:cut].dropna(axis=1, how="all")
    future = readings[cut:][past.columns]
    began = time.perf_counter()
    estimate, _ = pysensors(past, future, 450)
    error = (estimate - future).abs().mean().mean()
    print(f"PySensors: {time.perf_counter() - began:.0f} s, and an error of {error:.1f}")


def studies() -> None:
    store, year = ingested(4500, 12)
    print(f"A year, {year.result['rows']:,} rows: {year}")
    density = cold("density", *FLOW, store=store)
    print(f"density: {density}")
    one = cold("density", *FLOW, store=store, VSRAY_CPUS="1").result["seconds"]["pairs"]
    every = density.result["seconds"]["pairs"]
    print(
        f"Tiles: {one:.1f} s on one worker, {every:.1f} s on all: {one / every:.2f} times as fast"
    )
    for options in ((), ("--by", "district")):
        plan = cold("select", *FLOW, "--keep", 450, *options, store=store)
        report = Path(plan.result["report"]).stat().st_size / 1e6
        print(f"select {' '.join(options)}: {plan}; report {report:.1f} MB")
        print({key: plan.result[key] for key in ("seconds", "mae", "profile_mae", "coverage")})
    pysensors_plan(store)


def decade() -> None:
    """All the loops for ten years, which needs 24 GiB of memory and 60 GB of disk."""
    store, reading = ingested(4500, 120)
    plan = cold("select", *FLOW, "--keep", 450, "--backtests", 0, store=store)
    print(f"Ten years: ingest {reading}; select {plan}")
    print({key: plan.result[key] for key in ("seconds", "mae", "profile_mae", "coverage")})


def scaling() -> None:
    """A tenth of the sensors, for a year and for ten."""
    for months in (12, 120):
        store, reading = ingested(450, months)
        density, plan = (
            cold("density", *FLOW, store=store),
            cold("select", *FLOW, "--keep", 45, store=store),
        )
        print(f"450 loops, {months} months: ingest {reading}; density {density}; select {plan}")
        print(density.result["seconds"], plan.result["seconds"])


def gaps() -> None:
    """The first month, for all the loops and for a tenth of them."""
    for sensors in (450, 4500):
        folder, store = simulated(sensors, 12), work / "store-month"
        shutil.rmtree(store, ignore_errors=True)
        vsray("ingest", "city", min(folder.glob("*.zip")), store=store)
        run = vsray("impute", *FLOW, "-o", work / "filled.parquet", store=store)
        print(
            f"impute, {sensors} loops: {run}",
            *run.result["finding"],
            run.result["seconds"],
            sep="\n",
        )


PARTS = {each.__name__: each for each in (ingest, studies, scaling, gaps, decade)}
for part in sys.argv[3:] or list(PARTS)[:-1]:
    PARTS[part]()
