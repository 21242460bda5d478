"""Simulate: a made-up city's traffic, as the files that Madrid publishes."""

import json
import zipfile
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from vsray.commands.execution import request_of
from vsray.data.output import labels
from vsray.engine import cluster, session, tasks
from vsray.errors import UserError
from vsray.locations import Location
from vsray.methods.simulation import SLOTS, City, Month
from vsray.network.stations import POSITION, typed
from vsray.results.outcome import Outcome
from vsray.sources import files
from vsray.sources.options import ReadOptions
from vsray.sources.stations import read_stations
from vsray.specs import Simulate
from vsray.store.root import Store

_LOOPS_AT_ONCE = 250


def simulate(spec: Simulate, store: Store) -> Outcome:
    folder = Location.parse(spec.output)
    months = np.datetime64(spec.start) + np.arange(spec.months)
    loops = _loops(spec)
    city = City.at(loops["latitude"].to_numpy(), loops["longitude"].to_numpy(), months, spec.seed)
    archives = [folder / f"simulated-{month}.zip" for month in months]
    # Written last, so that a job that is run again can tell its own finished city.
    receipt = folder / f".simulated-{request_of(spec.model_copy(update={'output': ''}))}"
    if receipt.exists() and all(archive.exists() for archive in archives):
        return Outcome(
            [f"{folder} has this city already. Nothing changed."], json.loads(receipt.read())
        )
    if existing := [archive for archive in archives if archive.exists()]:
        raise UserError(f"{existing[0]} exists already. Name another folder.")
    years = months.astype("datetime64[Y]")
    lists = []
    for year in np.unique(years):
        working = np.any([city.working(month) for month in months[years == year]], axis=0)
        lists.append(folder / "stations" / f"simulated-{year}.csv")
        lists[-1].write(_station_list(loops, city)[working].to_csv(sep=";", index=False).encode())
    session.expect(len(loops) * len(months) * 31 * SLOTS)  # a row for every quarter of an hour
    cluster.check_shared(lists, "the folder")
    shared = tasks.put(city)
    refs = [
        tasks.submit(write_month, shared, month, archive)
        for month, archive in zip(months, archives, strict=True)
    ]
    rows = sum(tasks.gather(refs, "Simulating"))
    line = (
        f"Wrote {rows:,} simulated rows for {len(loops):,} loops to {len(archives)} monthly "
        f"archives in {folder}."
    )
    data = {
        "rows": rows,
        "sensors": len(loops),
        "files": [file.uri for file in archives],
        "stations": [file.uri for file in lists],
    }
    receipt.write(json.dumps(data).encode())
    return Outcome([line, f"Their station lists are in {folder / 'stations'}."], data)


def _loops(spec: Simulate) -> pd.DataFrame:
    """Return a position for each loop: a sample of those listed, or all and more nearby."""
    with TemporaryDirectory() as scratch:
        listed, _ = read_stations(files.expand(spec.stations, Location(scratch)), ReadOptions())
    placed = typed(listed.set_index("station")).dropna(subset=POSITION)
    if len(placed) < 2:
        raise UserError("--stations must give at least two positions, as latitude and longitude.")
    random = np.random.default_rng(spec.seed)
    count = spec.sensors or len(placed)
    loops = placed.iloc[np.resize(random.permutation(len(placed)), count)].reset_index(drop=True)
    loops.loc[len(placed) :, POSITION] += random.normal(0, 0.002, (max(count - len(placed), 0), 2))
    return loops


def _station_list(loops: pd.DataFrame, city: City) -> pd.DataFrame:
    ids = np.arange(1, len(loops) + 1)
    columns = {
        "tipo_elem": np.where(city.motorway, "M30", "URB"),
        "distrito": loops.get("district"),
        "id": ids,
        "nombre": [f"Simulated loop {n}" for n in ids],
        "longitud": loops["longitude"],
        "latitud": loops["latitude"],
    }
    return pd.DataFrame(columns)


def write_month(city: City, month: np.datetime64, archive: Location) -> int:
    """Write a month like the real ones: sorted by loop, and with 24 hours in every day."""
    readings = city.month(month)
    wall = month.astype("datetime64[s]") + np.arange(len(readings.flow)) * (86_400 // SLOTS)
    stamps = [str(stamp).replace("T", " ") for stamp in wall]
    with (
        archive.writer() as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
        packed.open(f"simulated-{month}.csv", "w", force_zip64=True) as member,
    ):
        for first in range(0, len(city.scale), _LOOPS_AT_ONCE):
            text = pa.BufferOutputStream()
            options = pa.csv.WriteOptions(include_header=not first, delimiter=";")
            pa.csv.write_csv(_rows(city, readings, first, stamps), text, options)
            member.write(text.getvalue())
    return int(readings.reports.sum())


def _rows(city: City, readings: Month, first: int, stamps: list[str]) -> pa.Table:
    loop, step = np.nonzero(readings.reports[:, first : first + _LOOPS_AT_ONCE].T)
    loop += first
    return pa.table(
        {
            "id": loop + 1,
            "fecha": labels(step, stamps),
            "tipo_elem": labels(city.motorway[loop], ["URB", "M30"]),
            "intensidad": readings.flow[step, loop],
            "ocupacion": readings.occupancy[step, loop],
            "carga": readings.load[step, loop],
            "vmed": readings.speed[step, loop],
            "error": labels(readings.doubtful[step, loop], ["N", "E"]),
            "periodo_integracion": np.full(len(loop), 15, np.int8),
        }
    )
