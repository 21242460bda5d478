"""Spot measurements at retired sites: what they have told, and where they would tell most."""

from datetime import date

import numpy as np
import pandas as pd

from vsray.evaluation.eligibility import TO_LEARN
from vsray.evaluation.fitness import UNFIT, Fitness
from vsray.modelling import scoring
from vsray.modelling.predictor import aged
from vsray.modelling.promise import WORSE_THAN_PLANNED
from vsray.plans.readings import PlanReadings
from vsray.plans.stored_plan import StoredPlan
from vsray.results.monitoring import Alert, Recommendation, SpotVerdict
from vsray.results.scores import KEYS

_RECOMMENDED = 5
_LEANS_ON = 0.2  # of a virtual sensor's reliance on all its inputs
_UNKNOWN_ERROR = 0.3  # the relative error that is assumed of a sensor without one
_FAILURES = (Fitness.FAILS_GEH, *UNFIT)


def scored(readings: PlanReadings) -> pd.DataFrame:
    """Return a row for each retired sensor with new readings, which no model has used."""
    measurements = readings.spot_measurements()
    tables = []
    for part in readings.plan.predictor.parts:
        truth = measurements.take(part.targets)
        if truth.mask.any():
            promise = readings.plan.predictor.promise_of(part)
            estimates = aged(part.predict(readings.panel, readings.start), promise)
            table = scoring.against_promise(estimates, truth, promise)
            table = table.set_index("variable", append=True)
            planned = table["expected_mae"].fillna(readings.plan.sensors["mae"])
            table = table[["readings", "mae", "bias", "coverage"]].assign(planned_mae=planned)
            too_little = ~TO_LEARN.met_by(truth) | table["planned_mae"].isna()
            worse = table["mae"] > WORSE_THAN_PLANNED * table["planned_mae"]
            verdicts = [SpotVerdict.TOO_LITTLE, SpotVerdict.WORSE]
            table["verdict"] = np.select([too_little, worse], verdicts, SpotVerdict.AS_PLANNED)
            tables.append(table[table["readings"] > 0].reset_index())
    return pd.concat(tables) if tables else pd.DataFrame(columns=[*KEYS, "verdict"])


def recommended(
    plan: StoredPlan, alerts: list[Alert], spot_checks: pd.DataFrame, today: date
) -> list[Recommendation]:
    """Return the sites whose error is largest, unchecked for longest, or most in doubt."""
    planned = plan.sensors.reindex(columns=["relative_mae", "fitness", "last_measured"])
    suspects = {(alert.station, alert.variable) for alert in alerts if not alert.ended}
    checked = spot_checks[spot_checks["verdict"] != SpotVerdict.TOO_LITTLE].set_index(KEYS).index
    sensors = []
    for part in plan.predictor.parts:
        for target, reliance in zip(
            part.targets, part.fitted.reliance.T[part.answered], strict=True
        ):
            if target in checked:
                continue
            main_inputs = [
                part.inputs[n] for n in np.flatnonzero(reliance > _LEANS_ON * sum(reliance))
            ]
            suspect_inputs = [channel.station for channel in main_inputs if channel in suspects]
            error, fitness, last_measured = planned.loc[target.station, target.variable]
            failed = Fitness(fitness) if fitness in _FAILURES else None
            sensors.append(Recommendation(target, suspect_inputs, failed, error, last_measured))

    sites: dict[str, Recommendation] = {}
    for sensor in sorted(sensors, key=lambda sensor: (-_priority(sensor, today), sensor.channel)):
        sites.setdefault(sensor.channel.station, sensor)
    return list(sites.values())[:_RECOMMENDED]


def _priority(sensor: Recommendation, today: date) -> float:
    """Return the sensor's error, raised for the time since its measurement and for each warning."""
    error = _UNKNOWN_ERROR if pd.isna(sensor.relative_mae) else sensor.relative_mae
    days = max((today - date.fromisoformat(sensor.last_measured)).days, 0)
    warnings = len(sensor.suspect_inputs) + bool(sensor.failed)
    return float(error * np.sqrt(1 + days / 180) * 2**warnings)
