"""The one table of scores that every run has.

It has a row for each station, variable, method, period and metric. An overall score has no station,
and is always the plain mean of the stations' scores, however many readings each of them has.
"""

import pandas as pd

CHOSEN = "virtual"
"""The method that stands for whichever one a study chose."""
KEYS = ["station", "variable"]
_LABELS = ["variable", "method", "period", "metric"]


def score_rows(table: pd.DataFrame, period: str, method: str | None = None) -> pd.DataFrame:
    """Turn a table with a column for each metric into rows of scores.

    Its other columns are `station`, `variable` and, unless one is given here, `method`.
    """
    if method:
        table = table.assign(method=method)
    return table.melt([*KEYS, "method"], var_name="metric").assign(period=period)


def scores_table(*rows: pd.DataFrame) -> pd.DataFrame:
    """Return the stations' rows of scores, under their overall means."""
    scores = pd.concat(rows).dropna(subset="value").astype({"value": float})
    overall = scores.groupby(_LABELS, as_index=False)["value"].mean()
    return pd.concat([overall, scores], ignore_index=True)
