import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import vsray
from tests.networks import panel_of, snapshot, streets, wide
from vsray import UserError
from vsray.methods import geometry
from vsray.modelling.models import FOR_BACKUPS, candidates
from vsray.results.estimation import Strategy
from vsray.studies.estimate import additions, backups

TIME = streets().index
TEMPERATURE = {"variable": "temperature"}


def valley(count, seed=0):
    """Simulated temperatures, which vary smoothly and fall with altitude; and the stations."""
    random = np.random.default_rng(seed)
    spots, altitude = random.uniform(0, 0.2, (count, 2)), random.uniform(500, 1100, count)
    field = random.multivariate_normal(
        np.zeros(count), np.exp(-cdist(spots, spots) / 0.3), len(TIME)
    )
    weather = 20 + 5 * np.sin(np.arange(len(TIME)) / 12 * np.pi) + random.normal(0, 2, len(TIME))
    ids = [f"t{n:02}" for n in range(count)]
    stations = pd.DataFrame(
        {
            "station": ids,
            "latitude": 40 + spots[:, 0],
            "longitude": spots[:, 1],
            "altitude": altitude,
        }
    )
    return pd.DataFrame(weather[:, None] + field - 0.0065 * altitude, TIME, ids), stations


@pytest.fixture
def hidden(store):
    """Four stations that the dataset `weather` lacks: their readings and positions."""
    frame, stations = valley(22)
    known = frame.iloc[:, 4:].mask(np.random.default_rng(0).random((len(TIME), 18)) < 0.05)
    known.iloc[100:103] = np.nan
    vsray.ingest("weather", known, stations=stations[4:], **TEMPERATURE)
    return frame.iloc[:, :4], stations[:4]


def test_sites_get_series_with_honest_errors(hidden, tmp_path):
    truth, sites = hidden
    run = vsray.estimate("weather", sites=sites, output=tmp_path / "out.parquet", **TEMPERATURE)
    rows = pd.read_parquet(tmp_path / "out.parquet")
    error, width = (wide(rows) - truth).abs(), wide(rows, "upper") - wide(rows, "lower")
    assert "kriging" in run.model
    assert error.notna().all().all()
    assert error.mean().mean() == pytest.approx(run.mae, rel=0.4)
    assert run.mae < run.methods["idw"] / 1.5
    assert run.coverage == pytest.approx(0.9, abs=0.04)
    assert (error <= width / 2).mean().mean() > 0.8
    assert (width[100:103] > 3 * width.median()).all().all()
    np.testing.assert_allclose(wide(vsray.predict(run, dataset="weather")), wide(rows), atol=1e-3)


def test_a_twin_is_left_out_with_its_station(store):
    frame, stations = valley(10)
    alone = vsray.estimate(frame, stations=stations, grid=2, model="idw", **TEMPERATURE)
    twins = pd.concat([stations, stations.assign(station=stations["station"] + "b")])
    doubled = vsray.estimate(
        frame.join(frame.add_suffix("b") + 0.01), stations=twins, grid=2, model="idw", **TEMPERATURE
    )
    assert doubled.mae == pytest.approx(alone.mae, rel=0.02)


@pytest.mark.slow
def test_far_sites_are_marked_and_less_certain(hidden):
    sites = hidden[1].assign(latitude=[40.1, 40.1, 40.1, 47], altitude=[700, 700, 3000, 700])
    run = vsray.estimate("weather", sites=sites, **TEMPERATURE)
    widths = run.table("sites")["half_width"]
    assert run.outside == ["t02", "t03"]
    assert widths[3] > 3 * widths[0]


def test_a_filtered_frame_of_sites_keeps_its_ids(hidden):
    sites = hidden[1].rename(columns={"station": "Site ID"}).iloc[[0, 1, 3]]
    run = vsray.estimate("weather", sites=sites, model="idw", **TEMPERATURE)
    assert list(run.table("sites")["station"]) == list(sites["Site ID"])


