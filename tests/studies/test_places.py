"""`--covariates` either has an effect or is refused."""

import numpy as np
import pandas as pd
import pytest

from vsray.data.places import check_covariates
from vsray.errors import UserError
from vsray.modelling.models import candidates
from vsray.specs import Infer

STATIONS = pd.DataFrame(
    {"latitude": [40.0, 40.1], "longitude": [3.0, 3.1], "O3": ["X", None], "city": ["a", "a"]}
)


@pytest.mark.parametrize(
    ("covariate", "model", "message"),
    [
        ("no2", "kriging", "station column"),
        ("city", "kriging", "the same at every station"),
        ("o3", "auto", "only kriging"),
        ("o3", "idw", "only kriging"),
    ],
)
def test_covariates_without_effect_are_refused(covariate, model, message):
    with pytest.raises(UserError, match=message):
        check_covariates(STATIONS, [covariate], candidates([model]))


def test_kriging_uses_covariates_only_with_positions():
    check_covariates(STATIONS, ["o3"], candidates(["idw+kriging"]))
    unplaced = STATIONS.assign(latitude=np.nan)
    check_covariates(unplaced, ["o3"], candidates(["gru"]))
    with pytest.raises(UserError, match="positions"):
        check_covariates(unplaced, ["o3"], candidates(["idw+kriging"]))


def test_infer_has_no_use_for_covariates():
    with pytest.raises(UserError, match="--inputs"):
        Infer(dataset="air", variable="no2", inputs="o3", covariates="altitude")
