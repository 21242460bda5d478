"""Flag: a person's word on a stretch of readings, kept as a new version of the dataset."""

from vsray.commands.execution import change_of
from vsray.errors import unknown
from vsray.network.clock import Period
from vsray.results.outcome import Outcome
from vsray.specs import Flag
from vsray.store import commits
from vsray.store.commits import Update
from vsray.store.contents import Contents, HandFlag
from vsray.store.datasets import Dataset
from vsray.store.root import Store


def flag(spec: Flag, store: Store) -> Outcome:
    before = Dataset.open(store, spec.dataset)
    name = spec.variable and before.variable(spec.variable)
    known = before.stations(name).index
    if strangers := set(spec.station) - set(known):
        raise unknown("station with such readings named", min(strangers), known)
    period = Period.parse(spec.start, spec.end, before.zone)
    mark = HandFlag(
        stations=list(spec.station),
        variable=name,
        start=period.start,
        stop=period.stop,
        flag=spec.flag,
        note=spec.reason,
    )
    if _stands(mark, before.hand_flags):
        data = {"dataset": before.name, "version": before.version}
        return Outcome(["That is flagged already. Nothing changed."], data)
    said = (
        f"{name or 'every variable'} at {', '.join(spec.station)} is {spec.flag} from "
        f"{spec.start or 'the start'} to {spec.end or 'further notice'}"
    )
    update = Update(Contents(zone=before.zone, flags=[mark]))
    with store.work() as work:
        change = change_of(spec, work, f"{said}: {spec.reason}")
        after = commits.commit(store, spec.dataset, change, lambda latest: update)
    line = f"{after.name} is at version {after.version}: {said}."
    return Outcome([line], {"dataset": after.name, "version": after.version})


def _stands(mark: HandFlag, flags: list[HandFlag]) -> bool:
    """Tell whether this very flag was set, and no later one has undone any part of it."""
    for flag in reversed(flags):
        if flag == mark:
            return True
        if flag.flag != mark.flag and flag.overlaps(mark):
            return False
    return False