@pytest.mark.slow
def test_a_grid_over_a_large_network_is_served_in_groups(store, monkeypatch):
    monkeypatch.setattr(geometry, "MOST_STATIONS", 24)
    frame, stations = valley(70)
    run = vsray.estimate(
        frame, stations=stations, grid="2km", model="idw+kriging", fusion="kl", **TEMPERATURE
    )
    cells, parts = run.table("sites"), run.stored.predictor().parts
    assert np.diff(np.unique(cells["latitude"])) == pytest.approx(2 / 111.195, rel=1e-3)
    assert (len(parts) > 2, max(len(part.inputs) for part in parts) <= 24) == (True, True)
    assert sum(len(part.targets) for part in parts) == len(cells) == run.sites
    assert run.covariates == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {
                "sites": pd.DataFrame(
                    {"station": ["a", "b"], "latitude": [40, None], "longitude": [0, 0]}
                )
            },
            "longitude: b",
        ),
        ({"grid": 5, "model": "ridge"}, "needs a history"),
        ({"grid": 5, "covariates": "altitude"}, "not every site has altitude"),
        ({"grid": "1m"}, "the limit is"),
        ({"grid": 5, "station": "t05"}, "exactly one"),
        ({"station": "t5"}, "Did you mean"),
        ({"station": "t05", "end": "2023-01-03"}, "No backup"),
    ],
)
def test_bad_requests(hidden, store, options, message):
    before = snapshot(store)
    with pytest.raises(UserError, match=message):
        vsray.estimate("weather", **TEMPERATURE, **options)
    assert snapshot(store) == before


@pytest.mark.parametrize(
    ("study", "options"), [("estimate", {"grid": 5}), ("select", {"keep": 3, "model": "idw"})]
)
def test_spatial_models_need_positions(store, study, options):
    with pytest.raises(UserError, match="--stations FILE"):
        getattr(vsray, study)(streets(), variable="traffic_flow", **options)


@pytest.mark.slow
def test_a_backup_ranks_every_method_and_never_reads_its_own_station(hidden):
    run = vsray.estimate("weather", station="t05")
    methods = run.table("methods").set_index("method")
    assert tuple(methods.index) == FOR_BACKUPS
    assert methods[["mae", "kl", "ks", "histogram_correlation"]].notna().all().all()
    assert run.mae < 1.15 * methods["mae"].min() < run.profile_mae / 2
    assert run.table("weights").groupby("fusion")["weight"].sum().tolist() == pytest.approx([1] * 4)
    live = valley(22)[0].iloc[:, 4:]
    pd.testing.assert_frame_equal(
        vsray.predict(run, live), vsray.predict(run, live.assign(t05=np.nan))
    )


def test_all_stations_and_variables_with_directions_in_degrees(store):
    frame, stations = valley(5)
    random = np.random.default_rng(0)
    wind = (
        frame * 0 + random.normal(0, 50, (len(TIME), 1)) + random.normal(0, 5, frame.shape)
    ) % 360
    rows = pd.concat(
        {"temperature": frame.stack(), "wind_direction": wind.stack()}, axis=1
    ).rename_axis(["time", "station"])
    run = vsray.estimate(rows, stations=stations, station="all", model="idw,ridge,idw+ridge")
    assert (run.backups, run.variables["wind_direction"]["unit"]) == (10, "°")
    assert run.variables["wind_direction"]["mae"] < 6
    assert vsray.predict(run, rows).groupby("variable").size().tolist() == [frame.size] * 2


@pytest.mark.parametrize(
    "model", ["kriging", "kl-copula-kde", pytest.param("sparse-gp", marks=pytest.mark.exhaustive)]
)
@pytest.mark.slow
def test_select_takes_the_same_models(hidden, model):
    plan = vsray.select("weather", keep=8, model=model, **TEMPERATURE)
    assert plan.models == {model: 10}
    assert plan.mae < plan.profile_mae / 2
    assert vsray.predict(plan, dataset="weather")["value"].notna().all()


@pytest.mark.parametrize(
    ("row", "message"),
    [("Old Mill,40.2,0.1", "more than once: Old Mill"), ("City Park,,", "City Park")],
)
def test_no_site_is_lost_in_silence(hidden, tmp_path, row, message):
    sites = tmp_path / "sites.csv"
    sites.write_text(f"name,latitude,longitude\nOld Mill,40.1,0.1\nQuay,40.1,0.15\n{row}\n")
    with pytest.raises(UserError, match=message):
        vsray.estimate("weather", sites=sites, **TEMPERATURE)


def test_a_site_is_not_scored_against_a_station_that_shares_its_id(hidden, tmp_path):
    sites = hidden[1].assign(station=["t05", "t06", "x", "y"], name=np.nan)
    run = vsray.estimate("weather", sites=sites, model="idw", **TEMPERATURE)
    assert "scores" not in vsray.predict(run, dataset="weather", output=tmp_path / "out.csv").data


def test_a_silent_station_next_door_does_not_blind_a_site(store):
    frame, stations = valley(12)
    frame.iloc[100:, 0] = np.nan
    sites = stations[:2].assign(station=["by-silent", "by-working"])
    run = vsray.estimate(frame, stations=stations, sites=sites, model="idw", **TEMPERATURE)
    by_silent, by_working = run.table("sites")["half_width"]
    assert by_silent < 1.2 * by_working


