"""Compare: runs' overall scores side by side, with a word where they cannot fairly be."""

import pandas as pd
import pyarrow as pa

from vsray.data import output
from vsray.errors import Caution, UserError, listing
from vsray.plans.comparison import compare_plans
from vsray.plans.stored_plan import StoredPlan
from vsray.report import plan_comparison
from vsray.report.words import figure
from vsray.results.outcome import Outcome, jsonable
from vsray.results.scores import CHOSEN
from vsray.specs import Compare
from vsray.store.root import Store
from vsray.store.runs import Run

_CHOSEN = "(chosen)"
_SHARED = ("study", "dataset", "variable", "step", "first", "last", "horizon")


def compare(spec: Compare, store: Store) -> Outcome:
    runs = [Run.open(store, name) for name in dict.fromkeys(spec.runs)]
    if bare := [run.manifest for run in runs if "scores.parquet" not in run.manifest.files]:
        raise UserError(f"{bare[0].name} is a {bare[0].study} run, which has no scores.")
    frame = pd.concat(map(_overall, runs), ignore_index=True)
    about = pd.DataFrame(map(_about, runs))
    lines = frame.to_string(index=False, na_rep="", float_format=figure).splitlines()
    differ = [name for name in about if about[name].astype(str).nunique(dropna=False) > 1]
    if differ:
        lines.append(
            Caution(
                f"These runs differ in {listing(differ)}, so their errors are not of the same "
                "readings."
            )
        )
    data = {"rows": frame.to_dict("records"), "differ_in": differ}
    if len(runs) > 1 and all("kept" in run.manifest.summary for run in runs):
        plans = [StoredPlan.open(store, run.manifest.name, "compare") for run in runs]
        result = compare_plans(plans, store)
        lines = plan_comparison.lines(result) + lines
        data |= result.summary()
        frame = frame.merge(result.plans.assign(method=_CHOSEN), "left")
    if spec.output:
        output.deliver([pa.Table.from_pandas(frame)], spec.output)
    return Outcome(lines, jsonable(data), frame)


def _overall(run: Run) -> pd.DataFrame:
    """Return a row for each variable and method: the run's choice, then the rest from the best."""
    scores = run.table("scores").query("station.isna() and period == 'test'")
    table = scores.pivot_table("value", ["run", "variable", "method"], "metric").reset_index()
    metrics = [name for name in ("mae", "rmse", "coverage", "ks", "frechet") if name in table]
    table = table.assign(
        method=table["method"].replace(CHOSEN, _CHOSEN), other=table["method"] != CHOSEN
    )
    table = table.sort_values(["variable", "other", *metrics[:1]]).rename_axis(columns=None)
    return table[["run", "variable", "method", *metrics]]


def _about(run: Run) -> dict[str, object]:
    known = run.manifest.model_dump() | run.manifest.summary
    stations = run.table("scores")["station"].dropna()
    return {name: known.get(name) for name in _SHARED} | {"stations": sorted(set(stations))}
