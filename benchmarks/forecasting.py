"""The next 24 hours at all of Berlin's traffic stations.

python benchmarks/forecasting.py DATA [peers] [years] [pools] [workers] [command]

DATA/networks/berlin-traffic.parquet is an hourly table with a column for each station. Every model
learns from readings before the last fifth of 2019, and is scored on the same forecasts in that
fifth. Each runs on one thread. `peers` needs the extras `benchmarks` and `chronos`.
"""

import logging
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

from vsray.engine import parallel, tasks, worker
from vsray.locations import Location
from vsray.methods.profile import week_slots
from vsray.modelling.forecasts import streaming
from vsray.modelling.forecasts.framing import Series
from vsray.modelling.forecasts.layout import Context
from vsray.modelling.forecasts.windows import PoolTable
from vsray.modelling.models import forecaster
from vsray.modelling.problem import Problem
from vsray.network.clock import HOUR, Grid
from vsray.network.panel import Channel, Panel

import measure

LEADS = np.arange(1, 25)
YEAR = 8760
SAMPLED = 1000  # forecasts for `peers`, since Chronos-2 takes a fifth of a second for each
TFT = {"hidden": 32, "rate": 5e-3, "batch": 64, "epochs": 9, "epoch_rows": 6400}
UNTIL_SETTLED = {"patience": 2, "epochs": 100}

table = pd.read_parquet(Path(sys.argv[1]) / "networks/berlin-traffic.parquet").loc[:"2019"]
table = table.mask(table.groupby(table.index.date).transform("max") == 0)  # dead for a day
cut = len(table) - YEAR // 5
table = table.loc[:, table[cut - YEAR : cut].notna().any() & table[cut:].notna().any()]
instants = table.index.as_unit("us").asi8
grid = Grid.spanning(instants[0], instants[-1], HOUR, "UTC", "DE-BE")
channels = tuple(Channel(name, "traffic_flow") for name in table)
readings = Panel(grid, channels, table.to_numpy(np.float32))
issues = np.arange(cut, len(grid) - LEADS[-1], 23)
truth = readings.values[issues[:, None] + LEADS].transpose(0, 2, 1)


def problem(years: int = 1, stations: slice = slice(None)) -> Problem:
    past = readings[cut - years * YEAR : cut].take(channels[stations])
    return Problem(past, past, tuple(LEADS.tolist()))


def model(name: str, settings: dict) -> object:
    return replace(forecaster(name, Context(24)), settings=settings)


def forecasts(name: str, settings: dict, given: Problem) -> tuple[np.ndarray, float, float]:
    """Return them with the shape of `truth`, and the seconds of training and of each forecast."""
    began = time.perf_counter()
    fitted = model(name, settings).fit(given, 0)
    trained = time.perf_counter()
    values, _ = fitted.issued_at(readings, issues)
    return values, trained - began, (time.perf_counter() - trained) / values[..., 0].size


def mae(values: np.ndarray, real: np.ndarray = truth) -> float:
    return float(np.nanmean(np.abs(values - real)))


