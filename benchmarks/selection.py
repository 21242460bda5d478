"""The default against the information-density paper's method and PySensors, blind.

python benchmarks/selection.py DATA

Each method sees the first 80% of 2019. It then gets the kept sensors' later readings, and is scored
on the retired ones'. DATA/madrid holds the city's `traffic` and `air` files.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from peers import pysensors

import vsray

import madrid

PAPER = {"model": "paper-mlp"}
METHODS = {
    "Default": {},
    "Paper: mutual information": PAPER | {"selector": "mutual-information"},
    "Paper: least mutual information": PAPER | {"selector": "low-mutual-information"},
}


def blind(
    past: pd.DataFrame, future: pd.DataFrame, **options: object
) -> tuple[pd.DataFrame, pd.Series]:
    """The estimates, and which readings lay inside their intervals."""
    with TemporaryDirectory() as store:
        plan = vsray.select(past, store=store, **options)
        rows = vsray.predict(plan, future[plan.kept])
    rows = rows.assign(time=rows["time"].dt.tz_localize(None)).set_index(["time", "station"])
    truth = future.stack().reindex(rows.index).dropna()
    return rows["value"].unstack(), truth.between(
        rows["lower"][truth.index], rows["upper"][truth.index]
    )


def compare(readings: pd.DataFrame, variable: str, keep: int) -> dict[str, float]:
    cut = int(0.8 * len(readings))
    past, future = readings[:cut], readings[cut:]
    estimates, options = {}, {"variable": variable, "keep": keep}
    for name, method in METHODS.items():
        estimates[name], inside = blind(past, future, **options, **method)
        if not method:
            coverage = inside.mean()
    estimates["PySensors"], kept = pysensors(past, future, keep)
    estimates["Its sensors, default model"] = blind(past, future, **options, must_keep=kept)[0]
    errors = {name: (values - future).abs().stack().mean() for name, values in estimates.items()}
    return errors | {"Default's coverage": coverage}


data = Path(sys.argv[1])
flow, no2 = madrid.traffic(data), madrid.network(list(data.glob("madrid/air/*19.csv")), 8)
results = {f"traffic {keep}": compare(flow, "traffic_flow", keep) for keep in (1, 3, 5, 8, 10)}
print(pd.DataFrame(results | {"no2 5": compare(no2, "no2", 5)}).round(3).to_string())
