"""Small simulated networks, and shortcuts from pandas to vsray's own types."""

import numpy as np
import pandas as pd
from scipy import signal

from vsray.network.clock import Grid
from vsray.network.panel import Channel, Panel
from vsray.network.readings import Readings


def streets(stations=9, days=28, step="h", seed=0, start="2023-01-02", groups=3):
    """Traffic in `groups` neighbourhoods. Station `s03` is in neighbourhood `3 % groups`."""
    random = np.random.default_rng(seed)
    time = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=step)[:-1]
    hour = np.asarray(time.hour + time.minute / 60)
    shape = (1.2 - np.cos(hour / 24 * 2 * np.pi)) * np.where(time.day_of_week > 4, 0.7, 1)
    shocks = pd.DataFrame(random.normal(size=(len(time), groups))).ewm(span=8).mean().to_numpy()
    mood = np.exp(0.6 * shocks)[:, np.arange(stations) % groups]
    flow = shape[:, None] * mood * random.uniform(200, 600, stations)
    flow *= np.exp(random.normal(0, 0.03, flow.shape))
    return pd.DataFrame(flow.round(), time.rename("time"), [f"s{n:02}" for n in range(stations)])


def places(frame, groups=3):
    number = np.arange(frame.shape[1])
    columns = {"latitude": 40.4 + number % groups / 50, "longitude": -3.7 + number / 500}
    return pd.DataFrame({"station": frame.columns, **columns, "district": number % groups})


def instants(times, zone="UTC"):
    return pd.DatetimeIndex(times, tz=zone).as_unit("us").asi8


def panel_of(frame, variable="traffic_flow"):
    time = frame.index.as_unit("us").asi8
    grid = Grid.spanning(time[0], time[-1], time[1] - time[0], "UTC")
    channels = tuple(Channel(station, variable) for station in frame)
    return Panel(grid, channels, frame.to_numpy(np.float32, copy=True))


def readings_of(series, variable="traffic_flow"):
    """One station, `a`."""
    zeros, time = np.zeros(len(series), np.int32), series.index.as_unit("us").asi8
    return Readings(variable, ("a",), zeros, time, series.to_numpy(float), zeros.astype(np.uint8))


def wide(rows, column="value"):
    """A long output table as times by stations, on the local clock."""
    time = rows["time"].dt.tz_localize(None)
    return rows.assign(time=time).pivot(index="time", columns="station", values=column)


def snapshot(folder):
    """Every path under a folder, with the content of each file."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def node(days=30, seed=0, bend=1.0):
    """A cheap ozone sensor beside its reference. With `bend`, its gain depends on the
    temperature."""
    random, time = (
        np.random.default_rng(seed),
        pd.date_range("2023-06-01", periods=24 * days, freq="h", name="time"),
    )
    weather = pd.DataFrame(random.normal(size=(len(time), 3))).ewm(span=6).mean().to_numpy() * 2.5
    day = -np.cos(np.asarray(time.hour) / 24 * 2 * np.pi)
    ozone, temperature = (
        (70 + 25 * day + 18 * weather[:, 0]).clip(1),
        22 + 5 * day + 4 * weather[:, 1],
    )
    raw = 100 + 2 * ozone * (1 + bend * (temperature - 22) / 25) + random.normal(0, 3, len(time))
    return pd.DataFrame(
        {"o3": ozone, "raw": raw, "temperature": temperature, "humidity": 55 + 10 * weather[:, 2]},
        time,
    )


def drifting(frame, spread=0.1, days=150, seed=0):
    """Each station's level wanders by about this share, and forgets where it was in these days."""
    memory = np.exp(-(frame.index[1] - frame.index[0]) / pd.Timedelta(days=days))
    steps = np.random.default_rng(seed).normal(0, spread * (1 - memory**2) ** 0.5, frame.shape)
    return (frame * np.exp(signal.lfilter([1], [1, -memory], steps, axis=0))).round()
