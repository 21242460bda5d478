"""Stations' positions and traits, as spatial models take them."""

from collections.abc import Sequence

import pandas as pd

from vsray.errors import UserError, listing, unknown
from vsray.methods.sequence import NETWORKS
from vsray.modelling.protocols import Model
from vsray.network.stations import POSITION
from vsray.network.variables import folded

_MOST_KINDS = 12
_TYPE = r"(?i)typ|tipo|kind|category|classification"


def traits_of(stations: pd.DataFrame, covariates: Sequence[str] | None) -> list[str]:
    """Return the columns that `--covariates` names. By default that is altitude, if listed."""
    columns = {folded(name): name for name in stations if name not in POSITION}
    for name in covariates or ():
        if folded(name) not in columns:
            raise unknown("station column", name, columns.values())
    return [
        columns[folded(name)]
        for name in (["altitude"] if covariates is None else covariates)
        if folded(name) in columns
    ]


def kinds_of(stations: pd.DataFrame) -> list[str]:
    """Return the columns that are headed as a type, and sort the stations into a few kinds.

    Any other text, such as the kind of street in an address, would be fitted by chance.
    """
    counts = stations.select_dtypes(exclude="number").filter(regex=_TYPE).nunique()
    return list(counts.index[counts.between(2, min(_MOST_KINDS, len(stations) // 3))])


def places_of(stations: pd.DataFrame, covariates: Sequence[str] | None) -> pd.DataFrame:
    """Return the position and the traits as numbers, with an indicator for each value of a text."""
    table = stations[[*POSITION, *traits_of(stations, covariates)]]
    kinds = table.select_dtypes(exclude="number").nunique()
    if (kinds > _MOST_KINDS).any():
        raise UserError(
            f"--covariates: {kinds.idxmax()} is text with over {_MOST_KINDS} different values. "
            "Leave it out."
        )
    return pd.get_dummies(table).astype(float)


def check_covariates(
    stations: pd.DataFrame, covariates: Sequence[str] | None, models: Sequence[Model]
) -> None:
    """Refuse `--covariates` that could have no effect on these models at these stations."""
    if not covariates:
        return
    for name in traits_of(stations, covariates):
        if stations[name].nunique(dropna=False) < 2:
            raise UserError(f"--covariates: {name} is the same at every station. Leave it out.")
    singles = [each for model in models for each in model.members]
    if any(each.name in NETWORKS for each in singles):
        return
    if all(not each.name.startswith("kriging") for each in singles):
        raise UserError(
            "--covariates names columns of the station list, which only kriging and the sequence "
            f"networks use. The models here are {listing(model.name for model in models)}. Add "
            "one with --model, as in auto,kriging, or leave --covariates out."
        )
    if stations["latitude"].isna().all():
        raise UserError(
            "--covariates is for kriging, which needs the stations' positions. Add them with "
            "`vsray ingest DATASET --stations FILE`."
        )


def require_positions(models: Sequence[Model], places: pd.DataFrame) -> None:
    spatial = [each.name for model in models for each in model.members if each.needs_positions]
    if spatial and (unplaced := places.index[places["latitude"].isna()]).size:
        raise UserError(
            f"The model {spatial[0]} needs positions, and these stations have none: "
            f"{listing(unplaced)}. Add them with `vsray ingest DATASET --stations FILE`, or leave "
            "those stations out with --where."
        )
