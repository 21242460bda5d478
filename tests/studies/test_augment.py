import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import vsray
from tests.networks import panel_of, streets
from vsray import UserError
from vsray.evaluation import fidelity
from vsray.evaluation.splitters import EveryFourthStretch


def test_windows_are_bounded_marked_and_compared(cli, tmp_path):
    flow = streets(stations=3, days=56).stack().rename_axis(["time", "station"])
    vsray.ingest(
        "town",
        pd.DataFrame(
            {"humidity": (flow / 8).clip(0, 100), "wind_direction": (flow / 10 - 40) % 360}
        ),
    )
    options = [
        "--generator",
        "vae",
        "--settings",
        "epochs=5",
        "--count",
        200,
        "--window",
        "12h",
        "--train-from",
        "ridge",
    ]
    found = cli(
        "augment",
        "town",
        "--variable",
        "humidity,wind_direction",
        *options,
        "-o",
        tmp_path / "made.csv",
        "--json",
    ).json
    rows = pd.read_csv(tmp_path / "made.csv")
    assert len(rows) == 200 * 12 * 2
    assert set(rows["source"]) == {"synthetic"}
    humidity, direction = (own["value"] for _, own in rows.groupby("variable"))
    assert humidity.between(0, 100).all()
    assert direction.between(0, 360).all()
    assert direction.between(150, 280).mean() < 0.02
    assert max(found[side]["ks"] for side in ("synthetic", "real")) < 0.15
    for name in ("autocorrelation", "cross_correlation"):
        assert found["synthetic"][name] < found["real"][name] + 0.1
    assert vsray.ingest("made", tmp_path / "made.csv").flagged == {"synthetic": len(rows)}


def test_near_copies_are_named(town):
    run = vsray.augment(
        "town", variable="traffic_flow", generator="kde", settings={"smoothing": 0.01}
    )
    assert "copies" in run.finding[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 500}, "does not suit"),
        ({"settings": "epoch=3"}, "Did you mean 'epochs'"),
        ({"generator": "none"}, "no generator"),
    ],
)
def test_mistakes_are_named(town, options, message):
    with pytest.raises(UserError, match=message):
        vsray.augment("town", variable="traffic_flow", **options)


def test_the_measures_agree_with_their_formulas():
    random = np.random.default_rng(0)
    first, second = random.normal(size=(300, 3, 2)), random.normal(1, 2, (200, 3, 2)).cumsum(axis=1)
    (a, left), (b, right) = (
        (x.mean(axis=0), np.cov(x.T, bias=True))
        for x in (first.reshape(-1, 6), second.reshape(-1, 6))
    )
    expected = np.sum((a - b) ** 2) + np.trace(left + right - 2 * linalg.sqrtm(left @ right)).real
    assert fidelity.frechet(first, second) == pytest.approx(expected / 6)
    late, early = np.array([[0.0, 0, 1, 2]]).T, np.array([[0.0, 1, 2, 2]]).T
    assert fidelity.dtw(late, early) == 0
    assert fidelity.dtw(late, early + np.c_[[0, 0, 0, 3]]) == 3
    np.testing.assert_allclose(fidelity.closeness(first[:5] + 0.01, first), 0.01, rtol=1e-4)


def test_a_quarter_of_every_season_is_held_out():
    panel = panel_of(streets(stations=2, days=32))
    (fold,) = EveryFourthStretch(48).test(panel)
    assert (fold.training.mask != fold.held_out.mask).all()
    assert fold.held_out.mask.reshape(4, -1).mean(axis=1).tolist() == [0.25] * 4
