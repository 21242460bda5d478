"""The lists in the JSON of `monitor`, as DataFrames."""

from typing import Any

import pandas as pd

_DATE = "datetime64[us]"
_SENSOR = {"station": "str", "variable": "str"}
_ALERT = {
    **_SENSOR,
    "kind": "str",
    "state": "str",
    "since": _DATE,
    "detected": _DATE,
    "ended": _DATE,
    "size": "float64",
    "acknowledged": "bool",
    "reason": "str",
    "message": "str",
}
_COLUMNS = {
    "alerts": _ALERT,
    "outages": _ALERT,
    "sensors": {
        **_SENSOR,
        "reporting": "float64",
        "smallest_drift": "float64",
        "drift_unit": "str",
    },
    "spot_checks": {
        **_SENSOR,
        "readings": "int64",
        **dict.fromkeys(("mae", "bias", "coverage", "planned_mae"), "float64"),
        "verdict": "str",
    },
    "measure_next": {**_SENSOR, "why": "str"},
}
"""The columns that each table has even when it is empty, with their types."""


def tables_of(summary: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """Return a table for each list. A key that `_COLUMNS` lacks becomes a further column."""
    tables = {}
    for name, types in _COLUMNS.items():
        table = pd.DataFrame(summary[name])
        columns = list(dict.fromkeys([*types, *table.columns]))
        tables[name] = table.reindex(columns=columns).astype(types)
    return tables
