"""Real files as vsray reads them, against pandas alone; and what the checks do to real readings.

python benchmarks/readers.py DATA

DATA has the folders `madrid`, `noaa-lcd` and `exports` with the files that are named below.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import vsray

import madrid

data, HOUR = Path(sys.argv[1]), pd.Timedelta(hours=1)
AIR, WEATHER = (sorted(data.glob(f"madrid/{kind}/*.csv")) for kind in ("air", "weather"))
NO2_PER_PPB = 46.0055 / (8.314462 * 293.15 / 101.325)
Case = tuple[list[Path], dict[str, object], str, pd.DataFrame]


def rows(time: pd.Series, value: pd.Series, zone: str = "UTC") -> pd.DataFrame:
    clock = pd.DatetimeIndex(pd.to_datetime(time))
    if clock.tz is None:
        clock = clock.tz_localize(zone, ambiguous=np.ones(len(clock), bool), nonexistent="NaT")
    return pd.DataFrame(
        {"time": clock.tz_convert("UTC"), "value": np.asarray(value, float)}
    ).dropna()


def madrids() -> Iterator[Case]:
    zone, flow = "Europe/Madrid", madrid.traffic(data).stack().reset_index(name="value")
    yield (
        sorted(data.glob("madrid/traffic/*.zip")),
        {},
        "traffic_flow",
        rows(flow["time"], flow["value"], zone),
    )
    for files, name, code in ((AIR, "no2", 8), (WEATHER, "temperature", 83)):
        hours = madrid.hourly(files).query(f"magnitude == {code}")
        yield files, {}, name, rows(hours["time"], hours["value"], zone)
    for file in data.glob("madrid/air-fixed-width/*"):
        days = [line for line in file.read_text().split() if line[8:10] == "08"]
        time = [
            pd.Timestamp(f"20{line[14:20]}") + hour * HOUR for line in days for hour in range(24)
        ]
        values = [line[20 + 6 * hour : 25 + 6 * hour] for line in days for hour in range(24)]
        yield [file], {}, "no2", rows(pd.Series(time), pd.Series(values), zone)
    for file in data.glob("madrid/noise/*"):
        night = pd.read_csv(
            file, sep=";", names=["station", "year", "month", "day", "period", "level", *"abcde"]
        )
        night = night.query("period == 'N'").drop_duplicates(
            ["station", "year", "month", "day"], keep="last"
        )
        yield (
            [file],
            {},
            "noise_night",
            rows(pd.to_datetime(night[["year", "month", "day"]]), night["level"], zone),
        )
    for file in data.glob("madrid/traffic-layouts/*"):
        old = pd.read_csv(file, sep=";")
        yield [file], {}, "traffic_speed", rows(old["fecha"], old["vmed"], zone)


def others() -> Iterator[Case]:
    for file in sorted(data.glob("noaa-lcd/v*.csv")):
        table = pd.read_csv(file, dtype=str).dropna(subset="HourlyDryBulbTemperature")
        table = table.drop_duplicates("DATE", keep="last")
        degrees = table["HourlyDryBulbTemperature"].astype(float)
        yield (
            [file],
            {},
            "temperature",
            rows(table["DATE"], (degrees - 32) / 1.8 if "v1" in file.name else degrees),
        )
    exports = data / "exports"
    for file in sorted(exports.glob("openaq*")):
        table = pd.read_csv(file).query("parameter == 'no2'")
        yield (
            [file],
            {},
            "no2",
            rows(pd.to_datetime(table["datetimeUtc"]) - HOUR, table["value"] * 1000 * NO2_PER_PPB),
        )
    table = pd.read_csv(
        file := exports / "test_raw_SlimTableMem1.txt", skiprows=[0, 2, 3], na_values="NAN"
    )
    yield (
        [file],
        {},
        "pressure",
        rows(pd.to_datetime(table["TIMESTAMP"]) - HOUR, table["AirPressure_Avg"]),
    )
    table = pd.read_csv(
        file := exports / "AirQualityUCI.csv", sep=";", decimal=",", na_values=[-200]
    ).dropna(subset="Date")
    time = pd.to_datetime(table["Date"] + table["Time"], format="%d/%m/%Y%H.%M.%S")
    yield [file], {"missing": "-200"}, "temperature", rows(time, table["T"])
    table = pd.read_excel(
        file := exports / "AirQualityUCI.xlsx", engine="calamine", na_values=[-200]
    )
    yield [file], {"missing": "-200"}, "temperature", rows(time, table["T"])
    table = pd.read_csv(file := next(exports.glob("OBS_ASOS*")), encoding="cp949")
    options = {
        "encoding": "cp949",
        "station_column": "지점",
        "timezone": "Asia/Seoul",
        "columns": "기온=temperature",
    }
    yield [file], options, "temperature", rows(table["일시"], table["기온(°C)"], "Asia/Seoul")
    table = pd.read_csv(file := next(exports.glob("airnowtech*"))).query("Param == 'NO2'")
    yield (
        [file],
        {},
        "no2",
        rows(table["Date (UTC)"] + " " + table["Time (UTC)"], table["Value"] * NO2_PER_PPB),
    )
    table = pd.read_csv(file := next(exports.glob("toco*")), skiprows=6)
    yield (
        [file],
        {"timezone": "UTC-05:00"},
        "pm25",
        rows(table["Time"], table["PM2.5 (µg/m³)"], "Etc/GMT+5"),
    )
    table = pd.read_csv(file := next(exports.glob("159965*"))).drop_duplicates()
    yield (
        [file],
        {"unit": "temperature=F"},
        "temperature",
        rows(table["time_stamp"], (table["temperature"] - 32) / 1.8),
    )
    table = pd.read_csv(file := next(exports.glob("*dht22*")), sep=";")
    yield [file], {}, "humidity", rows(table["timestamp"], table["humidity"])


def agree(ours: pd.DataFrame, theirs: pd.DataFrame) -> bool:
    ours, theirs = (
        table.sort_values(["time", "value"], ignore_index=True) for table in (ours, theirs)
    )
    same_times = len(ours) == len(theirs) and (ours["time"] == theirs["time"]).all()
    return bool(same_times and np.allclose(ours["value"], theirs["value"], rtol=1e-5))


with TemporaryDirectory() as store:
    for number, (files, options, variable, expected) in enumerate([*madrids(), *others()]):
        vsray.ingest(f"d{number}", files, store=store, **options)
        exported = vsray.export(f"d{number}", variable=variable, store=store)
        print(
            f"{files[0].name}: {len(exported):,} of {variable}, "
            f"{'agree' if agree(exported, expected) else 'DIFFER'}"
        )

    vsray.ingest("madrid", [*AIR, *WEATHER], store=store)
    for quality in ("default", "vsg-sgl"):
        heat, no2 = (
            vsray.export("madrid", variable=name, quality=quality, store=store).query(
                "reason != 'publisher'"
            )
            for name in ("temperature", "no2")
        )
        sets = {
            "at -55 °C": heat.query("value == -55"),
            "from -15 to 46 °C": heat.query("-15 < value < 46"),
        }
        for label, own in (sets | {"NO2": no2, "NO2 over 150": no2.query("value > 150")}).items():
            print(
                f"{quality}, {label}: {(own['flag'] != 'invalid').mean():.2%} of {len(own):,} "
                "validated readings usable"
            )
