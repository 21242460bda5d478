"""netCDF files of time series, by the CF conventions: a row for each time and station."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from vsray.errors import UserError, listing
from vsray.network import units
from vsray.network.variables import folded, is_known
from vsray.sources import limits
from vsray.sources.sheets import HEAD_ROWS, Cells, NoTable, Row, Sheet, as_text

_ROWS = 2**19
_STATION = ("station", "stationid", "stationname", "site", "siteid")
_POSITION = {"lat": "latitude", "lon": "longitude", "alt": "altitude"}
_STANDARD_NAMES = {
    "air_temperature": "temperature",
    "dew_point_temperature": "dew_point",
    "relative_humidity": "humidity",
    "air_pressure": "pressure",
    "surface_air_pressure": "pressure",
    "air_pressure_at_mean_sea_level": "sea_level_pressure",
    "wind_speed": "wind_speed",
    "wind_speed_of_gust": "wind_gust",
    "wind_from_direction": "wind_direction",
    "precipitation_amount": "precipitation",
    "mass_concentration_of_nitrogen_dioxide_in_air": "no2",
    "mass_concentration_of_ozone_in_air": "o3",
    "mass_concentration_of_pm2p5_ambient_aerosol_particles_in_air": "pm25",
    "mass_concentration_of_pm10_ambient_aerosol_particles_in_air": "pm10",
    "mole_fraction_of_nitrogen_dioxide_in_air": "no2",
    "mole_fraction_of_ozone_in_air": "o3",
}


class NetcdfSheet(Sheet):
    @cached_property
    def head(self) -> list[Row]:
        table = self._table()
        columns = [as_text(column.combine_chunks()) for column in table[:HEAD_ROWS].columns]
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        return [table.column_names, *map(list, rows)]

    def cells(self, skip: int, width: int, wanted: Sequence[int]) -> Iterator[Cells]:
        line = 1
        for batch in self._table().select(wanted).to_batches(_ROWS):
            yield Cells(dict(zip(wanted, batch.columns, strict=True)), line + np.arange(len(batch)))
            line += len(batch)

    def _table(self) -> pa.Table:
        dataset = _unragged(self._dataset())
        time = self._time(dataset)
        series = {
            name: each
            for name, each in dataset.data_vars.items()
            if set(time.dims) <= set(each.dims) and each.dtype.kind in "iuf"
            if name != dataset[time.name].attrs.get("bounds") and name not in _POSITION
            if folded(name) not in _STATION and "cf_role" not in each.attrs
        }
        spread = {name for each in series.values() for name in each.dims} - set(time.dims)
        if len(spread) > 1 or not series:
            raise NoTable(
                f"{self.label} has {'a grid' if series else 'no numbers'} over "
                f"{listing([*time.dims, *sorted(spread)])}. vsray reads series over time, or over "
                "time and stations. Select those with xarray, and save them."
            )
        columns = {"time": time} | _headed(series) | _stations(dataset, spread, time)
        frame = type(dataset)({name: each.variable for name, each in _safe(columns).items()})
        rows = frame.to_dataframe()[list(_safe(columns))].set_axis(list(columns), axis=1)
        rows["time"] = rows["time"].dt.round("ms").dt.tz_localize("UTC").dt.as_unit("ms")
        return pa.Table.from_pandas(rows, preserve_index=False)

    def _dataset(self) -> Any:
        try:
            import netCDF4  # noqa: F401
            import xarray
        except ImportError as error:
            raise UserError(
                f"{self.label} is netCDF, which needs an extra: pip install 'vsray[netcdf]'."
            ) from error
        with self.source.open() as file:
            content = file.read(limits.WHOLE_BYTES)
        try:
            with warnings.catch_warnings(action="ignore"):
                opened = xarray.open_dataset(content, engine="netcdf4", decode_timedelta=False)
            with opened:
                if opened.nbytes > limits.WHOLE_BYTES:
                    raise ValueError(f"it holds over {limits.WHOLE_BYTES // 2**30} GiB")
                lone = [name for name, size in opened.sizes.items() if size == 1]
                timeless = [name for name in lone if opened[name].dtype.kind != "M"]
                return opened.load().squeeze(timeless)
        except (OSError, ValueError, RuntimeError) as error:
            raise UserError(f"{self.label} cannot be read as netCDF: {error}.") from error

    def _time(self, dataset: Any) -> Any:
        """Return the start of each interval: its lower bound, if the file has bounds."""
        dated = [dataset[name] for name in dataset.variables if dataset[name].dtype.kind == "M"]
        bounds = {each.attrs.get("bounds") for each in dated}
        axes = [each for each in dated if each.ndim and each.name not in bounds]
        if not axes:
            raise NoTable(
                f"{self.label} has no time axis. It needs a variable with units such as `hours "
                "since 2024-01-01`, on the standard calendar."
            )
        time = min(axes, key=lambda each: (each.name != "time", each.name not in dataset.dims))
        edges = dataset.get(time.attrs.get("bounds", ""))
        return time if edges is None else edges.min(edges.dims[-1]).rename(time.name)


def _unragged(dataset: Any) -> Any:
    """Give each reading its station, where all stations' readings lie along one dimension."""
    for name, each in dataset.variables.items():
        if stations := each.attrs.get("instance_dimension"):
            return dataset.drop_vars(name).isel({stations: each.astype(int)})
        if readings := each.attrs.get("sample_dimension"):
            index = np.repeat(np.arange(each.size), each.to_numpy().astype(int))
            indexed = dataset.drop_vars(name).assign({name: (readings, index)})
            return indexed.drop_vars(name).isel({each.dims[0]: indexed[name].variable})
    return dataset