def test_a_map_of_one_hour(hidden):
    hour = TIME[50].isoformat()
    run = vsray.estimate("weather", grid=4, start=hour, end=hour, **TEMPERATURE)
    readings = valley(22)[0].iloc[50]
    assert run.table("sites")["mean"].between(readings.min() - 1, readings.max() + 1).all()


def test_dry_gauges_count_in_a_map_of_rain(store):
    frame, stations = valley(8)
    rain = frame * 0
    rain.iloc[-5:, :2] = 4
    run = vsray.estimate(rain, stations=stations, grid=3, variable="precipitation")
    assert run.stations == 8


def test_a_rare_variable_does_not_coarsen_the_other_backups(store, tmp_path):
    frame, stations = valley(4)
    vsray.ingest("weather", frame, stations=stations, **TEMPERATURE)
    vsray.ingest("weather", frame.abs() / 4, variable="wind_speed")
    vsray.ingest("weather", frame.abs().resample("D").mean(), variable="pm10")
    run = vsray.estimate("weather", station="t00", model="ridge")
    assert (run.step, sorted(run.variables)) == ("1h", ["temperature", "wind_speed"])
    assert "pm10" in " ".join(run.finding)
    scored = vsray.predict(run, dataset="weather", output=tmp_path / "out.csv").data
    assert "mae" not in scored
    assert [row["variable"] for row in scored["scores"]] == ["temperature", "wind_speed"]


def test_gappy_neighbours_are_better_than_none(store):
    frame, _ = valley(6)
    frame.iloc[: len(frame) // 2, 1:] = np.nan
    run = vsray.estimate(frame, station="t00", model="ridge", **TEMPERATURE)
    assert run.mae < run.profile_mae / 1.5


def test_a_late_joiner_is_likened_to_the_others_at_the_steps_that_they_share():
    frame = streets(6, days=70)
    late = frame[["s00"]].mask(np.arange(len(frame))[:, None] < 0.7 * len(frame))
    similarity = backups.similarities(panel_of(late), panel_of(frame.iloc[:, 1:]))["s00"]
    assert similarity["s03"] > 0.7 > similarity.drop("s03").max()


def test_a_backup_is_chosen_over_all_the_time_before_its_test_and_never_on_it():
    frame = streets(4, days=70, groups=1)
    test = np.arange(len(frame)) >= 0.8 * len(frame)
    # The neighbours are silent in the two weeks before the test, so the profile would win there.
    frame.iloc[1008:1344, 1:] = np.nan
    models = candidates(["profile", "ridge"])
    honest, spoiled = (
        backups.back_up(models, 0, panel_of(readings), None)[1]
        for readings in (frame, frame.assign(s00=frame["s00"].mask(test, 1)))
    )
    assert honest.targets["model"].item() == spoiled.targets["model"].item() == "ridge"
    assert honest.methods["validation_mae"].equals(spoiled.methods["validation_mae"])


def test_new_sensors_go_where_there_are_none_and_the_choice_is_tested(store, monkeypatch):
    monkeypatch.setattr(additions, "_SPLITS", 4)
    frame, stations = valley(40)
    west = stations[stations["longitude"] < 0.1].drop(columns="altitude")
    sites = valley(30, seed=1)[1].assign(station=lambda table: "at " + table["station"])
    options = {"stations": west, "sites": sites, "model": "idw", **TEMPERATURE}
    run = vsray.estimate(frame[west["station"]][:100], add=2, **options)
    assert (run.table("additions")["longitude"] > 0.1).all()
    assert run.gains[0] > run.gains[1] > 0
    assert list(run.placement) == list(Strategy)
    with pytest.raises(UserError, match="more sites than that"):
        vsray.estimate(frame[west["station"]][:100], add=30, **options)


def test_a_sites_type_tells_its_offset_and_its_mean_has_an_interval(store, tmp_path):
    frame, stations = valley(20)
    frame += 0.0065 * stations["altitude"].to_numpy() + 3 * (np.arange(20) % 2)
    stations = stations.drop(columns="altitude").assign(type=["park", "street"] * 10)
    stations["address"] = ["Avenue", "Avenue", "Square", "Square"] * 5
    options = {"stations": stations[4:], "sites": stations[:4], "model": "kriging-offsets"}
    output = {"average": "1y", "output": tmp_path / "means.csv"}
    run = vsray.estimate(frame.iloc[:, 4:], **options, **output, **TEMPERATURE)
    means = pd.read_csv(tmp_path / "means.csv").set_index("station").sort_index()
    assert run.covariates == ["type"]
    np.testing.assert_allclose(means["value"], frame.iloc[:, :4].mean(), atol=0.3)
    assert (means["upper"] - means["lower"] < run.table("sites")["half_width"].min()).all()
