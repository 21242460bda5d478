"""Delivering a filled record: to a file, or as a dataset of its own."""

from typing import Any

from vsray.commands.ingest.command import ingest
from vsray.data import output
from vsray.hashes import hashed
from vsray.results.outcome import Outcome
from vsray.specs import Impute, Ingest
from vsray.store.root import Store
from vsray.studies.impute.saving import check_saving, label_stem, pieces, stored_scope


def write(spec: Impute, outcome: Outcome, store: Store) -> Outcome:
    if spec.output:
        rows, _ = output.deliver(pieces(spec, outcome, store), spec.output)
        outcome = outcome.told(
            f"Wrote {rows:,} rows to {spec.output}.", rows=rows, output=spec.output
        )
    if spec.save_as:
        version = _save(spec, outcome, store)
        line = (
            f"Saved as the dataset {spec.save_as}. Its filled values are flagged, and no study "
            "uses them."
        )
        outcome = outcome.told(line, saved_as=spec.save_as, saved_version=version)
    return outcome


def _save(spec: Impute, outcome: Outcome, store: Store) -> int:
    """Ingest the filled record in place of any earlier filling, and return the version."""
    scope = stored_scope(spec, outcome, store)
    earlier = check_saving(spec, store.unpinned(), scope)
    with store.work() as work:
        file = work.scratch / f"{label_stem(scope)}{outcome.fingerprint[:12]}.parquet"
        output.deliver(pieces(spec, outcome, store), file.uri)
        request: dict[str, Any] = {
            "dataset": spec.save_as,
            "files": [file.uri],
            "timezone": scope.zone,
            "holidays": scope.holidays,
            "missing": ["none"],
            "unit": {scope.variable: scope.unit} if scope.unit else {},
        }
        listed = work.scratch / f"{label_stem(scope)}stations-{hashed(scope.variable)[:6]}.parquet"
        stations = scope.dataset.listed[scope.dataset.listed["station"].isin(scope.stations.index)]
        if not stations.empty:
            listed.write(stations.to_parquet(index=False))
            request["stations"] = [listed.uri]
        saved = ingest(Ingest.of(request), store, spec, supersedes={*earlier, listed.name})
    return int(saved.version)
