"""A simulated city of 4,500 loops, each command beside its peer in the same run.

python benchmarks/city.py DATA WORK [ingest] [studies] [scaling] [gaps]

The loops stand at the positions in DATA/madrid/traffic-locations/pmed_ubicacion_01-2023.csv. WORK
keeps the simulated files between runs, and needs about 4 GB. All parts take half an hour on two
cores.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from vsray.methods.density.information import quantile_codes

from measure import Measured, measured, scikit_learn_seconds_per_pair, vsray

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


def peer_seconds(sensors: int) -> float:
    """scikit-learn over all pairs on every core, from a sample of pairs on one."""
    months = [
        pd.read_csv(file, sep=";", nrows=60_000)
        for file in sorted(simulated(4500, 12).glob("*.zip"))
    ]
    sample = pd.concat(months).pivot(index="fecha", columns="id", values="intensidad").iloc[:, :16]
    per_pair = scikit_learn_seconds_per_pair(quantile_codes(sample.to_numpy(np.float32)), 2000)
    seconds = per_pair * sensors * (sensors - 1) / 2 / (os.cpu_count() or 1)
    print(
        f"scikit-learn: {per_pair * 1e3:.2f} ms a pair of {len(sample):,} steps, so "
        f"{seconds:,.0f} s"
    )
    return seconds


def studies() -> None:
    store, year = ingested(4500, 12)
    print(f"A year, {year.result['rows']:,} rows: {year}")
    peer, density = peer_seconds(4500), cold("density", *FLOW, store=store)
    print(f"density: {density}: {peer / density.seconds:.0f} times as fast")
    one = cold("density", *FLOW, store=store, VSRAY_CPUS="1").result["seconds"]["pairs"]
    every = density.result["seconds"]["pairs"]
    print(
        f"Tiles: {one:.1f} s on one worker, {every:.1f} s on all: {one / every:.2f} times as fast"
    )
    for options in ((), ("--by", "district")):
        plan = cold("select", *FLOW, "--keep", 450, *options, store=store)
        report = Path(plan.result["report"]).stat().st_size / 1e6
        print(
            f"select {' '.join(options)}: {plan}: {peer / plan.seconds:.0f} times as fast; report "
            f"{report:.1f} MB"
        )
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


PARTS = {each.__name__: each for each in (ingest, studies, scaling, gaps)}
for part in sys.argv[3:] or PARTS:
    PARTS[part]()
