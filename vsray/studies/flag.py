"""Flag: a person's word on a stretch of readings, kept as a new version of the dataset."""

from vsray.errors import unknown
from vsray.network.clock import Period
from vsray.network.stations import merged
from vsray.store import datasets
from vsray.store.datasets import Dataset, HandFlag, Ingest
from vsray.store.root import Store
from vsray.studies.execution import request_of
from vsray.studies.outcome import Outcome
from vsray.studies.specs import Flag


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
    later = (
        before.hand_flags[before.hand_flags.index(mark) :] if mark in before.hand_flags else None
    )
    # A job that is run again must not make a new version, unless another flag has undone this one.
    if later and all(each.flag == mark.flag or not each.overlaps(mark) for each in later):
        return Outcome(
            ["That is flagged already. Nothing changed."],
            {"dataset": before.name, "version": before.version},
        )
    with store.work() as work:
        record = Ingest(
            id=work.id,
            sequence=before.next_sequence(),
            zone=before.zone,
            request=request_of(spec),
            flags=[mark],
        )
        after = datasets.commit(store, spec.dataset, record, [], {}, merged([]))
    line = (
        f"{after.name} is at version {after.version}: {name or 'every variable'} at "
        f"{', '.join(spec.station)} is {spec.flag} from {spec.start or 'the start'} to "
        f"{spec.end or 'further notice'}."
    )
    return Outcome([line], {"dataset": after.name, "version": after.version})
