"""Calibration beside scikit-learn's regressors, and the exported TFT.

python benchmarks/calibration.py DATA [nodes] [edge]

Each fit sees the first 80% of a collocation, and is scored on the rest through `predict`.
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import vsray

data = Path(sys.argv[1])


def captor(sensor: int) -> pd.DataFrame:
    node = pd.read_csv(
        data / f"captor/captor17013-sensor{sensor}.csv", usecols=range(5), index_col=0
    ).dropna()
    node = node.set_axis(pd.to_datetime(node.index, dayfirst=True)).set_axis(
        ["reference", "raw", "temperature", "humidity"], axis=1
    )
    return node[~node.index.duplicated() & (node.index.minute % 30 == 0)].sort_index()


def collocations() -> Iterator[tuple[str, pd.DataFrame]]:
    """Each with a `reference` column, and its inputs."""
    for sensor in (1, 2):
        yield f"CAPTOR 17013, sensor {sensor}, summer", captor(sensor)["2017-06-21":"2017-08-11"]
        yield f"CAPTOR 17013, sensor {sensor}, June to October", captor(sensor)["2017-06-01":]
    node = pd.read_csv(data / "captor/R-69.csv", sep=";", index_col=0, parse_dates=True)
    for gas in ("o3", "no2"):
        yield (
            f"CAPTOR R-69, {gas}",
            node[["o3", "no2", "temp", "humidity"]].assign(reference=node[f"ref_{gas}"]),
        )
    uci = pd.read_csv(
        data / "exports/AirQualityUCI.csv", sep=";", decimal=",", na_values=[-200]
    ).dropna(subset="Date")
    uci.index = pd.to_datetime(uci["Date"] + uci["Time"], format="%d/%m/%Y%H.%M.%S")
    for gas in ("CO", "C6H6", "NOx", "NO2"):
        yield f"UCI, {gas}", uci.filter(regex="^(PT08|T$|RH)").assign(reference=uci[f"{gas}(GT)"])
    sensor = pd.read_csv(
        next(data.glob("exports/toco*")), skiprows=6, index_col=0, parse_dates=True
    ).select_dtypes("number")
    sensor = sensor.set_axis(
        ["raw_no2", "raw_o3", "raw_pm25", "temperature", "humidity", "dew_point"], axis=1
    ).resample("h")
    sensor = sensor.mean().where(sensor.count() >= 45)
    official = pd.read_csv(next(data.glob("exports/airnowtech*")))
    official.index = pd.to_datetime(official["Date (LST)"] + " " + official["Time (LST)"])
    for name, code in {"o3": 44201, "no2": 42602, "pm25": 88101}.items():
        truth = (
            official[(official["Param AQS"] == code) & (official["QC Code"] == 0)]
            .groupby(level=0)["Value"]
            .first()
        )
        yield (
            f"EPA example, {name}",
            sensor[[f"raw_{name}", "temperature", "humidity"]].assign(reference=truth),
        )


def split(node: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    node = node.dropna().rename_axis("time")
    return node[: int(0.8 * len(node))], node[int(0.8 * len(node)) :]


def rmse(estimate: np.ndarray | pd.Series, later: pd.DataFrame) -> float:
    return float(np.sqrt(((later["reference"] - estimate) ** 2).mean()))


def peers(past: pd.DataFrame, later: pd.DataFrame, inputs: list[str]) -> str:
    """Score scikit-learn's regressors on the same signals, now and over the last 12 steps."""
    signals = pd.concat([past, later])[inputs]
    lagged = pd.concat([signals.shift(lag) for lag in range(12)], axis=1).bfill().to_numpy()
    features = {"now": signals.to_numpy(), "lagged": lagged}
    regressors = {
        "linear": LinearRegression(),
        "boosted": HistGradientBoostingRegressor(random_state=0),
        "forest": ExtraTreesRegressor(random_state=0),
    }
    scores = []
    for (name, regressor), (kind, rows) in product(regressors.items(), features.items()):
        estimate = regressor.fit(rows[: len(past)], past["reference"]).predict(rows[len(past) :])
        scores.append(f"{name} {kind} {rmse(estimate, later):.3f}")
    return ", ".join(scores)


def nodes(folder: Path) -> None:
    for label, node in collocations():
        (past, later), inputs = split(node), list(node.columns.drop("reference"))
        run = vsray.calibrate(past, reference="reference", inputs=inputs, store=folder)
        rows = vsray.predict(run, later[inputs])
        rows = rows.set_axis(rows["time"].dt.tz_localize(None)).reindex(later.index)
        print(
            f"{label}: {rmse(rows['value'], later):.3f} by {next(iter(run.models))}; "
            f"{peers(past, later, inputs)}; "
            f"{later['reference'].between(rows['lower'], rows['upper']).mean():.0%} inside; "
            f"offset {run.offset_hours}",
            flush=True,
        )


def edge(folder: Path) -> None:
    from vsray.ondevice import script
    from vsray.ondevice.runner import Model

    past, later = split(captor(1)["2017-06-21":"2017-08-11"])
    run = vsray.calibrate(
        past,
        reference="reference",
        inputs="raw,temperature,humidity",
        model="tft",
        folds=2,
        store=folder,
    )
    later.to_csv(folder / "later.csv")
    for int8 in (False, True):
        made = vsray.edge(run, folder / "tft.onnx", model="tft", int8=int8)
        model = Model(
            script.settings_of(run.stored.predictor("tft"), "tft.onnx", 2017),
            (folder / "tft.onnx").read_bytes(),
        )
        times, readings = model.read(str(folder / "later.csv"))
        clock = np.array(list(map(model.clock, times)))
        values = [
            model.estimate(readings[: n + 1], clock[: n + 1])[0, 0] for n in range(len(times))
        ]
        error = rmse(pd.Series(values, pd.to_datetime(times, unit="s")), later)
        print(
            f"TFT, {'int8' if int8 else 'float'}: {made.bytes:,} bytes, {made.latency_ms:.3f} ms, "
            f"RMSE {error:.3f}"
        )


with TemporaryDirectory() as name:
    for part in sys.argv[2:] or ("nodes", "edge"):
        {"nodes": nodes, "edge": edge}[part](Path(name))
