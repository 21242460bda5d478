"""The text of `predict`."""

from vsray.errors import listing
from vsray.results.prediction import Prediction


def lines(result: Prediction) -> list[str]:
    place = f" in {result.output}" if result.output else ""
    said = [
        f"Estimated {len(result.sensors):,} sensors from {result.first} to {result.last}, every "
        f"{result.step}: {result.rows:,} rows{place}."
    ]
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
    for name, scores in result.scored.groupby("variable"):
        said.append(
            f"Against real readings of {name} at {len(scores):,} of them, the MAE is "
            f"{scores['mae'].mean():.3g} and the intervals hold {scores['coverage'].mean():.0%}."
        )
    return said + result.notes
