"""What plans promised, beside what came of them in the years after, and beside PySensors.

python benchmarks/years.py DATA [berlin] [madrid] [china]

DATA/networks has hourly tables with a column for each station, on the local clock:
berlin-traffic.parquet, madrid-no2-2021.parquet and china-no2.parquet. DATA/madrid/air has the
city's own files of 2019 and 2020.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from peers import pysensors

import vsray
from vsray.results.outcome import Outcome

import madrid

data = Path(sys.argv[1])


def table(name: str) -> pd.DataFrame:
    return pd.read_parquet(data / f"networks/{name}.parquet").astype(float).rename_axis("time")


def wide(rows: pd.DataFrame, column: str, like: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(time=rows["time"].dt.tz_localize(None))
    return rows.pivot(index="time", columns="station", values=column).reindex_like(like)


def real(readings: pd.DataFrame) -> pd.DataFrame:
    """A day of nothing but zeros is a fault, and no truth to score against."""
    return readings.mask(readings.groupby(readings.index.date).transform("max") == 0)


def outcome(plan: Outcome, later: pd.DataFrame) -> dict[str, float]:
    """Run a plan through a later period, in which it sees only its kept sensors."""
    truth = real(later.drop(columns=plan.kept)).dropna(axis=1, how="all")
    rows = vsray.predict(plan, later[plan.kept])
    errors = (wide(rows, "value", truth) - truth).abs()
    inside = (wide(rows, "lower", truth) <= truth) & (truth <= wide(rows, "upper", truth))
    inside = inside.where(truth.notna()).stack().astype(float)
    verdicts = plan.table("plan").set_index("station")["verdict"]
    replaceable = verdicts.reindex(truth.columns) == "replaceable"

    means = truth.loc[:, truth.notna().mean() > 0.9].mean()
    yearly = vsray.predict(plan, later[plan.kept], average="1y").set_index("station")
    yearly = yearly.loc[means.index]
    return {
        "real": errors.mean().mean(),
        "coverage": inside.mean(),
        "worst quarter": inside.groupby(inside.index.get_level_values(0).quarter).mean().min(),
        "replaceable": replaceable.sum(),
        "stayed": (replaceable & (errors.mean() <= 0.15 * truth.mean())).sum(),
        "error of the mean": ((yearly["value"] - means).abs() / means).median(),
        "means in interval": means.between(yearly["lower"], yearly["upper"]).mean(),
    }


def trial(
    readings: pd.DataFrame, past: slice, later: list[slice], **options: object
) -> Iterator[dict]:
    """Plan on the stations that worked for most of the `past`, and score each `later` period."""
    record = readings.loc[past]
    readings = readings.loc[:, (record.notna().mean() > 0.5) & (record.std() > 0)]
    with TemporaryDirectory() as store:
        plan = vsray.select(readings.loc[past], store=store, resamples=0, **options)
        # The same retired stations by their weekly profiles alone.
        listed = options | {"must_keep": plan.kept, "model": "profile"}
        profiles = vsray.select(readings.loc[past], store=store, resamples=0, **listed)
        for promise, period in zip(plan.years, later, strict=False):
            future = readings.loc[period]
            peer, _ = pysensors(real(readings.loc[past]), future, len(plan.kept))
            yield {
                "record": past.stop,
                "scored": period.stop,
                "stations": readings.shape[1],
                "test": plan.mae,
                **{key: promise[key] for key in ("expected_mae", "lower", "upper")},
                **outcome(plan, future),
                "PySensors": (peer - real(future)).abs().mean().mean(),
                "no sensors": outcome(profiles, future)["real"],
            }


def years(*numbers: int) -> list[slice]:
    return [slice(str(year), str(year)) for year in numbers]


def berlin() -> Iterator[dict]:
    options = {"variable": "traffic_flow", "keep": 25, "holidays": "DE-BE"}
    for first, *rest in (years(2017, 2018, 2019), years(2018, 2019)):
        yield from trial(table("berlin-traffic"), first, rest, **options)


def madrids() -> Iterator[dict]:
    own = madrid.network([*data.glob("madrid/air/*19.csv"), *data.glob("madrid/air/*20.csv")], 8)
    readings = pd.concat([own, table("madrid-no2-2021")])
    for first, *rest in (years(2019, 2020, 2021), years(2020, 2021)):
        yield from trial(readings, first, rest, variable="no2", keep=12, holidays="ES-MD")


def china() -> Iterator[dict]:
    """There is only 2019, so half a year promises for the other half."""
    halves = slice("2019-01", "2019-06"), [slice("2019-07", "2019-12")]
    yield from trial(table("china-no2"), *halves, variable="no2", keep=300, holidays="CN")


NETWORKS = {"berlin": berlin, "madrid": madrids, "china": china}
for name in sys.argv[2:] or NETWORKS:
    print(
        name, pd.DataFrame(NETWORKS[name]()).round(3).to_string(index=False), sep="\n", flush=True
    )
