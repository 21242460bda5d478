"""Error against the number kept, for every selector.

Fitting the real models for every point would cost many studies. So each point is a quick linear
model from the training covariance, scored on real readings at a sample of the test period's steps.
"""

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.methods import gaussian
from vsray.methods.selectors import Constraints, Evidence
from vsray.network import Array, gaps
from vsray.studies.select import roster
from vsray.studies.select.areas import Area, choose

COMPARED = (
    "conditional-variance",
    "mutual-information",
    "phase",
    "variance",
    "correlation",
    "qr",
    "random",
)
NO_SENSORS = "no sensors"
_SMALL = (1, 2, 3, 5, 8, 10, 15, 20, 30, 40, 50, 75, 100)


def counts(sensors: pd.DataFrame, chosen: int) -> list[int]:
    least, most = roster.fewest(sensors).sum(), min(sensors["allowed"].sum(), len(sensors) - 1)
    most = min(most, max(2 * chosen, min(len(sensors) // 2, 40)))
    usual = _SMALL if chosen <= 50 else [round(chosen * share) for share in (0.05, 0.2, 0.5, 2)]
    return sorted({count for count in (*usual, chosen) if least <= count <= most})


def start(
    areas: list[Area], sensors: pd.DataFrame, selector: str, chosen: int, rows: Array, seed: int
) -> dict[tuple[str, str], tasks.Ref]:
    """The tasks, by selector and area."""
    shares = {count: roster.shares(sensors, count) for count in counts(sensors, chosen)}
    started = {}
    for area in areas:
        own = {count: int(share[area.name]) for count, share in shares.items()}
        tested = rows[:, None] >= area.sensors["test_row"].to_numpy()
        scoring = (
            tasks.put(tested & area.sensors["judged"].to_numpy()),
            area.sensors["level"].to_numpy(),
        )
        for name in dict.fromkeys((*COMPARED, selector, NO_SENSORS)):
            started[name, area.name] = tasks.submit(
                errors, name, area.evidence, area.rules, own, *scoring, seed, *area.sample
            )
    return started


def collect(started: dict[tuple[str, str], tasks.Ref]) -> pd.DataFrame:
    """A row per selector and count: the mean over the retired sensors of `mae` and
    `relative_mae`."""
    results = tasks.gather(list(started.values()), "Comparing selectors")
    rows = pd.concat(
        result.assign(selector=name) for (name, _), result in zip(started, results, strict=True)
    )
    return rows.groupby(["selector", "kept"], sort=False).mean().reset_index()


def errors(
    name: str,
    evidence: Evidence,
    rules: Constraints,
    counts: dict[int, int],
    tested: Array,
    level: Array,
    seed: int,
    *sample: Array,
) -> pd.DataFrame:
    """A row per count and retired sensor. `counts` maps the network's counts to this area's."""
    anomalies, covariance, tables = np.hstack(sample), evidence.anomaly_covariance, []
    truth = np.where(tested, anomalies, np.nan)
    for total, count in ({0: 0} if name == NO_SENSORS else counts).items():
        kept = choose(name, evidence, count, rules, seed) if count else []
        precision = np.linalg.inv(covariance[np.ix_(kept, kept)])
        estimate = gaussian.conditional_fill(anomalies[:, kept], precision) @ (
            precision @ covariance[kept]
        )
        mae = gaps.mean(np.abs(truth - estimate))
        mae[kept] = np.nan
        tables.append(
            pd.DataFrame({"kept": total, "mae": mae, "relative_mae": gaps.ratio(mae, level)})
        )
    return pd.concat(tables)
