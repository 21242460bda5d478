"""Virtual sensors on real weather networks.

python benchmarks/estimation.py DATA [sites] [backups] [wind] [gp]

DATA has Madrid's weather files, and Météo-France's Molene files under `molene`.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor
from threadpoolctl import threadpool_limits

import vsray
from vsray.methods.estimators.sparse_gp import SparseGP

import madrid

data = Path(sys.argv[1])
WEATHER, STATIONS = (
    sorted(data.glob("madrid/weather/*19.csv")),
    data / "madrid/weather-stations.xls",
)


def sites(store: str) -> None:
    """Blind: each quarter of the stations that report most of the year is hidden in turn."""
    heat = madrid.network(WEATHER, 83).where(lambda values: (values > -15) & (values < 46))
    heat = heat.loc[:, heat.notna().mean() > 0.8]
    listed = pd.read_excel(STATIONS, engine="calamine", dtype={"CÓDIGO_CORTO": str})
    tables = []
    for split in range(4):
        truth = heat.iloc[:, split::4]
        known = heat.drop(columns=truth.columns)
        hidden = listed[listed["CÓDIGO_CORTO"].isin(truth.columns)]
        dataset = f"known-{split}"
        vsray.ingest(dataset, known, variable="temperature", stations=STATIONS, store=store)
        for model in ("network-median", "idw", "kriging", "auto"):
            options = {"variable": "temperature", "sites": hidden, "model": model}
            run = vsray.estimate(dataset, store=store, **options)
            scores = at_hidden_stations(vsray.predict(run, dataset=dataset), truth)
            tables.append(scores.assign(model=model, split=split, expected=run.mae))
    table = pd.concat(tables)
    print(table.pivot_table("mae", "model", "split", margins=True).round(2))
    summary = {"expected": "mean", "inside": ["mean", "min"]}
    print(table.groupby("model").agg(summary).round(2))


def at_hidden_stations(rows: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(time=rows["time"].dt.tz_localize(None))
    value, lower, upper = (
        rows.pivot(index="time", columns="station", values=name).reindex_like(truth)
        for name in ("value", "lower", "upper")
    )
    inside = ((lower <= truth) & (truth <= upper)).sum() / truth.count()
    return pd.DataFrame({"mae": (value - truth).abs().mean(), "inside": inside})


def backups(store: str) -> None:
    vsray.ingest("weather", WEATHER, stations=STATIONS, store=store)
    began = time.perf_counter()
    run = vsray.estimate("weather", station="all", store=store)
    print(f"{run.backups} backups in {time.perf_counter() - began:.0f} s")
    print(pd.DataFrame(run.variables).round(3).to_string())
    methods = run.table("methods")
    for measure in ("mae", "kl"):
        print(methods.pivot_table(measure, "method", "variable", sort=False).round(3).to_string())
    print(
        methods.query("variable == 'temperature'")
        .groupby("method")[["ks", "histogram_correlation"]]
        .mean()
        .round(3)
    )


def wind(store: str) -> None:
    options = {"variable": "wind_direction", "store": store}
    vsray.ingest(
        "molene",
        data / "molene/RADOMEH.tar.gz",
        stations=data / "molene/weather_stations.csv",
        **options,
    )
    print(vsray.estimate("molene", grid="10km", **options))
    print(vsray.estimate("molene", station="all", **options))


def gp(store: str) -> None:
    """On simulated rows, on one core, beside an exact process with a fixed kernel."""
    random = np.random.default_rng(0)
    SparseGP().fit(random.normal(size=(200, 20)), random.normal(size=(200, 1)), 0)  # loads torch
    for rows in (2_000, 8_000, 32_000, 128_000, 512_000):
        features, seconds = random.normal(size=(rows, 20)), []
        fits = [
            lambda x: SparseGP().fit(x, np.sin(x[:, :1]), 0),
            lambda x: GaussianProcessRegressor(alpha=0.1, optimizer=None).fit(x, np.sin(x[:, 0])),
        ]
        for fit in fits[: 2 if rows <= 8_000 else 1]:
            with threadpool_limits(1):
                began = time.perf_counter()
                fit(features)
                seconds.append(f"{time.perf_counter() - began:.2f} s")
        print(f"{rows:,} rows:", ", exact ".join(seconds))


for part in sys.argv[2:] or ("sites", "backups", "wind", "gp"):
    with TemporaryDirectory() as folder:
        {"sites": sites, "backups": backups, "wind": wind, "gp": gp}[part](folder)
