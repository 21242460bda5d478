"""New readings for a predictor, from files or from a dataset."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from tempfile import TemporaryDirectory

import numpy as np

from vsray.data.inheritance import Inheritance
from vsray.errors import Caution, UserError, listing
from vsray.locations import Location
from vsray.methods.quality import checks
from vsray.methods.quality.series import QualityBaseline
from vsray.methods.quality.stuck import LONGEST_CLOSURE
from vsray.modelling.predictor import Predictor
from vsray.modelling.stuck_inputs import stuck_inputs
from vsray.network import Array, cadence, clock
from vsray.network.clock import NO_TIME, Grid, Period, format_duration
from vsray.network.panel import Panel
from vsray.network.readings import INVALID, SET_ASIDE, Readings, Stretch
from vsray.network.variables import folded, variable
from vsray.sources import files, formats, reader
from vsray.sources.account import Account
from vsray.sources.options import ReadOptions
from vsray.specs import Incoming
from vsray.store import shards
from vsray.store.datasets import Dataset
from vsray.store.root import Store

_ENOUGH_TO_TELL = 24  # readings per station, to tell a longer step from a few gaps


@dataclass
class NewReadings:
    """New readings, gathered for a predictor."""

    predictor: Predictor
    parts: dict[str, list[Readings]] = field(default_factory=lambda: defaultdict(list))
    unknown: set[str] = field(default_factory=set)
    by_hand: dict[str, list[Stretch]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    first: int = Period.stop
    last: int = Period.start
    """The span of the input, blank rows included, without the values that are known ahead."""

    def add(self, readings: Readings, name: str) -> None:
        timed = readings.time[readings.time != NO_TIME]
        if name not in self.predictor.known_ahead:
            self.first = int(timed.min(initial=self.first))
            self.last = int(timed.max(initial=self.last))
        readings = readings[(readings.reason < SET_ASIDE) & ~np.isnan(readings.value)]
        self.unknown |= set(readings.reporting) - set(self.predictor.stations)
        self.parts[name].append(readings.at(set(self.predictor.stations)))

    def within(self, asked: Period) -> tuple[int, int]:
        """Return the first and the last instant that is both asked for and in the input."""
        first = max(self.first, asked.start)
        last = min(self.last, asked.stop - 1)
        if first > last:
            window = "" if asked == Period() else " between --start and --end"
            raise UserError(f"The input has no times{window}.")
        return first, last


def trusted(predictor: Predictor, spec: Incoming) -> Predictor:
    for name in {name for part in predictor.parts for name in part.fitted.own_code}:
        if name not in spec.trust:
            raise UserError(
                f"The run {spec.run} uses the model {name}, and opening a run executes no code by "
                f"itself. If you know that code, add --trust {name}."
            )
    return predictor


def warm_up(predictor: Predictor) -> int:
    """Return how far back an estimate and its checks can reach, in microseconds."""
    return (predictor.memory + 1) * predictor.step + checks.MEMORY


def from_files(spec: Incoming, predictor: Predictor) -> NewReadings:
    incoming = NewReadings(predictor)
    for name, readings, _ in read_files(spec.files, spec.reading(), predictor, incoming.notes):
        incoming.add(readings, name)
    return incoming


def read_files(
    paths: Sequence[str], typed: ReadOptions, predictor: Predictor, notes: list[str]
) -> Iterator[tuple[str, Readings, files.Source]]:
    """Yield the files' readings of a predictor's variables, each with its name there and its file.

    At the end, remarks on how they were read are added to `notes`.
    """
    variables = {folded(variable(name).name): name for name in predictor.quality_baselines}
    total = Account()
    remarks = []
    is_found = False
    with TemporaryDirectory() as folder:
        sources = files.expand(paths, Location(folder))
        for inherited, group in Inheritance.each(typed, predictor, sources):
            layouts, passed_over = formats.layouts(
                group, inherited.options, in_use=predictor.quality_baselines
            )
            remarks += passed_over
            account = Account()
            for layout in layouts:
                is_export = layout.format == formats.EXPORT
                for readings in reader.read(layout, Account() if is_export else account):
                    if name := variables.get(folded(readings.variable)):
                        is_found = True
                        yield name, readings, layout.sheet.source
            if account.rows:
                inherited.check(layouts, account)
                remarks += inherited.notes()
            total.add(account)
    if total.rows:
        total.check_options(typed)
    notes += dict.fromkeys(remarks + total.unit_notes())
    if not is_found:
        raise UserError(
            f"There is no {listing(variables.values())} in {listing(map(files.public, paths))}."
        )


def from_dataset(dataset: Dataset, predictor: Predictor, asked: Period) -> NewReadings:
    incoming = NewReadings(predictor)
    period = Period(max(asked.start - warm_up(predictor), Period.start), asked.stop)
    present = [
        name
        for name in predictor.quality_baselines
        if folded(name) in map(folded, dataset.variables)
    ]
    for name in present or predictor.quality_baselines:
        stored = dataset.variable(name)
        incoming.by_hand[name] = dataset.stretches(stored)
        is_ahead = name in predictor.known_ahead
        reach = (predictor.horizon + 1) * predictor.step * is_ahead
        wanted = Period(period.start, min(period.stop + reach, Period.stop))
        for shard in dataset.shard_files(stored, wanted).values():
            incoming.add(shards.read(shard, stored, wanted), name)
        if is_ahead:
            continue
        # The dataset's own span counts, even where the period begins or ends in an outage.
        span = dataset.span(stored)
        incoming.first = min(incoming.first, max(span.start, period.start))
        incoming.last = max(incoming.last, min(span.stop, period.stop) - 1)
    return incoming


def gathered(spec: Incoming, store: Store, predictor: Predictor, period: Period) -> NewReadings:
    """Read the files that a request names, or as much of its dataset as `period` needs."""

    def read(wanting: Predictor) -> NewReadings:
        if spec.files:
            return from_files(spec, wanting)
        return from_dataset(Dataset.open(store, spec.dataset or ""), wanting, period)

    return with_source(read, predictor, Dataset.open(store, spec.source) if spec.source else None)


def with_source(
    read: Callable[[Predictor], NewReadings], predictor: Predictor, source: Dataset | None
) -> NewReadings:
    """Take from `source` the variables that it has and that are only inputs. `read` the rest."""
    if source is None:
        return read(predictor)
    supplied = _supplied_by(source, predictor)
    baselines = predictor.quality_baselines
    rest = {name: baselines[name] for name in baselines if name not in supplied}
    readings = read(replace(predictor, quality_baselines=rest))
    span = Period(readings.first, readings.last + 1)
    further = from_dataset(source, replace(predictor, quality_baselines=supplied), span)
    readings.parts |= further.parts
    readings.by_hand |= further.by_hand
    return replace(readings, predictor=predictor)


def _supplied_by(source: Dataset, predictor: Predictor) -> dict[str, dict[str, QualityBaseline]]:
    """Return the baselines of the variables that are only inputs, and that `--source` has."""
    estimated = {channel.variable for channel in predictor.targets}
    inputs_only = [name for name in predictor.quality_baselines if name not in estimated]
    if not inputs_only:
        raise UserError("The run reads no other variable, so it has no use for --source.")
    stored = set(map(folded, source.variables))
    names = [name for name in inputs_only if folded(name) in stored]
    if not names:
        raise UserError(f"{source.name} has none of the run's inputs: {listing(inputs_only)}.")
    return {name: predictor.quality_baselines[name] for name in names}


def on_grid(incoming: NewReadings, asked: Period) -> tuple[Panel, int, int]:
    """Return the checked readings, the row at which `asked` begins, and how many were invalid.

    The grid begins with the models' warm-up, and reaches as far as a forecast does.
    """
    predictor = incoming.predictor
    first, last = incoming.within(asked)
    earliest = max(incoming.first, first - warm_up(predictor))
    # Steps are counted, since a day may have 25 hours.
    beyond = last + (predictor.horizon + 1) * predictor.step
    grid = Grid.spanning(earliest, beyond, predictor.step, predictor.zone, predictor.holidays)
    grid = grid[: int(grid.rows(np.array(last))) + predictor.horizon + 1]
    panel, masked = _checked_panel(incoming, grid, Period(first, last + 1))
    start = int(grid.rows(np.array(first)))
    stuck = stuck_inputs(predictor, panel)
    if stuck[start:].any():
        incoming.notes.append(_stuck_note(panel[start:], stuck[start:]))
    return panel.where(~stuck), start, masked + int(stuck[start:].sum())


def _stuck_note(panel: Panel, stuck: Array) -> str:
    columns = np.flatnonzero(stuck.any(axis=0))
    times = clock.iso(panel.grid.instants[stuck.argmax(axis=0)[columns]], panel.grid.zone)
    named = listing(
        f"{panel.channels[column].station} (first at {time})"
        for column, time in zip(columns, times, strict=True)
    )
    return Caution(f"Set aside while stuck at a value that is far from the expected one: {named}.")


def _checked(incoming: NewReadings, readings: Readings) -> Readings:
    """Flag the readings. Only inputs confirm an input, so no estimate rests on a retired sensor."""
    predictor = incoming.predictor
    name = readings.variable
    screen = checks.Screen(by_hand=incoming.by_hand.get(name, ()), raw=bool(predictor.ranges))
    inputs = {channel.station for channel in predictor.inputs if channel.variable == name}
    events = screen.events(readings, predictor.quality_baselines[name])
    of_inputs = [(epoch, each) for epoch, each in events if each.station in inputs]
    by_everyone = screen.confirming(events, live=True).cross_checked
    confirmed = list(screen.confirming(of_inputs, live=True).cross_checked)
    confirmed += [stretch for stretch in by_everyone if stretch.station not in inputs]
    if long := [real.start for real in confirmed if real.stop - real.start > LONGEST_CLOSURE]:
        date = clock.iso([min(long)], predictor.zone)[0][:10]
        incoming.notes.append(
            Caution(
                f"Nearly all stations read zero for days from {date}, which is taken for a "
                "closure. If the feed failed instead, leave those rows out."
            )
        )
    screen = replace(screen, cross_checked=confirmed)
    return screen.apply(readings, predictor.quality_baselines[name])[0]


def _checked_panel(incoming: NewReadings, grid: Grid, asked: Period) -> tuple[Panel, int]:
    """Return the readings that pass the checks, and how many within `asked` do not."""
    predictor = incoming.predictor
    masked = 0
    needed = {channel.variable for channel in predictor.inputs}
    if needed and needed.isdisjoint(incoming.parts):
        raise UserError(
            "The input has none of the variables that the run estimates from: "
            f"{listing(sorted(needed))}."
        )
    if predictor.ranges and (lacking := needed - set(incoming.parts)):
        raise UserError(
            f"The input has no {listing(sorted(lacking))}, which the calibration needs."
        )
    panels = [Panel(grid, (), np.empty((len(grid), 0), np.float32))]
    for name in list(incoming.parts):
        readings = Readings.joined(name, incoming.parts.pop(name)).latest()
        step = cadence.common_step(cadence.cadences(readings)) or 0
        if step > predictor.step and len(readings) > _ENOUGH_TO_TELL * len(readings.reporting):
            raise UserError(
                f"The input has {name} every {format_duration(step)}, and the run needs it every "
                f"{format_duration(predictor.step)}. Make a run with --step "
                f"{format_duration(step)}."
            )
        readings = _checked(incoming, readings)
        masked += len(readings[readings.reason >= INVALID].within(asked))
        panels.append(Panel.of(readings, grid, causal=True, averaging=predictor.averaging(name)))
    panel = Panel.joined(panels)
    if incoming.unknown and not set(panel.channels) & set(predictor.inputs):
        raise UserError(
            "The input has none of the stations that the run needs "
            f"({listing(c.station for c in predictor.inputs)}). It has "
            f"{listing(sorted(incoming.unknown))}. Check the ids, and their leading zeros."
        )
    return panel, masked