def neuralforecasts(cells: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, float, float]:
    """Its TFT on the series that vsray's reads, with the same sizes and as many steps."""
    from neuralforecast import NeuralForecast, models

    logging.disable(logging.WARNING)
    pool, examples = model("tft", TFT).examples(problem())
    layout = examples.table.layout
    whole = PoolTable.of(layout, pool, readings[cut - YEAR :])

    def frames(stations: np.ndarray, rows: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return some stations' rows (series, steps) as a long table, and their traits."""
        series = Series.of(layout, whole.rows[torch.tensor(whole.issues(stations[:, None], rows))])
        weekday, share, holiday = series.clock.unbind(2)
        columns = {
            "y": series.own[..., 0],
            "available_mask": ~series.own[..., 0].isnan(),
            "related": series.observed[..., 0],
            "network": series.observed[..., 1],
            "level": series.level[..., 0],
            "profile": (series.usual * series.traits[..., :1])[..., 0],
            "yesterday": series.earlier[..., 0],
            "last_week": series.earlier[..., 1],
            "sine": (2 * np.pi * share).sin(),
            "cosine": (2 * np.pi * share).cos(),
            "weekend": (weekday - 4).relu() / 2,
            "holiday": holiday,
        }
        long = pd.DataFrame({k: v.float().nan_to_num().flatten() for k, v in columns.items()})
        number, step = np.indices(rows.shape).reshape(2, -1)
        traits = pd.DataFrame(pool.static[stations]).add_prefix("trait")
        return long.assign(unique_id=number, ds=step), traits.reset_index(names="unique_id")

    every = np.arange(len(channels))
    long, traits = frames(every, np.tile(np.arange(YEAR), (len(every), 1)))
    network = models.TFT(
        h=len(LEADS),
        input_size=layout.window,
        hist_exog_list=["related", "network", "level"],
        futr_exog_list=[
            "profile",
            "yesterday",
            "last_week",
            "sine",
            "cosine",
            "weekend",
            "holiday",
        ],
        stat_exog_list=list(traits.columns[1:]),
        hidden_size=TFT["hidden"],
        dropout=0.05,
        learning_rate=TFT["rate"],
        num_lr_decays=3,
        max_steps=TFT["epochs"] * TFT["epoch_rows"] // TFT["batch"],
        batch_size=8,
        windows_batch_size=TFT["batch"],
        scaler_type="identity",
        enable_progress_bar=False,
        enable_model_summary=False,
        logger=False,
        enable_checkpointing=False,
    )
    peer = NeuralForecast([network], 1)
    began = time.perf_counter()
    peer.fit(long, traits)
    trained = time.perf_counter()

    issue, station = cells
    rows = (issues[issue] - cut + YEAR)[:, None] + np.arange(1 - layout.window, len(LEADS) + 1)
    long, traits = frames(station, rows)
    is_past = long["ds"] < layout.window
    found = peer.predict(long[is_past], traits, long[~is_past].drop(columns="y"))
    seconds = (time.perf_counter() - trained) / len(station)
    own = pool.own
    usual = own.usual[week_slots(whole.grid)[rows[:, layout.window :]], station[:, None]]
    roots = found["TFT"].to_numpy().reshape(usual.shape) * own.anomaly_scale[station, None] + usual
    return np.maximum(roots, 0) ** 2, trained - began, seconds


def chronos_2(cells: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, float, float]:
    """Zero-shot, on four weeks of each station's readings."""
    from chronos import BaseChronosPipeline

    pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-2")
    issue, station = cells
    history = readings.values[issues[issue, None] + np.arange(-671, 1), station[:, None]]
    began = time.perf_counter()
    quantiles, _ = pipeline.predict_quantiles(list(torch.tensor(history)), len(LEADS), [0.5])
    seconds = (time.perf_counter() - began) / len(station)
    return torch.cat(quantiles)[..., 0].numpy(), 0, seconds


def peers() -> None:
    scored = np.nonzero(~np.isnan(truth).all(axis=2) & readings.mask[issues])
    drawn = np.random.default_rng(0).choice(len(scored[0]), SAMPLED, replace=False)
    cells = (scored[0][drawn], scored[1][drawn])

    def show(name: str, values: np.ndarray, training: float, each: float) -> np.ndarray:
        error = mae(values, truth[cells])
        print(f"{name}: {error:.1f}, {training:.0f} s, {1e3 * each:.2f} ms a forecast", flush=True)
        return values

    found = {}
    for name, settings in {"ridge": {}, "mlp": {}, "tft": TFT}.items():
        values, *seconds = forecasts(name, settings, problem())
        found[name] = show(f"vsray's {name}", values[cells], *seconds)
    pretrained = show("Chronos-2", *chronos_2(cells))
    show("The mean of mlp and Chronos-2", (found["mlp"] + pretrained) / 2, 0, 0)
    show("neuralforecast's TFT", *neuralforecasts(cells))


def years() -> None:
    for count in (1, 2):
        values, seconds, _ = forecasts("mlp", UNTIL_SETTLED, problem(count))
        print(f"{count} years at {len(channels)} stations: {mae(values):.2f}, {seconds:.0f} s")


def pools() -> None:
    """What the limits cost: a model for every fifth station, and an estimator's sample."""
    from vsray.modelling.forecasts import forecaster as module

    values = np.empty_like(truth)
    for first in range(5):
        some = slice(first, None, 5)
        values[:, some] = forecasts("mlp", UNTIL_SETTLED, problem(1, some))[0]
    print(f"Five pools, a year: {mae(values):.2f}")
    some = slice(None, None, 5)
    for numbers in (module.MOST_NUMBERS, 4 * module.MOST_NUMBERS):
        module.MOST_NUMBERS = numbers
        error = mae(forecasts("ridge", {}, problem(1, some))[0], truth[:, some])
        print(f"Ridge on {numbers:,} numbers: {error:.2f}")


def workers() -> None:
    tft = model("tft", TFT | {"epochs": 4, "epoch_rows": 3200})
    _, examples = tft.examples(problem())
    layout = examples.table.layout
    pieces = streaming.pieces_of(examples)
    feed = streaming.Feed(layout, tft.framing, len(examples.issues) / len(pieces))
    job = parallel.Job(tft.load(layout), feed, [], 0)
    blocks = [tasks.put(parallel.block(part)) for part in np.array_split(pieces, 5)]
    for count in (1, 2):
        with TemporaryDirectory() as folder:
            trained = parallel.train(job, blocks, count, Location(folder) / "checkpoints")
        print(f"{count} workers: {trained.windows / trained.seconds:,.0f} windows a second")


def command() -> None:
    """The whole command on three years, of which it trains on two before the test."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        table.rename_axis("time").to_parquet(folder / "net.parquet")
        net = ("net", "--variable", "traffic_flow", "--holidays", "DE-BE")
        measure.vsray("ingest", net[0], folder / "net.parquet", *net[1:], store=folder / "store")
        options = ("--horizon", "1h..24h", "--models", "mlp", "--trials", 1, "--workers", 2)
        run = measure.vsray("sweep", *net, *options, store=folder / "store")
        print(run, run.result["seconds"], run.result["methods"], run.result["coverage"])


PARTS = {each.__name__: each for each in (peers, years, pools, workers, command)}
with worker.working(b"", gpu=False):
    for part in sys.argv[2:] or PARTS:
        PARTS[part]()
