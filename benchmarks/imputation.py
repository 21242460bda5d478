"""Filling gaps, beside scikit-learn's imputers and PyPOTS' SAITS in the same run.

python benchmarks/imputation.py DATA [aqi] [madrid]

No method sees the readings that it is scored on. SAITS takes about ten minutes on two cores.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

import madrid
from measure import vsray

WINDOW = 36  # hours, as in the published comparisons

data = Path(sys.argv[1])


def ours(gappy: pd.DataFrame, hidden: pd.DataFrame, variable: str, *options: str) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        gappy.rename_axis("time").to_csv(folder / "gappy.csv")
        vsray("ingest", "net", folder / "gappy.csv", "--variable", variable, store=folder / "store")
        run = vsray(
            "impute", "net", "--variable", variable, "-o", folder / "out.parquet", *options,
            store=folder / "store",
        )  # fmt: skip
        rows = pd.read_parquet(folder / "out.parquet")
    rows["time"] = rows["time"].dt.tz_localize(None)
    value, lower, upper = (
        rows.pivot(index="time", columns="station", values=column).reindex_like(hidden)
        for column in ("value", "lower", "upper")
    )
    inside = ((lower <= hidden) & (hidden <= upper)).sum().sum() / hidden.count().sum()
    print(
        f"  vsray {' '.join(options)}: {mae(value, hidden):.3f} in {run}; {inside:.0%} inside; it "
        f"expected {run.result['mae']:.3f} and chose {run.result['chosen']}",
        flush=True,
    )


def mae(estimate: pd.DataFrame | np.ndarray, hidden: pd.DataFrame) -> float:
    return float(np.nanmean(np.abs(np.asarray(estimate) - hidden.to_numpy())))


def saits(gappy: pd.DataFrame) -> np.ndarray:
    """With the sizes of its paper's small model, on overlapping windows."""
    import torch
    from pypots.imputation import SAITS

    torch.manual_seed(0)
    scaled = ((gappy - gappy.mean()) / gappy.std()).to_numpy(np.float32)
    starts = np.unique([*range(0, len(scaled) - WINDOW, 6), len(scaled) - WINDOW])
    rows = starts[:, None] + np.arange(WINDOW)
    sizes = {"n_layers": 2, "d_model": 256, "n_heads": 4, "d_k": 64, "d_v": 64, "d_ffn": 128}
    model = SAITS(WINDOW, gappy.shape[1], **sizes, dropout=0.1, epochs=60, verbose=False)
    model.fit({"X": scaled[rows]})
    total = np.zeros_like(scaled)
    np.add.at(total, rows, model.impute({"X": scaled[rows]}))
    return total / np.bincount(rows.ravel())[:, None] * gappy.std().values + gappy.mean().values


PEERS: dict[str, Callable[[pd.DataFrame], pd.DataFrame | np.ndarray]] = {
    "pandas, linear": lambda gappy: gappy.interpolate(limit_direction="both"),
    "IterativeImputer": IterativeImputer().fit_transform,
    "KNNImputer": KNNImputer(weights="distance").fit_transform,
    "SAITS": saits,
}


def peers(gappy: pd.DataFrame, hidden: pd.DataFrame, names: list[str]) -> None:
    for name in names:
        began = time.perf_counter()
        error = mae(PEERS[name](gappy), hidden)
        print(f"  {name}: {error:.3f} in {time.perf_counter() - began:.1f} s", flush=True)


def aqi() -> None:
    gappy, full = (
        pd.read_csv(data / f"aqi36/pm25_{name}.txt", index_col=0, parse_dates=True)
        for name in ("missing", "ground")
    )
    hidden = full.where(gappy.isna()).where(
        pd.Series(full.index.month % 3 == 0, full.index), axis=0
    )
    print(f"AQI-36, {hidden.count().sum():,} test readings")
    for method in ("auto", "smoother-mlp", "knn-pca"):
        ours(gappy, hidden, "pm25", "--method", method)
    ours(gappy, hidden, "pm25", "--causal")
    peers(gappy, hidden, list(PEERS))


def other_networks() -> None:
    """Outages of 1 to 48 steps at single stations take about a tenth of the readings."""
    networks = {
        "no2": madrid.network(sorted(data.glob("madrid/air/*19.csv")), 8),
        "traffic_flow": madrid.traffic(data)["2019-04":"2019-05"],
    }
    for variable, full in networks.items():
        random, gaps = np.random.default_rng(0), np.zeros(full.shape, bool)
        while gaps.mean() < 0.1:
            row, column = random.integers(full.shape)
            gaps[row : row + int(48 ** random.random()), column] = True
        print(f"Madrid's {variable}")
        ours(full.mask(gaps), full.where(gaps), variable)
        peers(full.mask(gaps), full.where(gaps), list(PEERS)[:3])


for part in sys.argv[2:] or ("aqi", "madrid"):
    {"aqi": aqi, "madrid": other_networks}[part]()
