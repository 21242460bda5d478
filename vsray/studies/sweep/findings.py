"""From a sweep's trials to its tables and its finding."""

import json
from typing import Any

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.data.predictors import predictor_of
from vsray.errors import listing
from vsray.evaluation import significance
from vsray.modelling.contest import CLEAR_WIN
from vsray.network.clock import format_duration
from vsray.report import sweeping as page
from vsray.report.words import with_unit
from vsray.results import evidence
from vsray.results.evidence import Evidence
from vsray.results.findings import Findings
from vsray.results.geojson import geojson
from vsray.results.scores import CHOSEN
from vsray.specs import Sweep
from vsray.studies.sweep.case import Case
from vsray.studies.sweep.final import Result
from vsray.studies.sweep.layout import Tuned
from vsray.studies.sweep.space import NONE
from vsray.studies.sweep.trial_log import FAILED, FINISHED, STOPPED, TrialLog
from vsray.studies.virtual_training_data import PHYSICAL


def findings(
    spec: Sweep,
    network: DistributedPanel,
    case: Case,
    log: TrialLog,
    winner: pd.Series,
    results: list[Result],
    plan: Tuned | None,
) -> Findings:
    scope, trials = network.scope, log.frame()
    trials["method"] = list(map(label, trials.to_dict("records")))
    winner = trials.set_index("trial", drop=False).loc[winner["trial"]]
    board = trials[trials["kind"] != "repeat"]
    done = board[board["status"] == FINISHED]
    best, found = _best(done, case.folds), Evidence.joined([each.evidence for each in results])
    searched = board.loc[board["kind"] == "search", "status"].value_counts()
    summary = scope.summary() | {
        "horizon": format_duration(case.horizon * scope.step) if case.horizon else None,
        "winner": winner[["trial", "model", "train_from", "generator"]].to_dict()
        | {"settings": json.loads(winner["settings"])},
        "mae": _nested(done, case.folds) if case.folds > 1 else winner["test_mae"],
        "validation_mae": winner["validation_mae"],
        "coverage": found.targets["coverage"].mean(),
        "methods": best.set_index("method")["test_mae"].to_dict(),
        "baselines": list(done.loc[done["kind"] == "baseline", "model"]),
        "trials": {status: int(searched.get(status, 0)) for status in (FINISHED, STOPPED, FAILED)},
        "augmentation": _augmentation(trials[trials["kind"] == "repeat"]),
        "tensorboard": log.folder.logs.uri,
    }
    if plan:
        summary["kept"] = plan.kept
    else:
        summary["left_out"] = sorted(
            set(network.station_stats.index) - {s for group in case.groups for s in group.targets}
        )
    lines, tests = _finding(spec, summary, winner, trials), _tests(winner, best)
    shown = {
        rows["station"].iloc[0]: rows.set_index("time")
        for each in results
        for rows in each.excerpts.values()
    }
    sensors = found.targets.set_index("station")
    examples = evidence.best_to_worst(
        shown, found.targets[found.targets["station"].isin(list(shown))]
    )
    report = page.render(lines, summary, spec.model_dump(), trials, tests, sensors, examples)
    scores = best.melt(
        "method",
        [f"{p}_{m}" for p in ("validation", "test") for m in ("mae", "mse", "rmse")],
        "key",
    )
    scores[["period", "metric"]] = scores.pop("key").str.split("_", expand=True)
    own = found.tables()["scores"].query(f"method == '{CHOSEN}'")
    tables = {
        "leaderboard": board.drop(columns=["run", "config", "point", "days", "insight"]),
        "tests": tests,
        "sensors": found.targets,
        "scores": pd.concat([own, scores.assign(variable=scope.variable)]),
    }
    predictor = predictor_of([network], scope.grid, [each.model for each in results])
    return Findings(
        lines,
        summary,
        report,
        tables,
        geojson(sensors.join(scope.stations[["latitude", "longitude"]])),
        plan.renewed(predictor) if plan else predictor,
    )


def label(row: dict[str, Any]) -> str:
    return (
        row["model"]
        + f" from {row['train_from']}" * (row["train_from"] != PHYSICAL)
        + f" with {row['generator']}" * (row["generator"] != NONE)
        + ", in parallel" * (row["kind"] == "parallel")
    )


def _best(done: pd.DataFrame, folds: int) -> pd.DataFrame:
    """Each method's best trial on validation."""
    best = done.drop_duplicates("method")
    if folds == 1:
        return best
    return best.assign(
        test_mae=[_nested(done[done["method"] == each], folds) for each in best["method"]]
    )


