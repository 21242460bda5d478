"""Short counts beside the usual factors, and portable units beside fixed ones.

python benchmarks/measuring.py DATA WORK [counts] [many] [rota]

DATA/networks has hourly tables with a column for each station, on the local clock. WORK is a store,
which keeps Berlin's plans between runs.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import vsray
from vsray.methods import visits
from vsray.network.clock import HOUR
from vsray.network.variables import variable

import measure

data, work = Path(sys.argv[1]), Path(sys.argv[2])
FLOW = "traffic_flow"


def year_of(name: str, year: str) -> pd.DataFrame:
    """A day of nothing but zeros is a fault, and no truth to score against."""
    table = pd.read_parquet(data / f"networks/{name}.parquet").astype(float).rename_axis("time")
    table = table.loc[year]
    return table.mask(table.groupby(table.index.date).transform("max") == 0)


def campaign(
    readings: pd.DataFrame, permanent: int, days: int, repeats: int = 1
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return some stations' records, a count of each other one from a Tuesday, and their truth."""
    random = np.random.default_rng(1)
    working = readings.loc[:, readings.notna().mean() > 0.85].sample(frac=1, axis=1, random_state=1)
    others = working.iloc[:, permanent:]
    truth = pd.concat([others.add_suffix(f"-{n}") for n in range(repeats)], axis=1)
    time = truth.index[: -24 * days]
    tuesdays = np.flatnonzero((time.day_of_week == 1) & (time.hour == 0))
    starts = random.choice(tuesdays, truth.shape[1])
    counts = {
        site: truth[site].iloc[start : start + 24 * days].dropna()
        for site, start in zip(truth, starts, strict=True)
    }
    rows = pd.concat(counts, names=["station"]).rename("value").reset_index()
    return working.iloc[:, :permanent], rows, truth


def wide(rows: pd.DataFrame, column: str, like: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(time=rows["time"].dt.tz_localize(None))
    return rows.pivot(index="time", columns="station", values=column).reindex_like(like)


def counts() -> None:
    for name, year, measured, permanent, days in (
        ("berlin-traffic", "2019", FLOW, 60, 2),
        ("seoul-traffic", "2022", FLOW, 45, 7),
        ("madrid-no2-2021", "2021", "no2", 6, 14),
        ("beijing-pm25", "2014", "pm25", 5, 14),
    ):
        network, rows, truth = campaign(year_of(name, year), permanent, days)
        unseen = truth.mask(wide(rows, "value", truth).notna())
        for model in ("auto", "factors"):
            with TemporaryDirectory() as store:
                options = {"variable": measured, "model": model, "store": store}
                run = vsray.estimate(network, counts=rows, **options)
                estimates = vsray.predict(run, network)
            value, lower, upper = (wide(estimates, c, unseen) for c in ("value", "lower", "upper"))
            scored = unseen.where(value.notna())
            errors = (value - scored) / scored.mean()
            inside = ((lower <= scored) & (scored <= upper)).sum().sum() / scored.count().sum()
            print(
                f"{name}, {run.sites} sites, {run.model}: a step {errors.abs().mean().mean():.1%} "
                f"(expected {run.error:.1%}), the mean {errors.mean().abs().mean():.1%} "
                f"(expected {run.error_of_mean:.1%}), {inside:.0%} inside",
                flush=True,
            )


def many() -> None:
    """Each of China's other stations is counted at several times, to make 5,000 sites."""
    network, rows, truth = campaign(year_of("china-no2", "2019"), 450, 14, repeats=6)
    rows = rows[rows["station"].isin(rows["station"].unique()[:5000])]
    with TemporaryDirectory() as name:
        folder = Path(name)
        rows.to_csv(folder / "counts.csv", index=False)
        vsray.ingest("net", network, variable="no2", store=folder / "store")
        study = ("estimate", "net", "--variable", "no2", "--counts", folder / "counts.csv")
        output = ("--average", "1y", "-o", folder / "means.csv")
        run = measure.vsray(*study, *output, store=folder / "store")
        means = pd.read_csv(folder / "means.csv").set_index("station")
    inside = truth.mean()[means.index].between(means["lower"], means["upper"]).mean()
    print(f"{len(means):,} sites: {run}; {inside:.0%} of the annual means inside")
    print(run.result["seconds"])


def rota() -> None:
    """25 devices in Berlin, planned on 2018. The visits correct the levels just as `refit` does."""
    later = year_of("berlin-traffic", "2019")
    record = pd.read_parquet(data / "networks/berlin-traffic.parquet").loc["2018"]
    record = record.loc[:, (record.notna().mean() > 0.5) & (record.std() > 0)]
    for fixed in (25, 20, 15):
        name = f"k{fixed}"
        if not (work / "runs" / name).exists():
            options = {"variable": FLOW, "holidays": "DE-BE", "resamples": 0}
            vsray.select(record.rename_axis("time"), keep=fixed, name=name, store=work, **options)
        plan = vsray.show(name, store=work)
        truth = later[plan.retired]
        estimate = wide(vsray.predict(plan, later[plan.kept]), "value", truth)
        line = f"{fixed} fixed: {(estimate - truth).abs().stack().mean():.2f}"
        for days in (1, 2) if fixed < 25 else ():
            run = vsray.rota(plan, units=25 - fixed, visit=f"{days}d")
            corrected = estimate.copy()
            for site, dates in run.table("rota").groupby("station")["first_day"]:
                starts = truth.index.searchsorted(pd.to_datetime(dates))
                rows = [slice(start, start + 24 * days) for start in starts]
                series = (estimate[site].to_numpy(), truth[site].to_numpy())
                corrected[site] = visits.visited(*series, rows, HOUR, variable(FLOW))
            error = (corrected - truth).abs().stack().mean()
            line += (
                f"; with visits of {days} days {error:.2f}, where the backtest gained "
                f"{run.gain:.1%} and fixed ones {run.fixed_gain:.1%}"
            )
        print(line, flush=True)


PARTS = {each.__name__: each for each in (counts, many, rota)}
for part in sys.argv[3:] or PARTS:
    PARTS[part]()
