"""Refit: the same plan, with the virtual sensors that have been measured again retrained."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.errors import UserError, listing
from vsray.evaluation import metrics
from vsray.modelling.contest import Stage
from vsray.modelling.features import bounded
from vsray.modelling.fusion import FittedFusion
from vsray.modelling.models import Fitted
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.windowed import Windowed
from vsray.network import Array, clock, gaps
from vsray.network.panel import Panel
from vsray.report.page import Page, Section, Table, about, whole
from vsray.report.words import CHOSEN, with_unit
from vsray.studies.evidence import with_overall
from vsray.studies.execution import Context, Findings
from vsray.studies.history import LEARNED, Plan
from vsray.studies.places import places_of
from vsray.studies.specs import Refit

FEWEST_READINGS = 48
_TRAINING = 0.7  # of the new measurements; the rest test
_CLEAR = 3  # standard errors of the daily biases, beyond which a site has changed its level
_CARRIED = ("variable", "unit", "step", "first", "zone", "kept", "retired")


@dataclass(frozen=True)
class Retrained:
    part: CalibratedModel
    learned: Panel
    scores: pd.DataFrame


def conduct(spec: Refit, context: Context) -> Findings:
    with context.stage("reading"):
        plan = Plan.open(spec, context.store)
        dates, fresh = plan.last_measured(), plan.new[plan.start :].take(plan.predictor.targets)
        # What the plan has learned already is no new measurement.
        fresh = fresh.where(
            fresh.grid.instants[:, None]
            >= np.array(
                [clock.Period.parse(None, dates[c], fresh.grid.zone).stop for c in fresh.channels]
            )
        )
        counts = dict(zip(fresh.channels, fresh.mask.sum(axis=0), strict=True))
        parts = [
            (part, own)
            for part in plan.predictor.parts
            if (own := [c for c in part.targets if counts[c] >= FEWEST_READINGS])
        ]
        channels = sorted({*plan.kept, *(channel for _, own in parts for channel in own)})
        learned, new = plan.record(context.store, channels)
    inputs = replace(learned, values=np.where(learned.mask, learned.values, new.values))
    places = places_of(context.dataset.stations(), plan.run.manifest.spec.get("covariates"))
    for part, own in parts:
        if (
            part.inputs
            and not (
                new.take(part.inputs).mask.any(axis=1)
                & fresh.take(own).on(new.grid).mask.any(axis=1)
            ).any()
        ):
            raise UserError(
                f"The input has readings of {listing(c.station for c in own)}, but none of the "
                "kept sensors at the same times. Add those."
            )
    with context.stage("fitting"):
        refs = [
            tasks.submit(
                retrain,
                part,
                inputs.take(part.inputs),
                learned.take(own),
                fresh.take(own).on(new.grid),
                places,
                spec.seed,
            )
            for part, own in parts
        ]
        results = tasks.gather(refs, "Retraining") if refs else []
    return _findings(
        spec, plan, results, inputs.take(plan.kept).where(~learned.take(plan.kept).mask), counts
    )


def retrain(
    old: CalibratedModel,
    inputs: Panel,
    history: Panel,
    fresh: Panel,
    places: pd.DataFrame,
    seed: int,
) -> Retrained:
    """It is first fitted without the last of the new measurements, which test it."""
    before = old.predict(inputs).value.take(fresh.channels)
    early = np.cumsum(fresh.mask, axis=0) <= _TRAINING * fresh.mask.sum(axis=0)

    columns, truth = (
        [old.fitted.targets.index(each) for each in fresh.channels],
        fresh.where(~early),
    )

    def fitted(known: Panel) -> tuple[Fitted, Panel, Array]:
        rebased, gain = _rebased(history, known, before)
        targets = replace(known, values=np.where(known.mask, known.values, rebased.values))
        model = old.fitted.model
        weights = (
            {model.name: old.fitted.weights[:, columns]}
            if isinstance(old.fitted, FittedFusion)
            else {}
        )
        model = replace(model, generator="") if isinstance(model, Windowed) else model
        return (
            Stage(Problem(inputs, targets, early, places=places), targets, seed).fitted(
                model, weights
            ),
            targets,
            gain,
        )

    tested = fitted(fresh.where(early))[0].predict(inputs)
    final, targets, gain = fitted(fresh)
    errors = metrics.errors(tested, truth)
    bands = [band.scaled(columns, gain) for band in (old.informed, old.blind)]
    # A few days cannot calibrate an interval, but they can show that it must be wider.
    wider = np.maximum(
        gaps.ratio(
            gaps.mean(np.abs(errors)), gaps.mean(bands[0].size(tested.where(truth.mask).values)), 1
        ),
        1,
    )
    bands = [replace(band, below=band.below * wider, above=band.above * wider) for band in bands]
    scores = metrics.score(tested, truth)[["mae", "relative_mae"]].assign(
        variable=fresh.channels[0].variable,
        readings=fresh.mask.sum(axis=0),
        mae_before=metrics.mae(before, truth),
        last_measured=clock.iso(
            fresh.grid.instants[len(fresh.grid) - 1 - fresh.mask[::-1].argmax(axis=0)],
            fresh.grid.zone,
        ),
    )
    return Retrained(CalibratedModel(final, bands[0], bands[1]), targets, scores.reset_index())


def _rebased(history: Panel, fresh: Panel, estimate: Panel) -> tuple[Panel, Array]:
    """The history, brought to the site's new level where that has clearly changed; and the gain.

    A year of old readings would otherwise outvote a week of new ones. A quantity that starts at
    zero changes by a factor, and any other by an offset.
    """
    kind = history.variables[0]
    days = pd.DataFrame(metrics.errors(estimate, fresh)).groupby(fresh.grid.calendar[0]).mean()
    bias = np.where(days.mean().abs() > _CLEAR * days.sem(), days.mean(), 0)
    level = gaps.mean(estimate.where(fresh.mask).values, 0)
    if kind.low == 0 and not kind.circular:
        gain = np.maximum(1 + gaps.ratio(bias, level, 0), 0.01)
        return replace(history, values=bounded(history.values * gain, history.channels)), gain
    return replace(history, values=bounded(history.values + bias, history.channels)), np.ones(
        len(bias)
    )


def _findings(
    spec: Refit, plan: Plan, results: list[Retrained], inputs: Panel, counts: dict
) -> Findings:
    run, dates = plan.run, plan.last_measured()
    renewed = {channel for each in results for channel in each.part.targets}
    parts = [
        replace(part, superseded=(*part.superseded, *sorted(renewed & set(part.targets))))
        for part in plan.predictor.parts
    ]
    predictor = replace(
        plan.predictor,
        parts=(*(each for each in parts if each.targets), *(each.part for each in results)),
    )

    keys, earlier = ["station", "variable"], run.table("sensors")
    earlier = (
        earlier
        if "variable" in earlier
        else earlier.assign(variable=run.manifest.summary["variable"])
    )
    sensors = pd.DataFrame(
        [(*channel, date) for channel, date in dates.items()], columns=[*keys, "last_measured"]
    ).set_index(keys)
    sensors = sensors.join(
        earlier.set_index(keys).filter(
            ["name", "latitude", "longitude", "mae", "relative_mae", "fitness"]
        )
    )
    sensors = sensors.assign(
        retrained=sensors.index.isin(list(renewed)),
        readings=[counts[each] for each in sensors.index],
        mae_before=np.nan,
    )
    for each in results:
        sensors.update(
            each.scores.assign(last_measured=each.scores["last_measured"].str[:10])
            .set_index(keys)
            .astype({"mae": float, "relative_mae": float})
        )
    sensors = sensors.reset_index().sort_values(
        ["retrained", "last_measured"], ascending=[False, True], kind="stable"
    )
    done, waiting = sensors[sensors["retrained"]], sensors[~sensors["retrained"]]

    learned = [run.table(LEARNED)] if f"{LEARNED}.parquet" in run.manifest.files else []
    learned += [_long(each) for each in (inputs, *(r.learned for r in results))] * bool(results)
    summary: dict[str, Any] = {key: run.manifest.summary.get(key) for key in _CARRIED}
    summary["last"] = max(
        [
            run.manifest.summary["last"],
            *(time for each in results for time in each.scores["last_measured"]),
        ],
        key=pd.Timestamp,
    )
    summary |= {
        "refit_of": spec.run,
        "retrained": sorted(set(done["station"])),
        "not_retrained": waiting.groupby("station")["last_measured"].min().to_dict(),
    }
    lines = [
        f"Retrained {len(done):,} of the {len(sensors):,} virtual sensors of {spec.run}, and kept "
        f"its {len(summary['kept']):,} stations."
    ]
    if len(done) and done["variable"].nunique() == 1:
        summary |= done[["mae", "mae_before"]].mean().to_dict()
        after, before = (
            with_unit(summary[key], summary["unit"] or "") for key in ("mae", "mae_before")
        )
        lines[0] += (
            f" On the last {1 - _TRAINING:.0%} of their new measurements the mean absolute error "
            f"goes from {before} to {after}."
        )
    lines += [
        f"Not retrained, with under {FEWEST_READINGS} new readings, and last measured on {date}: "
        f"{listing(dict.fromkeys(rows['station']), 12)}."
        for date, rows in list(waiting.groupby("last_measured"))[:8]
    ]
    columns = {
        "station": "Station",
        "name": "Name",
        "variable": "Variable",
        "done": "Retrained",
        "last_measured": "Last measured",
    }
    table = Table.of(
        sensors.assign(done=sensors["retrained"].map({True: "yes", False: "no"})),
        {
            **columns,
            "readings": ("New readings", whole),
            "mae_before": "MAE before",
            "mae": "MAE now",
        },
    )
    text = (
        "A retrained sensor is scored on new measurements that took no part, and then fitted on "
        "them too. Any other has its earlier score."
    )
    report = Page(
        f"Refit of {spec.run}",
        lines,
        about(summary),
        sections=[Section("Virtual sensors", text, table=table)],
    ).html()
    scores = (
        sensors[[*keys, "mae"]]
        .rename(columns={"mae": "value"})
        .assign(method=CHOSEN, period="test", metric="mae")
    )
    stored = {"sensors": sensors, "scores": with_overall(scores)}
    if learned:
        stored[LEARNED] = pd.concat(learned).drop_duplicates(["time", *keys], keep="last")
    return Findings(lines + plan.notes, summary, report, stored, predictor=predictor)


def _long(panel: Panel) -> pd.DataFrame:
    row, column = np.nonzero(panel.mask)
    rows = pd.DataFrame(panel.channels).iloc[column]
    return rows.assign(
        time=clock.stamps(panel.grid.instants[row], panel.grid.zone),
        value=panel.values[row, column],
    )