def _nested(done: pd.DataFrame, folds: int) -> float:
    """Each fold's own validation picks the trial that is tested on it. The overall winner's
    validation took in the other folds' test blocks."""
    validation, test = (
        np.vstack(done[f"{name}_folds"].tolist()) for name in ("validation", "test")
    )
    return float(
        np.nanmean(test[np.nan_to_num(validation, nan=np.inf).argmin(axis=0), np.arange(folds)])
    )


def _tests(winner: pd.Series, best: pd.DataFrame) -> pd.DataFrame:
    """The winner against the best trial of every other method, on the test's days."""
    rivals = best[best["method"] != winner["method"]]
    p_values = [significance.different_on_days(winner["days"], days) for days in rivals["days"]]
    return rivals[["method", "test_mae"]].assign(
        difference=rivals["test_mae"] - winner["test_mae"],
        p_value=significance.holm(np.array(p_values)),
    )


def _augmentation(repeats: pd.DataFrame) -> dict[str, Any] | None:
    """From fresh seeds, so that the luck that made a trial a finalist takes no part."""
    repeats = repeats[~repeats["seed"].isin(repeats.loc[repeats["status"] == FAILED, "seed"])]
    if repeats.empty:
        return None
    made, real = (
        repeats[(repeats["generator"] == NONE) == side].sort_values("seed")
        for side in (False, True)
    )
    gain = 1 - made["test_mae"].to_numpy() / real["test_mae"].to_numpy()
    p_value = significance.different_on_days(
        *(np.mean(each["days"].tolist(), axis=0) for each in (made, real))
    )
    clear = (
        p_value < significance.LEVEL
        and abs(gain.mean()) > CLEAR_WIN
        and len(set(np.sign(gain))) == 1
    )
    return {
        "answer": "unclear" if not clear else "helped" if gain.mean() > 0 else "hurt",
        "model": made["model"].iloc[0],
        "generator": made["generator"].iloc[0],
        "with": made["test_mae"].mean(),
        "without": real["test_mae"].mean(),
        "seeds": len(made),
        "seeds_better": int((gain > 0).sum()),
        "p_value": p_value,
    }


def _finding(
    spec: Sweep, summary: dict[str, Any], winner: pd.Series, trials: pd.DataFrame
) -> list[str]:
    def error(value: float) -> str:
        return with_unit(value, summary["unit"])

    task = (
        f"for the virtual sensors of {spec.plan}"
        if spec.plan
        else f"of {summary['variable']} {summary['horizon']} ahead"
    )
    rivals = " and ".join(
        f"{error(summary['methods'][name])} for {name}"
        for name in summary["baselines"]
        if name != winner["method"]
    )
    period = f"over {spec.folds} blocked folds" if spec.folds > 1 else "on the test period"
    counts = summary["trials"]
    lines = [
        f"The best {'model' if spec.plan else 'forecaster'} {task} is {winner['method']}, with a "
        f"mean absolute error of {error(summary['mae'])} {period}, against {rivals}.",
        f"Of {sum(counts.values())} trials, {counts[FINISHED]} finished, {counts[STOPPED]} were "
        f"stopped early and {counts[FAILED]} failed. The 90% intervals held "
        f"{summary['coverage']:.0%} of the test readings.",
    ]
    rival = min(summary["baselines"], key=summary["methods"].get)
    if rival != winner["method"] and summary["methods"][rival] < (1 - CLEAR_WIN) * summary["mae"]:
        lines.insert(1, f"It won on validation, but {rival} did better on the test.")
    if winner["kind"] == "baseline":
        lines.insert(1, f"No trial beat it by {CLEAR_WIN:.0%} on validation.")
    if summary.get("left_out"):
        lines.append(f"Left out, with too few readings: {listing(summary['left_out'], 12)}.")
    if found := summary["augmentation"]:
        answer = {"helped": "Yes", "hurt": "No, it hurt", "unclear": "Not clearly"}[found["answer"]]
        lines.append(
            f"Did augmentation help? {answer}: {found['model']} has {error(found['with'])} with "
            f"{found['generator']} and {error(found['without'])} without, and is better with it "
            f"for {found['seeds_better']} of {found['seeds']} fresh seeds (p = "
            f"{found['p_value']:.2g})."
        )
    return lines + [
        f"{row.method} failed: {row.error}"
        for row in trials[trials["status"] == FAILED].drop_duplicates("error")[:3].itertuples()
    ]
