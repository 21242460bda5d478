"""The text of `predict`."""

from vsray.errors import Caution, listing
from vsray.modelling.promise import WORSE_THAN_PLANNED
from vsray.report.words import figure
from vsray.results.prediction import Prediction


def lines(result: Prediction) -> list[str]:
    place = f" in {result.output}" if result.output else ""
    how = f"as means over {result.average}" if result.average else f"every {result.step}"
    said = [
        f"Estimated {len(result.sensors):,} sensors from {result.first} to {result.last}, {how}: "
        f"{result.rows:,} rows{place}."
    ]
    said += map(Caution, _faults(result))
    for name, scores in result.scored.groupby("variable"):
        said.append(
            f"Against real readings of {name} at {len(scores):,} of them, the MAE is "
            f"{scores['mae'].mean():.3g} and the intervals hold {scores['coverage'].mean():.0%}."
        )
    return said + _years(result) + result.notes


def _faults(result: Prediction) -> list[str]:
    said = []
    if result.partial:
        said.append(
            f"The input has only a part of the {result.average} from "
            f"{listing(start[:10] for start in result.partial)}. See the column `capture`."
        )
    if result.average and not result.knows_means:
        said.append(
            "This run does not know how far its errors cancel in a mean. So these intervals are as "
            "wide as those of single steps, which is likely too wide."
        )
    if result.silent:
        worst = sorted(result.silent.items(), key=lambda item: -item[1])
        shares = listing(f"{station} ({share:.1%})" for station, share in worst)
        said.append(f"The intervals are wider where inputs are missing: {shares}.")
    if result.outside:
        said.append(
            f"At {result.outside:,} steps an input lies outside the range of the collocation, so "
            "the stated error does not hold there. The column `outside` marks them."
        )
    if result.masked:
        said.append(f"{result.masked:,} readings were invalid, and were not used.")
    if unknown := result.unknown_stations:
        said.append(f"Ignored {len(unknown):,} unknown stations: {listing(unknown)}.")
    return said


def _years(result: Prediction) -> list[str]:
    """Set each year's errors beside the promise, and name the stations that are far above it."""
    said = []
    for year in result.years.dropna(subset="expected_mae").itertuples():
        text = (
            f"In {year.year}, the MAE of {year.variable} is {figure(year.mae)} where the plan "
            f"expected {figure(year.expected_mae)}, and the intervals hold {year.coverage:.0%}."
        )
        sensors = result.by_year.query("year == @year.year and variable == @year.variable")
        times = (sensors["mae"] / sensors["expected_mae"]).sort_values(ascending=False)
        if len(worse := times[times > WORSE_THAN_PLANNED]):
            named = listing(f"{station} ({ratio:.1f} times)" for station, ratio in worse.items())
            text = Caution(f"{text} Far above its promise: {named}.")
        said.append(text)
    return said
