"""The steps of an imputation."""

from dataclasses import dataclass, field
from itertools import pairwise, starmap

import numpy as np
import pandas as pd

from vsray.data.blocks import DistributedPanel, parts, side_by_side
from vsray.data.context import Context
from vsray.engine import tasks
from vsray.engine.tasks import Ref
from vsray.errors import UserError
from vsray.evaluation.outages import FEWEST_READINGS
from vsray.methods.imputers import AUTO
from vsray.modelling.filling import Rules
from vsray.network import Array
from vsray.network.clock import format_duration, parse_duration
from vsray.network.panel import Panel
from vsray.results.findings import Findings
from vsray.specs import Impute
from vsray.studies.impute import groups, workers
from vsray.studies.impute.findings import findings
from vsray.studies.impute.groups import Group
from vsray.studies.impute.readings import epochs, scope_of
from vsray.studies.impute.saving import check_saving

BLOCK_STEPS = 4320
_MOST_BLOCKS = 8  # each task scales its group's whole record, so more would not be linear in time
_REFERENCES = 48


def run(spec: Impute, context: Context) -> Findings:
    scope = scope_of(spec, context.dataset, spec.variable)
    longest = parse_duration(spec.max_gap) // scope.step if spec.max_gap else len(scope.grid)
    if not longest:
        raise UserError(
            f"--max-gap {spec.max_gap} is shorter than a step, {format_duration(scope.step)}, so "
            "nothing would be filled."
        )
    check_saving(spec, context.store, scope)
    methods = [each for name in spec.method for each in (AUTO if name == "auto" else [name])]
    share = float(spec.hide.rstrip("%")) / 100
    rules = Rules(list(dict.fromkeys(methods)), spec.causal, spec.outages, share, spec.seed)
    with context.stage("reading"):
        network = DistributedPanel.load(scope)
        others = [] if spec.using == "cross-station" else network.other_variables(spec)
        plan = _Plan(spec, network, others, rules, longest)
    with context.stage("filling"):
        spans = pairwise([*(epochs(scope.grid) if spec.causal else [0]), len(scope.grid)])
        for span in spans:
            plan.start(slice(*span))
        results = tasks.gather(plan.fills + plan.tests, "Filling")
    with context.stage("report"):
        count = len(plan.fills)
        return findings(spec, plan.network, results[:count], list(filter(None, results[count:])))


@dataclass(frozen=True)
class _Plan:
    spec: Impute
    network: DistributedPanel
    others: list[DistributedPanel]
    rules: Rules
    longest: int
    fills: list[Ref[pd.DataFrame]] = field(default_factory=list)
    tests: list[Ref[workers.Tested | None]] = field(default_factory=list)

    def start(self, rows: slice) -> None:
        """Fill these rows by a model of all readings or, if causal, of those before them."""
        network, known_until = self.network, rows.start if self.spec.causal else rows.stop
        everyone = [station for block in network.blocks for station in block.stations]
        counts = [tasks.submit(readings, block.panel, known_until) for block in network.blocks]
        enough = np.concatenate(list(map(tasks.get, counts))) >= FEWEST_READINGS
        learned = {station for station, has in zip(everyone, enough, strict=True) if has}
        if self.spec.using == "same-station" or not learned:
            found = [Group([station], []) for station in sorted(learned)]
        else:
            sketches = (tasks.submit(groups.sketch, b.panel, known_until) for b in network.blocks)
            found = tasks.get(
                tasks.submit(groups.related, everyone, learned, known_until, *sketches)
            )
        self._learn(found, rows, known_until)
        if newcomers := sorted(set(everyone) - learned):
            self._fall_back(newcomers, rows)

    def _learn(self, found: list[Group], rows: slice, known_until: int) -> None:
        columns = [self.network.regrouped([group.targets + group.helpers for group in found])]
        columns += [
            other.regrouped(
                [[s for s in g.targets if s in other.station_stats.index] for g in found]
            )
            for other in self.others
        ]
        length = rows.stop - rows.start
        count = min(-(-length // BLOCK_STEPS), _MOST_BLOCKS)
        edges = [rows.start + length * number // count for number in range(count + 1)]
        for group, *blocks in zip(found, *columns, strict=True):
            panel = tasks.submit(side_by_side, *(block.panel for block in blocks))
            lesson = tasks.submit(workers.learn, panel, len(group.targets), known_until, self.rules)
            best = tasks.submit(workers.refit, panel, lesson, known_until, self.rules)
            for span in starmap(slice, pairwise(edges)):
                self.tests.append(tasks.submit(workers.test, panel, lesson, span))
                self.fills.append(tasks.submit(workers.fill, panel, best, span, self.longest))

    def _fall_back(self, stations: list[str], rows: slice) -> None:
        # The earliest stations, so that the choice does not depend on those that join later.
        first: pd.Series = self.network.station_stats["first_row"].nsmallest(_REFERENCES)
        references, *blocks = self.network.regrouped(
            [list(first.index), *parts(stations, _REFERENCES)]
        )
        self.fills.extend(
            tasks.submit(
                workers.fall_back,
                block.panel,
                references.panel,
                rows,
                self.longest,
                self.spec.causal,
            )
            for block in blocks
        )


def readings(panel: Panel, stop: int) -> Array:
    return panel.mask[:stop].sum(axis=0)
