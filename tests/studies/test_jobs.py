import re
import sys
from pathlib import Path

import pandas as pd
import pytest

import vsray
from tests.networks import places, snapshot, streets
from vsray import UserError
from vsray.commands import demo
from vsray.commands.jobs import Job

ROOT = Path(__file__).parents[2]
JOB = """
steps:
  - ingest: {dataset: air, files: [data/*.csv], variable: no}
  - select: {dataset: air, variable: no, keep: 3, model: ridge, must-keep: [001], name: plan}
  - predict: {run: plan, dataset: air, start: 2023-01-20, output: out/estimates.csv}
  - flag: {dataset: air, station: s02, end: 2023-01-04, reason: moved}
"""


@pytest.fixture
def job(tmp_path, store):
    (tmp_path / "job/data").mkdir(parents=True)
    streets().rename(columns={"s01": "001"}).to_csv(tmp_path / "job/data/a.csv")
    (tmp_path / "job/job.yaml").write_text(JOB)
    return tmp_path / "job/job.yaml"


def test_a_job_runs_once_and_a_changed_step_needs_another_name(job, store):
    assert "001" in vsray.run(job).steps[1]["kept"]
    assert len(pd.read_csv(job.parent / "out/estimates.csv")) == 6 * 10 * 24
    before = snapshot(store)
    vsray.run(job)
    assert snapshot(store) == before
    job.write_text(JOB.replace("keep: 3", "keep: 4"))
    with pytest.raises(UserError, match=r"Step 2 .* such as plan-2"):
        vsray.run(job)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("keep: 3", "kep: 3", "Step 2: .* Did you mean 'keep'"),
        ("keep: 3", "keep: 3, keep: 4", "keep is given twice"),
        ("model: ridge", "model: rigde", "Did you mean 'ridge'"),
        ("- predict", "- forecast", "no command"),
        ("run: plan", "run: plann", "no run"),
        (", output: out/estimates.csv", "", "needs a file"),
        ("steps:", "step:", "steps"),
        ("data/*", "absent/*", "does not exist"),
    ],
)
def test_the_whole_file_is_checked_before_any_step(job, store, old, new, message):
    job.write_text(JOB.replace(old, new))
    with pytest.raises(UserError, match=message):
        vsray.run(job)
    assert not store.exists()


def test_the_documented_model_of_ones_own(job, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    (code,) = re.findall(
        r"```python\n(# least_squares.py.*?)```", (ROOT / "docs/python.md").read_text(), re.S
    )
    (job.parent / "least_squares.py").write_text(code)
    job.write_text(JOB.replace("model: ridge", "model: 'least_squares:LeastSquares'"))
    with pytest.raises(UserError, match="--trust least_squares:LeastSquares"):
        vsray.run(job)
    plan = vsray.show("plan")
    assert plan.mae < plan.profile_mae / 2
    assert (
        len(vsray.predict(plan, dataset="air", trust="least_squares:LeastSquares")) == 6 * 28 * 24
    )


@pytest.mark.parametrize("path", sorted(ROOT.glob("jobs/*.yaml")), ids=lambda path: path.name)
def test_the_projects_jobs_are_valid(path):
    full, quick = (Job.read(str(path), quick=each).steps for each in (False, True))
    assert 0 < len(quick) <= len(full)
    assert quick != full


def test_a_quick_run_has_its_own_options_and_names(job):
    job.write_text(
        JOB.replace("name: plan}", "name: plan, quick: {keep: 2}}").replace(
            "moved}", "moved, quick: skip}"
        )
    )
    _, plan, predicted = vsray.run(job, quick=True).steps
    assert (plan["run"], len(plan["kept"]), predicted["run"]) == ("plan-quick", 2, "plan-quick")


def test_a_simulated_city_is_seeded_and_reads_as_madrids(store, tmp_path):
    places(streets(20)).to_csv(tmp_path / "places.csv", index=False)
    options = {"stations": tmp_path / "places.csv", "sensors": 60, "start": "2019-12", "months": 2}
    made, again = (vsray.simulate(output=tmp_path / name, **options) for name in "ab")
    assert [Path(file).read_bytes() for file in made.files] == [
        Path(file).read_bytes() for file in again.files
    ]
    assert vsray.simulate(output=tmp_path / "a", **options).data == made.data
    read = vsray.ingest("city", tmp_path / "a/*.zip", stations=tmp_path / "a/stations")
    assert (read.zone, read.readings, read.unlisted_stations) == (
        "Europe/Madrid",
        4 * made.rows,
        [],
    )
    assert made.rows < 60 * 62 * 96
    pairs = vsray.density("city", variable="traffic_flow").table("pairs")
    assert (
        pairs["anomaly_correlation"].quantile(0.9)
        > pairs["anomaly_correlation"].quantile(0.1) + 0.2
    )


@pytest.mark.slow
def test_the_demo_can_be_repeated(cli, monkeypatch):
    monkeypatch.setattr(demo, "_AFTER_PANDEMIC", "2025-10")  # backtests take most of its time
    first, second = (cli("demo", "--json").json for _ in range(2))
    assert (len(first["kept"]), len(first["retired"]), second["run"]) == (8, 13, first["run"])
    assert first["mae"] < first["profile_mae"]
    assert (first["first"][:4], first["last"][:4]) == ("2025", "2026")
