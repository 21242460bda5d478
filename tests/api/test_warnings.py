import warnings

import numpy as np
import pytest

import vsray
from tests.networks import streets
from vsray import VsrayWarning

FIFTH_WEEK = slice(28 * 24, None)
UNIT = {"unit": "traffic_flow=veh/h"}


def warned(function, *arguments, **options):
    """Return the text of each warning, all of which must be vsray's and point at this file."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", VsrayWarning)
        function(*arguments, **options)
    ours = [warning for warning in caught if warning.category is VsrayWarning]
    assert {warning.filename for warning in ours} <= {__file__}
    return [str(warning.message) for warning in ours]


def test_success_is_no_warning(town):
    assert warned(vsray.predict, "plan", town[FIFTH_WEEK], **UNIT) == []
    assert warned(vsray.export, "town", variable="traffic_flow") == []
    assert warned(vsray.compare, "plan") == []
    assert warned(vsray.runs) == []


def test_predict_warns_in_the_words_of_the_command_line(town, cli, tmp_path):
    plan = vsray.show("plan")
    stuck, silent, _ = plan.kept
    retired = town.columns.difference(plan.kept)[0]
    later = town[FIFTH_WEEK].assign(stranger=town["s00"])
    later.loc["2023-02-02":, stuck] = 5.0
    later.loc["2023-01-31", silent] = np.nan
    later[retired] *= 2
    later.to_csv(tmp_path / "later.csv")

    said = warned(vsray.predict, plan, tmp_path / "later.csv")
    printed = cli("predict", "plan", tmp_path / "later.csv", "-o", tmp_path / "out.csv").out
    plain = [line for line in printed.splitlines() if line not in said]
    assert set(said) < set(printed.splitlines())
    assert [line.split()[0] for line in plain] == ["Estimated", "Against"]
    for words in ("unknown stations: stranger", "while stuck", "missing", f"promise: {retired}"):
        assert any(words in line for line in said), words


def test_a_study_warns_of_how_its_dataframe_was_read(store):
    frame = streets(stations=3, days=8) / 10
    (said,) = warned(vsray.density, frame, variable="no2")
    assert said.startswith("No unit was stated")
    assert warned(vsray.density, frame, variable="no2", unit="no2=ppb") == []


def test_a_study_that_was_done_already_warns_again(town):
    later = town[FIFTH_WEEK].copy()
    later.iloc[:3] = -5
    first, second = (warned(vsray.refit, "plan", later[:40], **UNIT) for _ in range(2))
    assert "invalid" in first[0]
    assert second == first


def test_a_job_warns_of_its_steps(store, tmp_path):
    (streets(stations=2, days=2) / 10).to_csv(tmp_path / "air.csv")
    job = tmp_path / "job.yaml"
    job.write_text("steps:\n  - ingest: {dataset: air, files: air.csv, variable: no2}\n")
    with pytest.warns(VsrayWarning, match="^No unit was stated"):
        vsray.run(job)
