"""Madrid's files read with pandas alone, so that a benchmark's truth owes nothing to vsray."""

from pathlib import Path

import pandas as pd


def traffic(data: Path) -> pd.DataFrame:
    """Flow by local time and loop."""
    months = [
        pd.read_csv(file, sep=";", dtype={"id": str}) for file in data.glob("madrid/traffic/*.zip")
    ]
    table = pd.concat(months).pivot(index="fecha", columns="id", values="intensidad")
    return table.set_axis(pd.to_datetime(table.index).rename("time")).astype(float)


def hourly(files: list[Path]) -> pd.DataFrame:
    """A row per hour: its start on the local clock, station, magnitude, value and validity."""
    days = pd.concat([pd.read_csv(file, sep=";") for file in files], ignore_index=True)
    hours = pd.wide_to_long(days.reset_index(), ["H", "V"], "index", "hour").reset_index()
    date = pd.to_datetime(hours[["ANO", "MES", "DIA"]].set_axis(["year", "month", "day"], axis=1))
    columns = {
        "time": date + pd.to_timedelta(hours["hour"] - 1, "h"),
        "station": hours["ESTACION"].astype(str),
    }
    return pd.DataFrame(
        columns | {"magnitude": hours["MAGNITUD"], "value": hours["H"], "valid": hours["V"] == "V"}
    )


def network(files: list[Path], magnitude: int) -> pd.DataFrame:
    """The valid readings of one magnitude, by local time and station."""
    rows = hourly(files).query("valid and magnitude == @magnitude")
    return rows.pivot(index="time", columns="station", values="value").asfreq("h")