def _safe(columns: dict[str, Any]) -> dict[str, Any]:
    """Return the columns under names that no dimension has."""
    return {f"column {number}": each for number, each in enumerate(columns.values())}


def _stations(dataset: Any, spread: set[str], time: Any) -> dict[str, Any]:
    """Return the columns with the stations' ids and positions."""
    variables = [dataset[name] for name in dataset.variables]
    about = [each for each in variables if set(each.dims) <= {*spread, *time.dims}]
    ids = [each for each in about if each.attrs.get("cf_role") == "timeseries_id"]
    ids += [each for each in about if each.name in spread or folded(each.name) in _STATION]
    ids += [
        each for each in about if set(each.dims) == spread != set() and each.dtype.kind in "SUO"
    ]
    ids += [dataset[name] for name in spread]
    columns = {"station": ids[0].astype(str)} if ids else {}
    for each in about:
        for short, role in _POSITION.items():
            if each.attrs.get("standard_name") == role or each.name in (short, role):
                columns[role] = each
    return columns


def _headed(series: dict[str, Any]) -> dict[str, Any]:
    """Return the series under headings that say what their attributes say."""
    names: dict[str, str] = {}
    for name, each in series.items():
        standard = _STANDARD_NAMES.get(each.attrs.get("standard_name", ""))
        is_free = standard and standard not in (*names.values(), *series) and not is_known(name)
        names[name] = standard if standard and is_free else name
    flagged = {
        flag: names[name]
        for name, each in series.items()
        for flag in each.attrs.get("ancillary_variables", "").split()
    }
    columns = {}
    for name, each in series.items():
        unit = str(each.attrs.get("units", ""))
        if {"flag_values", "flag_meanings"} <= set(each.attrs):
            columns[f"{flagged[name]} flag" if name in flagged else name] = _in_words(each)
        elif unit == "1" and is_known(names[name]):
            columns[f"{names[name]} (fraction)"] = each
        elif units.parse(unit) or (unit and is_known(names[name])):
            columns[f"{names[name]} ({unit})"] = each
        else:
            columns[names[name]] = each
    return columns


def _in_words(flags: Any) -> Any:
    codes = np.atleast_1d(flags.attrs["flag_values"]).tolist()
    words = dict(zip(codes, flags.attrs["flag_meanings"].split(), strict=False))
    texts = pd.Series(flags.to_numpy().ravel()).map(words).fillna("").to_numpy(object)
    return flags.copy(data=texts.reshape(flags.shape))
