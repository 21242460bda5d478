"""The steps of a selection study."""

import pandas as pd

from vsray.engine import tasks
from vsray.errors import UserError
from vsray.modelling.models import FOR_SELECTION, candidates
from vsray.network.clock import format_duration, parse_duration
from vsray.report import selection as page
from vsray.report.geojson import geojson
from vsray.studies import evidence
from vsray.studies.blocks import Network
from vsray.studies.execution import Context, Findings
from vsray.studies.output import csv_bytes
from vsray.studies.places import places_of, require_positions
from vsray.studies.scope import Scope
from vsray.studies.select import areas, bounded, curve, roster, verdicts, virtual
from vsray.studies.select.areas import Area
from vsray.studies.select.groups import groups_of
from vsray.studies.specs import Select


def conduct(spec: Select, context: Context) -> Findings:
    scope = Scope.of(context.dataset, spec.variable, spec, spec.step)
    wishes, average = roster.Wishes.of(spec, scope, context.work.scratch), _average(spec, scope)
    scope.groups(spec.by)
    models, places = (
        candidates(spec.model, FOR_SELECTION, spec.fusion),
        places_of(scope.stations, spec.covariates),
    )
    require_positions(models, places)
    with context.stage("reading"):
        network = Network.load(scope)
    sensors = roster.roster(spec, network, wishes)
    count = 0 if spec.max_error else roster.wanted_count(spec, sensors)
    sensors = roster.with_spares(sensors, count)
    # With nothing to go by, a sensor may be anywhere in the range of a typical one.
    reach = 2 * float(sensors.loc[sensors["judged"], "spread"].median())
    settings = virtual.Settings(models, average, spec.seed, sensors["weight"], places, reach)

    with context.stage("pairs"):
        parts = areas.prepare(context, network, sensors, spec.by, average, spec.seed)
    sensors["twin"] = pd.concat(area.twins() for area in parts)
    with context.stage("selecting"):
        kept = (
            _best(spec, parts, sensors, count)
            if count
            else bounded.within_bound(spec, network, parts, settings)
        )
    with context.stage("fitting"):
        groups = groups_of(network, parts, kept)
        if not groups:
            raise UserError("That retires only sensors without a usable reading. Keep fewer.")
        comparison = curve.start(
            parts,
            sensors,
            spec.selector,
            len(kept),
            areas.sampled_rows(network, spec.seed),
            spec.seed,
        )
        fitted = virtual.fit(network, groups, settings)
        errors = curve.collect(comparison)
    with context.stage("report"):
        return _findings(spec, network, sensors, parts, kept, fitted, errors)


def _average(spec: Select, scope: Scope) -> int:
    """In microseconds; 0 if it is the step itself."""
    average, grid = parse_duration(spec.average) if spec.average else scope.step, scope.grid
    if average % grid.step or (average > grid.step and len(grid) * grid.step < 20 * average):
        raise UserError(
            f"--average {spec.average} must be a multiple of the step, "
            f"{format_duration(grid.step)}, and fit into the record at least 20 times."
        )
    return average if average > grid.step else 0


def _best(spec: Select, parts: list[Area], sensors: pd.DataFrame, count: int) -> set[str]:
    shares = roster.shares(sensors, count)
    refs = [
        tasks.submit(
            areas.choose, spec.selector, a.evidence, int(shares[a.name]), a.rules, spec.seed
        )
        for a in parts
    ]
    chosen = tasks.gather(refs, "Selecting")
    return {
        station
        for area, numbers in zip(parts, chosen, strict=True)
        for station in area.ids(numbers)
    }


def _findings(
    spec: Select,
    network: Network,
    sensors: pd.DataFrame,
    parts: list[Area],
    kept: set[str],
    fitted: virtual.VirtualSensors,
    errors: pd.DataFrame,
) -> Findings:
    scope = network.scope
    table = verdicts.sensor_table(spec, scope, sensors, kept, fitted)
    summary = verdicts.summary_of(spec, scope, table)
    lines = verdicts.finding(spec, summary, table)
    shown = evidence.examples(list(table.index[table["mae"].notna()][::-1]))
    excerpts = {
        label: tasks.get(tasks.submit(evidence.excerpt, fitted.excerpts[station], station))
        for label, station in shown.items()
    }
    largest = max(parts, key=lambda area: len(area.sensors)).pairs
    report = page.render(
        lines,
        summary,
        spec.model_dump(),
        table,
        errors,
        excerpts,
        largest.stations,
        largest.matrices,
    )
    predictor = evidence.predictor_of([network], scope.grid, fitted.parts)
    table = table.drop(columns="peak")
    tables = {
        "sensors": table.reset_index(),
        "curve": errors,
        "scores": verdicts.scores_table(summary, table, fitted.validation),
    }
    return Findings(
        lines,
        summary,
        report,
        tables,
        geojson(table) | {"sensors.csv": csv_bytes(tables["sensors"])},
        predictor,
    )
