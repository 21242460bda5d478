"""Calls for mypy to check in `make lint`. Since it reports an unused `ignore`, each must fail."""

from datetime import date
from pathlib import Path
from typing import assert_type

import pandas as pd

import vsray
from vsray.api.types import Regressor


def calls(frame: pd.DataFrame, regressor: Regressor) -> None:
    plan = vsray.select(frame, variable="no2", keep=5, start=date(2019, 1, 1), unit={"no2": "ppb"})
    assert_type(plan, vsray.Outcome)
    vsray.select("air", variable=["no2", "o3"], retire="30%", must_keep=[4, 8], store=Path("s"))
    vsray.select("air", variable="no2", keep=5, model=["ridge", regressor], start_from=plan)
    assert_type(vsray.predict(plan, [Path("a.csv"), "b.csv"], output="c.csv"), vsray.Outcome)
    vsray.compare(plan, "other")
    vsray.edge(plan, Path("model.onnx"))

    vsray.select("air", keep=5)  # type: ignore[call-arg]
    vsray.select("air", variable="no2", kept=5)  # type: ignore[call-arg]
    vsray.select("air", variable="no2", keep="five")  # type: ignore[arg-type]
    vsray.select("air", variable="no2", objective="least")  # type: ignore[arg-type]
    vsray.choose("air")  # type: ignore[attr-defined]
