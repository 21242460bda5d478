"""The steps of an imputation."""

from dataclasses import dataclass, field
from itertools import pairwise, starmap

import pandas as pd

from vsray.data import closures
from vsray.data.blocks import DistributedPanel, parts, side_by_side
from vsray.data.context import Context
from vsray.data.scope import Scope
from vsray.engine import tasks
from vsray.engine.tasks import Ref
from vsray.errors import UserError
from vsray.evaluation.outages import GapSettings
from vsray.modelling.filling import ImputerModel
from vsray.network.clock import format_duration, parse_duration, stamps
from vsray.network.panel import Panel
from vsray.network.readings import Reason
from vsray.results.base import Subject
from vsray.results.imputation import Imputation, Tested
from vsray.specs import Impute
from vsray.studies.impute import candidates, groups, workers
from vsray.studies.impute.groups import Group
from vsray.studies.impute.readings import refit_rows, scope_of
from vsray.studies.impute.saving import check_saving

BLOCK_STEPS = 8784  # a leap year of hours
_MOST_BLOCKS = 8  # each task scales its group's whole record, so more would not be linear in time
_REFERENCES = 48  # stations, whose median stands for the network


def run(spec: Impute, context: Context) -> Imputation:
    scope = scope_of(spec, context.dataset)
    settings = _settings(spec, scope)
    check_saving(spec, context.store, scope)
    with context.stage("reading"):
        network = DistributedPanel.load(scope)
        others = [] if spec.using == "cross-station" else network.other_variables(spec)
    with context.stage("filling"):
        started = _Tasks(
            network, others, candidates.of(spec), settings, alone=spec.using == "same-station"
        )
        starts = refit_rows(scope.grid) if spec.causal else [0]
        for rows in starmap(slice, pairwise([*starts, len(scope.grid)])):
            started.fill(rows)
        tests = [test for test in tasks.gather(started.tests, "Testing") if test]
        cells = pd.concat(tasks.gather(started.fills, "Filling"), ignore_index=True)
    cells.insert(0, "time", stamps(scope.grid.instants[cells.pop("row")], scope.zone))
    stats = network.station_stats
    stations = scope.stations.filter(["name", "latitude", "longitude"])
    dataset = scope.dataset
    return Imputation(
        spec=spec,
        subject=Subject.of(scope),
        cells=cells,
        stations=stations.join(stats["readings"].rename("measured"), how="inner"),
        tests=tests,
        replaced=stats[[Reason.DEAD.label, Reason.SPIKE.label]].sum().to_dict(),
        ambiguous=closures.listed(stats["ambiguous"].to_dict(), scope.zone),
        not_in_the_period=sorted(stations.index.difference(stats.index)),
        without_readings=sorted({*dataset.listed["station"]} - {*dataset.channels[scope.variable]}),
        finest_step=min(dataset.cadences(scope.variable), default=scope.step),
    )


def _settings(spec: Impute, scope: Scope) -> GapSettings:
    max_gap = parse_duration(spec.max_gap) // scope.step if spec.max_gap else len(scope.grid)
    if not max_gap:
        raise UserError(
            f"--max-gap {spec.max_gap} is shorter than a step, {format_duration(scope.step)}, so "
            "nothing would be filled."
        )
    share = float(spec.hide.rstrip("%")) / 100
    return GapSettings(spec.causal, spec.outages, share, spec.seed, max_gap)


@dataclass(frozen=True)
class _Tasks:
    network: DistributedPanel
    others: list[DistributedPanel]
    """The stations' other variables."""
    models: list[ImputerModel]
    settings: GapSettings
    alone: bool
    """Whether each station is filled without the others."""
    fills: list[Ref[pd.DataFrame]] = field(default_factory=list)
    tests: list[Ref[Tested | None]] = field(default_factory=list)

    def fill(self, rows: slice) -> None:
        """Start to fill these rows by models of all readings or, if causal, of the earlier ones."""
        known = rows.start if self.settings.causal else rows.stop
        panels = [block.panel for block in self.network.blocks]
        asked = [tasks.submit(workers.eligible, panel, known) for panel in panels]
        eligible = sorted(station for ref in asked for station in tasks.get(ref))
        if self.alone or not eligible:
            related = [Group([station], []) for station in eligible]
        else:
            sketches = (tasks.submit(groups.sketch, panel, known) for panel in panels)
            related = tasks.get(tasks.submit(groups.related, eligible, known, *sketches))
        self._fit_and_fill(related, rows, known)
        if newcomers := list(self.network.station_stats.index.difference(eligible)):
            self._fall_back(newcomers, rows)

    def _fit_and_fill(self, related: list[Group], rows: slice, known: int) -> None:
        by_variable = [self.network.regrouped([group.targets + group.helpers for group in related])]
        for other in self.others:
            measuring = other.station_stats.index
            stations = [sorted(measuring.intersection(group.targets)) for group in related]
            by_variable.append(other.regrouped(stations))
        settings = self.settings
        length = rows.stop - rows.start
        count = min(-(-length // BLOCK_STEPS), _MOST_BLOCKS)
        edges = [rows.start + length * number // count for number in range(count + 1)]
        panels = [
            tasks.submit(side_by_side, *(block.panel for block in blocks))
            for blocks in zip(*by_variable, strict=True)
        ]
        for panel, choice in zip(panels, self._choices(related, panels, rows), strict=True):
            winner = tasks.submit(workers.refit, panel, choice, known, settings.seed)
            for span in starmap(slice, pairwise(edges)):
                self.tests.append(tasks.submit(workers.test, choice, span, settings))
                self.fills.append(tasks.submit(workers.fill, panel, winner, span, settings))

    def _choices(
        self, related: list[Group], panels: list[Ref[Panel]], rows: slice
    ) -> list[Ref[workers.Choice]]:
        """Start each group's choice of a method: the pilot's first, since they limit the others."""

        def choose(number: int, models: Ref[list[ImputerModel]]) -> Ref[workers.Choice]:
            count = len(related[number].targets)
            return tasks.submit(workers.choose, panels[number], count, models, self.settings, rows)

        every = tasks.put(self.models)
        pilot = {number: choose(number, every) for number in candidates.pilot(related)}
        errors = [tasks.submit(workers.validation_errors, choice) for choice in pilot.values()]
        fewer = tasks.submit(candidates.after_pilot, every, *errors)
        return [pilot.get(number) or choose(number, fewer) for number in range(len(related))]

    def _fall_back(self, stations: list[str], rows: slice) -> None:
        # The earliest stations, so that the choice does not depend on those that join later.
        earliest = list(self.network.station_stats["first_row"].nsmallest(_REFERENCES).index)
        references, *blocks = self.network.regrouped([earliest, *parts(stations, _REFERENCES)])
        for block in blocks:
            self.fills.append(
                tasks.submit(workers.fall_back, block.panel, references.panel, rows, self.settings)
            )
