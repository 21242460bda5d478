"""The everyday commands, from the command line and from Python, on a small and a large network.

python benchmarks/commands.py DATA [beijing] [seoul]

DATA/networks has hourly tables with a column for each station: beijing-pm25.parquet and
seoul-traffic.parquet. Each command gets four fifths of the record, or the rest as new readings.
From Python, the imports are done and a Ray that was started stays.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import vsray

import measure

NETWORKS = {"beijing": ("beijing-pm25", "pm25", 3), "seoul": ("seoul-traffic", "traffic_flow", 25)}
data = Path(sys.argv[1])


def requests(folder: Path, variable: str, keep: int) -> dict[str, tuple[list, dict]]:
    """Return by label each command's positional arguments and its options, in a working order."""
    past = folder / "past.csv"
    later = folder / "later.csv"
    output = {"output": folder / "output.parquet"}
    studied = {"variable": variable}
    return {
        "ingest": (["net", past], studied),
        "info": (["net"], {}),
        "export": (["net"], studied | output),
        "sql": (["SELECT station, avg(value) FROM readings GROUP BY station"], {}),
        "density": (["net"], studied),
        "select": (["net"], studied | {"keep": keep, "name": "plan"}),
        "predict": (["plan", later], output),
        "predict --average": (["plan", later], output | {"average": "1mo"}),
        "monitor": (["plan", later], {}),
        "refit": (["plan", later], {}),
        "impute": (["net"], studied | output),
    }


def from_shell(command: str, arguments: list, options: dict, store: Path) -> float:
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    return measure.vsray(command, *arguments, *flags, store=store).seconds


def from_python(command: str, arguments: list, options: dict, store: Path) -> float:
    began = time.perf_counter()
    getattr(vsray, command)(*arguments, **options, store=store)
    return time.perf_counter() - began


seconds = {}
for call in (from_shell, from_python):
    for name in sys.argv[2:] or NETWORKS:
        file, variable, keep = NETWORKS[name]
        readings = pd.read_parquet(data / f"networks/{file}.parquet").rename_axis("time")
        cut = int(0.8 * len(readings))
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            readings[:cut].to_csv(folder / "past.csv")
            readings[cut:].to_csv(folder / "later.csv")
            seconds[name, call.__name__] = {
                label: call(label.split()[0], *request, folder / "store")
                for label, request in requests(folder, variable, keep).items()
            }
print(pd.DataFrame(seconds).sort_index(axis=1).round(1).to_string())
