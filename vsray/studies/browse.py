"""Looking into the store and tidying it. None of this starts Ray."""

import pandas as pd

from vsray.errors import UserError
from vsray.locations import Location
from vsray.network.clock import MINUTE, SECOND, parse_duration
from vsray.store import cleaning, queries
from vsray.store.root import Store
from vsray.store.runs import MANIFEST, Run, all_runs
from vsray.studies import output
from vsray.studies.outcome import Outcome, jsonable, of_run
from vsray.studies.specs import Clean, Runs, Show, Sql


def runs(spec: Runs, store: Store) -> Outcome:
    rows = list(map(queries.overview, all_runs(store)))
    frame = pd.DataFrame(
        rows, columns=["run", "study", "dataset", "variable", "created", "finding"]
    )
    lines = [
        line
        for row in rows
        for line in (
            f"{row['run']}  ({row['study']} on {row['dataset']}, {str(row['created'])[:16]} UTC)",
            f"  {row['finding']}",
        )
    ]
    return Outcome(
        lines or [f"There are no runs in {store.root}."],
        {"runs": [row | {"name": row["run"]} for row in rows]},
        frame,
    )


def show(spec: Show, store: Store) -> Outcome:
    run = Run.open(store, spec.run)
    outcome = of_run(run)
    if spec.output is None:
        return outcome
    folder = Location.parse(spec.output)
    sources = {name: run.file(name) for name in run.manifest.files} | {
        MANIFEST: run.location / MANIFEST
    }
    # The manifest is compared first, and names the files that an earlier download put there.
    ours = (folder / MANIFEST).exists() and (folder / MANIFEST).read() == sources[MANIFEST].read()
    if not ours and (there := [name for name in sources if (folder / name).exists()]):
        raise UserError(f"{folder / there[0]} exists and is not this run's. Name another folder.")
    for name in [MANIFEST, *run.manifest.files]:
        (folder / name).copy_from(sources[name])
    lines = [*outcome.lines[:-1], f"Report: {folder / 'report.html'}"]
    return Outcome(lines, outcome.data | {"output": folder.uri}, stored=run)


def sql(spec: Sql, store: Store) -> Outcome:
    output.check_destination(spec.output)
    table = queries.query(store, spec.query)
    if spec.output:
        rows, _ = output.deliver([table], spec.output)
        return Outcome(
            [f"Wrote {rows:,} rows to {spec.output}."], {"rows": rows, "output": spec.output}
        )
    frame = table.to_pandas()
    text = frame.to_string(index=False, max_rows=200, na_rep="") if len(frame) else "No rows."
    data = {"columns": table.column_names, "rows": jsonable(table.to_pylist())}
    return Outcome(text.splitlines(), data, frame)


def clean(spec: Clean, store: Store) -> Outcome:
    silence = parse_duration(spec.silent_for)
    if silence < MINUTE:
        raise UserError(
            "--silent-for must be at least 1min, or a live job could be taken for dead."
        )
    doomed = [Run.open(store, name) for name in spec.runs]
    left = cleaning.leftovers(store, silence / SECOND, spec.cache)
    left.folders.extend(cleaning.sweep_folders(store, doomed, spec.cache and not left.live_jobs))
    folders = [*left.folders, *(run.location / run.manifest.folder for run in doomed)]
    size = sum(info.size for folder in folders for info in folder.files().values())
    if not spec.dry_run:
        for run in doomed:
            cleaning.delete_run(run)
        for folder in left.folders:
            cleaning.remove(store, folder)
    verb = "Would delete" if spec.dry_run else "Deleted"
    lines = [
        f"{verb} {len(doomed)} runs and {len(left.folders)} other folders: {size / 2**20:,.1f} MiB."
    ]
    if left.live_jobs:
        lines.append(
            f"Spared the files of {left.live_jobs} jobs heard from in the last {spec.silent_for}, "
            "and the cache."
        )
    data = {
        "runs": list(spec.runs),
        "folders": [folder.uri for folder in left.folders],
        "bytes": size,
    }
    return Outcome(lines, data | {"live_jobs": left.live_jobs, "dry_run": spec.dry_run})
