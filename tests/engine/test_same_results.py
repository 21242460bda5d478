"""Each study once on Ray and once inline, which must store the very same results."""

import pandas as pd
import pytest

import vsray
from tests.networks import node, places, streets
from vsray.studies.estimate.counts import trials

pytestmark = pytest.mark.ray

FLOW = {"variable": "traffic_flow"}
TIMINGS = ["training_seconds", "inference_ms", "memory_mb"]
DAMPING = """
from sklearn.ensemble import ExtraTreesRegressor

class Damped(ExtraTreesRegressor):
    def predict(self, features):
        return 0.9 * super().predict(features)
"""
STUDIES = {
    "info": lambda: vsray.info("town"),
    "density": lambda: vsray.density("town", **FLOW),
    "select": lambda: vsray.select("town", keep=3, **FLOW),
    "sites": lambda: vsray.estimate("town", grid=3, add=1, **FLOW),
    "counts": lambda: vsray.estimate("town", counts=streets()[24:72].add_prefix("at "), **FLOW),
    "rota": lambda: vsray.rota("plan", units=1),
    "backups": lambda: vsray.estimate("town", station="s01", model="ridge,ridge-mlp", **FLOW),
    "infer": lambda: vsray.infer("node", variable="o3", inputs="raw,temperature"),
    "impute": lambda: vsray.impute("town", **FLOW),
    "augment": lambda: vsray.augment(
        "town", generator="vae", settings="epochs=2", count=50, **FLOW
    ),
    "calibrate": lambda: vsray.calibrate("node", reference="o3", inputs="raw,temperature", folds=2),
    "refit": lambda: vsray.refit("plan", streets(days=35)[-168:]),
    "sweep": lambda: vsray.sweep(
        "town",
        models="gru",
        space={"epochs": 3, "epoch_rows": 1024, "hidden": 8, "rate": "0.00001..0.03"},
        search="optuna",
        augment="none,kde",
        seeds=0,
        trials=4,
        window=2,
        max_concurrent=1,
        **FLOW,
    ),
}


@pytest.fixture
def on_both(monkeypatch):
    """Calls a function with each engine, and returns what it gave on Ray and what inline."""

    def run(function):
        monkeypatch.setenv("VSRAY_ENGINE", "ray")
        on_ray = function("ray")
        monkeypatch.setenv("VSRAY_ENGINE", "inline")
        return on_ray, function("inline")

    return run


@pytest.mark.parametrize("study", STUDIES)
def test_a_study(town, on_both, monkeypatch, study):
    monkeypatch.setenv("VSRAY_ENGINE", "inline")
    monkeypatch.setattr(trials, "_TRIALS", 24)
    monkeypatch.setattr(trials, "_OTHER_TRIALS", 8)
    readings = node().rename_axis(columns="variable").stack().rename("value").reset_index()
    vsray.ingest("node", readings.assign(station="a"))

    def stored(engine):
        vsray.clean(cache=True)
        run = STUDIES[study]()
        names = [name for name in run.files if name != "report.html"]
        tables = {name: run.table(name[:-8]) for name in names if name.endswith(".parquet")}
        files = {name: run.stored.file(name).read() for name in names if name not in tables}
        vsray.clean(run.run)
        return tables, files

    (tables, files), (inline_tables, inline_files) = on_both(stored)
    assert tables
    assert files == inline_files
    assert list(tables) == list(inline_tables)
    for name, table in tables.items():
        pd.testing.assert_frame_equal(
            table.drop(columns=TIMINGS, errors="ignore"),
            inline_tables[name].drop(columns=TIMINGS, errors="ignore"),
            check_exact=True,
            obj=name,
        )


def test_a_users_regressor_which_the_workers_cannot_import(town, on_both, tmp_path, monkeypatch):
    (tmp_path / "damping.py").write_text(DAMPING)
    monkeypatch.syspath_prepend(tmp_path)
    model = "damping:Damped(n_estimators=2, max_depth=3)"

    def estimated(engine):
        run = vsray.estimate("town", station="s01", model=model, name=engine, **FLOW)
        with pytest.raises(vsray.UserError, match="--trust damping:Damped"):
            vsray.predict(run, town[-48:])
        return vsray.predict(run, town[-48:], trust="damping:Damped")

    pd.testing.assert_frame_equal(*on_both(estimated), check_exact=True)


def test_a_simulated_city_its_ingest_and_its_export(store, tmp_path, on_both):
    places(streets()).to_csv(tmp_path / "loops.csv", index=False)

    def exported(engine):
        city = tmp_path / engine
        vsray.simulate(stations=tmp_path / "loops.csv", months=1, output=city)
        vsray.ingest(engine, city / "*.zip")
        return vsray.export(engine, **FLOW)

    on_ray, inline = on_both(exported)
    assert len(on_ray) > 10_000
    pd.testing.assert_frame_equal(on_ray, inline, check_exact=True)
