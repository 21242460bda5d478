"""Looking into the store and tidying it. None of this starts Ray."""

import pandas as pd

from vsray.data import output
from vsray.errors import Caution, UserError
from vsray.locations import Location
from vsray.network.clock import MINUTE, SECOND, parse_duration
from vsray.results.outcome import Outcome, jsonable, of_run
from vsray.specs import Clean, Runs, Show, Sql
from vsray.store import cleaning, queries
from vsray.store.root import Store
from vsray.store.runs import MANIFEST, Listing, Run


def runs(spec: Runs, store: Store) -> Outcome:
    listing = Listing.of(store)
    damaged = list(map(Caution, listing.damaged.values()))
    rows = list(map(queries.overview, listing.runs))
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
        lines + damaged or [f"There are no runs in {store.root}."],
        {"runs": [row | {"name": row["run"]} for row in rows], "damaged": damaged},
        frame,
    )


def show(spec: Show, store: Store) -> Outcome:
    run = Run.open(store, spec.run)
    run.check()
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
    table, damaged = queries.query(store, spec.query)
    left_out = [Caution(f"Left out: {message}") for message in damaged]
    if spec.output:
        rows, _ = output.deliver([table], spec.output)
        data = {"rows": rows, "output": spec.output, "damaged": damaged}
        return Outcome([f"Wrote {rows:,} rows to {spec.output}.", *left_out], data)
    frame = table.to_pandas()
    text = frame.to_string(index=False, max_rows=200, na_rep="") if len(frame) else "No rows."
    data = {"columns": table.column_names, "rows": jsonable(table.to_pylist()), "damaged": damaged}
    return Outcome(text.splitlines() + left_out, data, frame)


def clean(spec: Clean, store: Store) -> Outcome:
    silence = parse_duration(spec.silent_for)
    if silence < MINUTE:
        raise UserError(
            "--silent-for must be at least 1min, or a live job could be taken for dead."
        )
    listing = Listing.of(store)
    doomed = list(dict.fromkeys(spec.runs))
    for name in doomed:
        if name not in listing.names:
            raise listing.unknown(store, name)
    left = cleaning.leftovers(store, silence / SECOND, spec.cache)
    folders = (
        cleaning.sweep_folders(store, doomed, spec.cache and not left.live_jobs) + left.folders
    )
    of_runs = [folder for name in doomed for folder in cleaning.run_folders(store, name)]
    size = cleaning.size_of(folders + of_runs)
    if not spec.dry_run:
        for name in doomed:
            cleaning.delete_run(store, name)
        for folder in folders:
            cleaning.remove(store, folder)
    verb = "Would delete" if spec.dry_run else "Deleted"
    lines = [
        f"{verb} {len(doomed)} runs and {len(folders)} other folders: {size / 2**20:,.1f} MiB."
    ]
    if left.live_jobs:
        lines.append(
            f"Spared the files of {left.live_jobs} jobs heard from in the last {spec.silent_for}, "
            "and the cache."
        )
    gone = [listing.damaged.get(name) for name in doomed]
    spared = [message for message in left.spared if message not in gone]
    lines += [Caution(f"Left alone: {message}") for message in spared]
    data = {
        "runs": list(spec.runs),
        "folders": [folder.uri for folder in folders],
        "bytes": size,
        "live_jobs": left.live_jobs,
        "damaged": spared,
        "dry_run": spec.dry_run,
    }
    return Outcome(lines, data)
