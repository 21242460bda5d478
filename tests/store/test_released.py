"""A store that each released format's vsray wrote, of simulated streets, with what it answered."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

import vsray


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("format-*.tar.xz")))
def test_a_released_store_answers_as_it_did(archive, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    store = tmp_path / "store"
    assert set(vsray.runs(store=store)["run"]) == {"plan", "backup", "load"}
    answers = {
        run: vsray.predict(run, tmp_path / "later.csv", store=store)
        for run in ("plan", "backup", "load")
    }
    answers["export"] = vsray.export("town", variable="traffic_flow", store=store)
    for name, answer in answers.items():
        pd.testing.assert_frame_equal(
            answer, pd.read_parquet(tmp_path / f"{name}.parquet"), rtol=1e-4
        )
