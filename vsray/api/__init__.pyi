# `make stubs` writes this file from vsray/specs. Do not edit it.

from typing import overload

from vsray.api.types import *

__all__ = [
    "ingest",
    "info",
    "export",
    "density",
    "select",
    "estimate",
    "infer",
    "impute",
    "augment",
    "sweep",
    "calibrate",
    "monitor",
    "refit",
    "rota",
    "edge",
    "compare",
    "predict",
    "run",
    "runs",
    "show",
    "sql",
    "history",
    "restore",
    "drop",
    "clean",
    "flag",
    "simulate",
    "submit",
]

def ingest(
    dataset: str,
    files: Table | Iterable[Table] = (),
    *,
    stations: Table | Iterable[Table] = (),
    crs: str | None = None,
    holidays: str | None = None,
    reread: bool = False,
    dry_run: bool = False,
    save_recipe: FilePath | None = None,
    variable: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    start: str | date | None = None,
    end: str | date | None = None,
    store: FilePath | None = None,
) -> Outcome:
    """Read files into a dataset. Where readings overlap, the latest ingest holds.

    A file that is ingested again with other options replaces all that it stored before.

    Args:
        dataset: The dataset to create or add to.
        files: Files, folders, globs, archives, or s3:// and http(s):// URLs. A DataFrame
            can stand for a file.
        stations: A list of stations with their positions. Repeat the option to merge
            several. A DataFrame can stand for a file.
        crs: The projection of a station list's x and y, such as EPSG:25830.
        holidays: The dataset's public holidays: ES, ES-MD or none. By default those of its
            time zone's country.
        reread: Read files again even if the dataset has them with the same options.
        dry_run: Show how the files would be read, or why they would be refused, and store
            nothing.
        save_recipe: If the files can be read, write the reading options to this .yaml file,
            for `format`.
        variable: The variable of a table with a column per station. In other tables, read
            only this one.
        timezone: The zone of times that state none, such as Europe/Madrid.
        file_timezone: The zone of times without an offset, whatever a heading, a preamble
            or the format says. The calendar still follows `timezone`.
        format: The format, if the header does not tell: a name from the docs, or a recipe's
            .yaml file.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Western European: cp949,
            for example.
        sheet: Read only this sheet of a workbook.
        station: The station of a table that names none, instead of the file's name.
        header: The names of the columns, for a table that has no header. One named _ is
            left out.
        widths: The width of each column, for text that has no separator.
        time_column: The column with the time; or date,time; or year,month,day,hour.
        station_column: The column with the station ids; or several, as site,lane; or a
            pattern, as {town:03d}{site}.
        station_row: A row above the header names the station of each column.
        variable_column: In a long table, the column that names the variable.
        value_column: In a long table, the column with the values.
        unit_column: The column with each row's unit.
        flag_column: The column that says whether a row is valid.
        across: What the columns of values stand for, where their headings leave it open.
        rows: Read only the rows that have these values, as lane=1,class=car*.
        columns: Rename columns or variables, as RefSt=o3,u=humidity. One renamed to nothing
            is left out.
        unit: Units that the file does not state, as
            temperature=0.1C,no2=ppb,traffic_flow=veh/15min.
        flags: What flags and marks mean: ok, suspect, invalid or imputed. As
            V=ok,other=invalid.
        missing: Further spellings of a missing value, as -200,mq. `none` says that odd
            numbers are real.
        date_order: The order of day, month and year in a date such as 01/02/24.
        decimal: The decimal mark, where 1,234 could be either.
        hour_ending: Times label the end of their interval, whatever its length.
        ending_variables: Only these variables' times end their interval, in a table with a
            step of up to an hour.
        running_total: The variables that are running totals, to be stored as increases.
            `none` says none is.
        keep_last: Where a file has several values for one time and station, let the last
            one hold.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def info(
    dataset: str | DataFrame,
    *,
    variable: str | None = None,
    basemap: FilePath | None = None,
    name: str | None = None,
    seed: int = 0,
    start: str | date | None = None,
    end: str | date | None = None,
    where: str | None = None,
    dataset_version: int | None = None,
    holidays: str | None = None,
    quality: Literal['default', 'isolation-forest', 'kl-fusion', 'vsg-sgl'] = 'default',
    step: str | None = None,
    stations: Table | Iterable[Table] = (),
    crs: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Report on a dataset: what it holds, its gaps and its flags.

    Args:
        dataset: The dataset's name. Or a DataFrame, which is first stored as a dataset. It
            is read with the keywords from `stations` on, which `help(vsray.ingest)`
            describes.
        variable: Only this variable.
        basemap: A GeoJSON file of streets or districts, to draw under the stations on the
            report's maps.
        name: The run's name. Without one it is named after its content, and a repeat reuses
            it.
        seed: For all that is random.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        where: Only the stations that meet this SQL condition on their columns: "district =
            5".
        dataset_version: An earlier version of the dataset.
        holidays: Whose public holidays the models know, instead of the dataset's: ES, ES-MD
            or none.
        quality: Further checks: Isolation Forest as suspect, or a paper's thresholds and
            forest as invalid.
        step: Work on means over this step, such as 1h, instead of the readings' own.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

@overload
def export(
    dataset: str,
    *,
    variable: str,
    output: None = None,
    start: str | date | None = None,
    end: str | date | None = None,
    where: str | None = None,
    dataset_version: int | None = None,
    holidays: str | None = None,
    quality: Literal['default', 'isolation-forest', 'kl-fusion', 'vsg-sgl'] = 'default',
    store: FilePath | None = None,
) -> DataFrame:
    """Write a variable's readings, with their flags.

    Args:
        dataset: The dataset's name.
        variable: The variable.
        output: The file to write: .csv or .parquet.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        where: Only the stations that meet this SQL condition on their columns: "district =
            5".
        dataset_version: An earlier version of the dataset.
        holidays: Whose public holidays the models know, instead of the dataset's: ES, ES-MD
            or none.
        quality: Further checks: Isolation Forest as suspect, or a paper's thresholds and
            forest as invalid.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        A DataFrame, or an outcome if the table was written to `output`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

@overload
def export(
    dataset: str,
    *,
    variable: str,
    output: FilePath,
    start: str | date | None = None,
    end: str | date | None = None,
    where: str | None = None,
    dataset_version: int | None = None,
    holidays: str | None = None,
    quality: Literal['default', 'isolation-forest', 'kl-fusion', 'vsg-sgl'] = 'default',
    store: FilePath | None = None,
) -> Outcome:
    """Write a variable's readings, with their flags.

    Args:
        dataset: The dataset's name.
        variable: The variable.
        output: The file to write: .csv or .parquet.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        where: Only the stations that meet this SQL condition on their columns: "district =
            5".
        dataset_version: An earlier version of the dataset.
        holidays: Whose public holidays the models know, instead of the dataset's: ES, ES-MD
            or none.
        quality: Further checks: Isolation Forest as suspect, or a paper's thresholds and
            forest as invalid.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        A DataFrame, or an outcome if the table was written to `output`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def density(
    dataset: str | DataFrame,
    *,
    variable: str,
    by: str | None = None,
    basemap: FilePath | None = None,
    name: str | None = None,
    seed: int = 0,
    start: str | date | None = None,
    end: str | date | None = None,
    where: str | None = None,
    dataset_version: int | None = None,
    holidays: str | None = None,
    quality: Literal['default', 'isolation-forest', 'kl-fusion', 'vsg-sgl'] = 'default',
    step: str | None = None,
    stations: Table | Iterable[Table] = (),
    crs: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Measure how much each pair of sensors has in common.

    Args:
        dataset: The dataset's name. Or a DataFrame, which is first stored as a dataset. It
            is read with the keywords from `stations` on, which `help(vsray.ingest)`
            describes.
        variable: The variable.
        by: Only pairs that share their value in this station column, such as district.
        basemap: A GeoJSON file of streets or districts, to draw under the stations on the
            report's maps.
        name: The run's name. Without one it is named after its content, and a repeat reuses
            it.
        seed: For all that is random.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        where: Only the stations that meet this SQL condition on their columns: "district =
            5".
        dataset_version: An earlier version of the dataset.
        holidays: Whose public holidays the models know, instead of the dataset's: ES, ES-MD
            or none.
        quality: Further checks: Isolation Forest as suspect, or a paper's thresholds and
            forest as invalid.
        step: Work on means over this step, such as 1h, instead of the readings' own.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def select(
    dataset: str | DataFrame,
    *,
    variable: str | float | Iterable[str | float],
    keep: int | None = None,
    retire: str | float | None = None,
    max_error: str | float | None = None,
    budget: float | None = None,
    keep_only: str | float | Iterable[str | float] = (),
    keep_file: FilePath | None = None,
    start_from: str | Outcome | None = None,
    max_changes: int | None = None,
    inputs: str | float | Iterable[str | float] = (),
    source: str | None = None,
    backtests: int = 3,
    cost: str | None = None,
    weight: str | None = None,
    at_least: str | Mapping[str, str | float] = {},
    at_most: str | Mapping[str, str | float] = {},
    survive_failure: bool = False,
    hour_limit: str | float | dict[str, float] = {},
    eight_hour_limit: str | float | dict[str, float] = {},
    day_limit: str | float | dict[str, float] = {},
    year_limit: str | float | dict[str, float] = {},
    resamples: int | None = None,
    average: str | None = None,
    objective: Literal['absolute', 'relative'] = 'absolute',
    selector: str = 'conditional-variance',
    must_keep: str | float | Iterable[str | float] = (),
    must_retire: str | float | Iterable[str | float] = (),
    candidates: FilePath | None = None,
    by: str | None = None,
    basemap: FilePath | None = None,
    name: str | None = None,
    seed: int = 0,
    start: str | date | None = None,
    end: str | date | None = None,
    where: str | None = None,
    dataset_version: int | None = None,
    holidays: str | None = None,
    quality: Literal['default', 'isolation-forest', 'kl-fusion', 'vsg-sgl'] = 'default',
    step: str | None = None,
    model: str | Regressor | Iterable[str | Regressor] = ('auto',),
    fusion: Literal['error', 'kl'] = 'error',
    covariates: str | float | Iterable[str | float] | None = None,
    stations: Table | Iterable[Table] = (),
    crs: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Choose the sensors to keep, and replace the others with virtual ones.

    Args:
        dataset: The dataset's name. Or a DataFrame, which is first stored as a dataset. It
            is read with the keywords from `stations` on, which `help(vsray.ingest)`
            describes.
        variable: The variable. With several, as A,B, or `all`, a station stays or goes with
            all of them.
        keep: Keep exactly this many sensors.
        retire: Retire this many sensors, or this share of them: 30%.
        max_error: Keep as few as hold each retired sensor's MAE next year to this: in
            units, or as 15%.
        budget: Keep the best stations whose costs add up to at most this. It can limit the
            other three.
        keep_only: Keep these stations and no others, as A,B, to have a plan of your own
            judged.
        keep_file: The same, from a station list or a file with an id on each line.
        start_from: An earlier plan to stay close to. Without another size, as many stations
            are kept. A study's outcome can stand for its name.
        max_changes: How many stations may be kept that the plan of `start_from` does not
            keep.
        inputs: Other variables for the virtual sensors to read, as A,B or `all`, at
            stations that stay.
        source: Another dataset that has some of the `inputs`, such as the weather.
        backtests: For how many of a long record's last years to make the plan again, and
            score it blind.
        cost: The station column with each one's cost, if it is not `cost`.
        weight: The station column with how much each one's accuracy matters. A blank is 1.
        at_least: The fewest to keep for each value of a column, or for one:
            district=1,type:traffic=2.
        at_most: The most to keep, written the same way.
        survive_failure: Hold `max_error` even after any one kept station has failed.
        hour_limit: The limit on hourly means, instead of the EU's: 180, or no2=180,so2=300.
        eight_hour_limit: The same for a day's highest running mean over eight hours.
        day_limit: The same for daily means.
        year_limit: The same for the annual mean.
        resamples: How often to choose again from resampled weeks. By default 20, or 0
            beyond 300 sensors.
        average: Judge errors on means over this duration, such as 1h, instead of step by
            step.
        objective: Minimise errors in the variable's unit, or relative to each sensor's own
            mean.
        selector: Also mutual-information, phase, variance, correlation, qr, random, or
            module:Class.
        must_keep: Stations that stay in any case, as A,B.
        must_retire: Stations that go in any case.
        candidates: A file that lists the only stations that may be kept.
        by: Select within each value of this station column. `keep` is shared out by their
            sizes.
        basemap: A GeoJSON file of streets or districts, to draw under the stations on the
            report's maps.
        name: The run's name. Without one it is named after its content, and a repeat reuses
            it.
        seed: For all that is random.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        where: Only the stations that meet this SQL condition on their columns: "district =
            5".
        dataset_version: An earlier version of the dataset.
        holidays: Whose public holidays the models know, instead of the dataset's: ES, ES-MD
            or none.
        quality: Further checks: Isolation Forest as suspect, or a paper's thresholds and
            forest as invalid.
        step: Work on means over this step, such as 1h, instead of the readings' own.
        model: The models to choose among, as A,B: auto, a name from the docs, a+b for a
            fusion, a scikit-learn regressor such as SVR or "SVR(C=3)", or module:Class.
        fusion: How a+b is weighted: for the least validation error, or by 1/KL.
        covariates: The columns of the station list that kriging and sequence networks use,
            instead of altitude.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def estimate(
    dataset: str | DataFrame,
    *,
    variable: str | None = None,
    sites: Table | None = None,
    counts: Table | Iterable[Table] = (),
    counts_format: FilePath | dict[str, Any] | None = None,
    grid: str | int | None = None,
    add: int | None = None,
    station: str | float | Iterable[str | float] = (),
    crs: str | None = None,
    output: FilePath | None = None,
    average: str | None = None,
    basemap: FilePath | None = None,
    name: str | None = None,
    seed: int = 0,
    start: str | date | None = None,
    end: str | date | None = None,
    where: str | None = None,
    dataset_version: int | None = None,
    holidays: str | None = None,
    quality: Literal['default', 'isolation-forest', 'kl-fusion', 'vsg-sgl'] = 'default',
    step: str | None = None,
    model: str | Regressor | Iterable[str | Regressor] = ('auto',),
    fusion: Literal['error', 'kl'] = 'error',
    covariates: str | float | Iterable[str | float] | None = None,
    stations: Table | Iterable[Table] = (),
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Estimate places that have a short count or never had a sensor, or back a station up.

    Args:
        dataset: The dataset's name. Or a DataFrame, which is first stored as a dataset. It
            is read with the keywords from `stations` on, which `help(vsray.ingest)`
            describes.
        variable: The variable. A backup without one is for all that the station measures.
        sites: A file of sites, with station, latitude and longitude columns. A DataFrame
            can stand for a file.
        counts: Short measurements at sites that the dataset lacks. `sites` may add their
            positions. A DataFrame can stand for a file.
        counts_format: The format or the saved recipe that reads them, if they need one.
        grid: A map over the network: its spacing, as 500m or 2km, or the cells along its
            longer side.
        add: Also choose this many of the sites or cells for new sensors.
        station: Back up these stations, as A,B, or `all`.
        crs: The projection of the sites' x and y, such as EPSG:25830.
        output: Write the estimates for the study's period: .csv or .parquet.
        average: Write means with intervals of their own, over each local 1d, 1mo or 1y.
        basemap: A GeoJSON file of streets or districts, to draw under the stations on the
            report's maps.
        name: The run's name. Without one it is named after its content, and a repeat reuses
            it.
        seed: For all that is random.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        where: Only the stations that meet this SQL condition on their columns: "district =
            5".
        dataset_version: An earlier version of the dataset.
        holidays: Whose public holidays the models know, instead of the dataset's: ES, ES-MD
            or none.
        quality: Further checks: Isolation Forest as suspect, or a paper's thresholds and
            forest as invalid.
        step: Work on means over this step, such as 1h, instead of the readings' own.
        model: The models to choose among, as A,B: auto, a name from the docs, a+b for a
            fusion, a scikit-learn regressor such as SVR or "SVR(C=3)", or module:Class.
        fusion: How a+b is weighted: for the least validation error, or by 1/KL.
        covariates: The columns of the station list that kriging and sequence networks use,
            instead of altitude.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def infer(
    dataset: str | DataFrame,
    *,
    variable: str,
    inputs: str | float | Iterable[str | float],
    source: str | None = None,
    basemap: FilePath | None = None,
    name: str | None = None,
    seed: int = 0,
    start: str | date | None = None,
    end: str | date | None = None,
    where: str | None = None,
    dataset_version: int | None = None,
    holidays: str | None = None,
    quality: Literal['default', 'isolation-forest', 'kl-fusion', 'vsg-sgl'] = 'default',
    step: str | None = None,
    model: str | Regressor | Iterable[str | Regressor] = ('auto',),
    fusion: Literal['error', 'kl'] = 'error',
    covariates: str | float | Iterable[str | float] | None = None,
    stations: Table | Iterable[Table] = (),
    crs: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Estimate one variable from others, and say whether they beat the calendar.

    Args:
        dataset: The dataset's name. Or a DataFrame, which is first stored as a dataset. It
            is read with the keywords from `stations` on, which `help(vsray.ingest)`
            describes.
        variable: The variable to estimate, at each station that has it.
        inputs: The variables to estimate it from, as A,B.
        source: The dataset that has the inputs, if it is another. `where` does not apply to
            it.
        basemap: A GeoJSON file of streets or districts, to draw under the stations on the
            report's maps.
        name: The run's name. Without one it is named after its content, and a repeat reuses
            it.
        seed: For all that is random.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        where: Only the stations that meet this SQL condition on their columns: "district =
            5".
        dataset_version: An earlier version of the dataset.
        holidays: Whose public holidays the models know, instead of the dataset's: ES, ES-MD
            or none.
        quality: Further checks: Isolation Forest as suspect, or a paper's thresholds and
            forest as invalid.
        step: Work on means over this step, such as 1h, instead of the readings' own.
        model: The models to choose among, as A,B: auto, a name from the docs, a+b for a
            fusion, a scikit-learn regressor such as SVR or "SVR(C=3)", or module:Class.
        fusion: How a+b is weighted: for the least validation error, or by 1/KL.
        covariates: The columns of the station list that kriging and sequence networks use,
            instead of altitude.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def impute(
    dataset: str | DataFrame,
    *,
    variable: str,
    output: FilePath | None = None,
    save_as: str | None = None,
    max_gap: str | None = None,
    causal: bool = False,
    method: str | float | Iterable[str | float] = ('auto',),
    using: Literal['both', 'cross-station', 'same-station'] = 'both',
    hide: str | float = '5%',
    outages: Literal['like-real', 'random'] = 'like-real',
    basemap: FilePath | None = None,
    name: str | None = None,
    seed: int = 0,
    start: str | date | None = None,
    end: str | date | None = None,
    where: str | None = None,
    dataset_version: int | None = None,
    holidays: str | None = None,
    quality: Literal['default', 'isolation-forest', 'kl-fusion', 'vsg-sgl'] = 'default',
    step: str | None = None,
    stations: Table | Iterable[Table] = (),
    crs: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Fill every gap, with a 90% interval, and measure how well that works.

    Args:
        dataset: The dataset's name. Or a DataFrame, which is first stored as a dataset. It
            is read with the keywords from `stations` on, which `help(vsray.ingest)`
            describes.
        variable: The variable.
        output: Write every station at every step: .csv or .parquet.
        save_as: Save the result as a dataset of this name, with the filled values flagged.
        max_gap: Leave longer gaps open: 6h, for example.
        causal: Use no later reading, whether to fill, to fit or to check.
        method: The methods to choose among, as A,B: auto, a name from the docs, or
            module:Class.
        using: Whether other stations, the station's other variables, or both may help.
        hide: The share of the readings that the test hides.
        outages: How it hides them: as the real gaps fall, or one by one.
        basemap: A GeoJSON file of streets or districts, to draw under the stations on the
            report's maps.
        name: The run's name. Without one it is named after its content, and a repeat reuses
            it.
        seed: For all that is random.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        where: Only the stations that meet this SQL condition on their columns: "district =
            5".
        dataset_version: An earlier version of the dataset.
        holidays: Whose public holidays the models know, instead of the dataset's: ES, ES-MD
            or none.
        quality: Further checks: Isolation Forest as suspect, or a paper's thresholds and
            forest as invalid.
        step: Work on means over this step, such as 1h, instead of the readings' own.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def augment(
    dataset: str | DataFrame,
    *,
    variable: str | float | Iterable[str | float],
    generator: str = 'diffusion',
    settings: str | Mapping[str, str | float] = {},
    window: str | int | None = None,
    count: int = 1000,
    train_from: str = 'physical',
    output: FilePath | None = None,
    name: str | None = None,
    seed: int = 0,
    start: str | date | None = None,
    end: str | date | None = None,
    where: str | None = None,
    dataset_version: int | None = None,
    holidays: str | None = None,
    quality: Literal['default', 'isolation-forest', 'kl-fusion', 'vsg-sgl'] = 'default',
    step: str | None = None,
    stations: Table | Iterable[Table] = (),
    crs: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Write synthetic windows of readings, and measure how like the real ones they are.

    Args:
        dataset: The dataset's name. Or a DataFrame, which is first stored as a dataset. It
            is read with the keywords from `stations` on, which `help(vsray.ingest)`
            describes.
        variable: The variable, or several that are generated together, as A,B.
        generator: Also kde, copula, vae, ctgan, timegan, gaussian, a mixture such as
            vae+ctgan, or module:Class.
        settings: The generator's own, as epochs=50,batch=32.
        window: A window's length, in steps or as a duration. By default a day, within 7 to
            24 steps.
        count: How many windows.
        train_from: Learn from the physical readings, from virtual sensors of this model, or
            from both, as physical+MODEL.
        output: Write the windows: .csv or .parquet.
        name: The run's name. Without one it is named after its content, and a repeat reuses
            it.
        seed: For all that is random.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        where: Only the stations that meet this SQL condition on their columns: "district =
            5".
        dataset_version: An earlier version of the dataset.
        holidays: Whose public holidays the models know, instead of the dataset's: ES, ES-MD
            or none.
        quality: Further checks: Isolation Forest as suspect, or a paper's thresholds and
            forest as invalid.
        step: Work on means over this step, such as 1h, instead of the readings' own.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def sweep(
    dataset: str | DataFrame,
    *,
    variable: str,
    models: str | Regressor | Iterable[str | Regressor] = ('mlp', 'bilstm', 'bigru', 'tft'),
    augment: str | float | Iterable[str | float] = ('none',),
    train_from: str | Regressor | Iterable[str | Regressor] = ('physical',),
    space: str | dict[str, Any] = {},
    search: Literal['random', 'grid', 'optuna'] = 'random',
    trials: int | None = None,
    time_limit: str | None = None,
    asha: bool = True,
    horizon: str | int | None = None,
    window: str | int | None = None,
    context: str | float | Iterable[str | float] = ('week', 'related'),
    inputs: str | float | Iterable[str | float] = (),
    future: str | float | Iterable[str | float] = (),
    source: str | None = None,
    mean: bool = True,
    train_for: str | int | None = None,
    folds: int = 1,
    seeds: int = 3,
    per_station: bool = False,
    plan: str | Outcome | None = None,
    trust: str | float | Iterable[str | float] = (),
    workers: int | None = None,
    max_concurrent: int | None = None,
    cpus_per_trial: float = 1,
    gpus_per_trial: float = 0,
    mlflow: str | None = None,
    basemap: FilePath | None = None,
    name: str | None = None,
    seed: int = 0,
    start: str | date | None = None,
    end: str | date | None = None,
    where: str | None = None,
    dataset_version: int | None = None,
    holidays: str | None = None,
    quality: Literal['default', 'isolation-forest', 'kl-fusion', 'vsg-sgl'] = 'default',
    step: str | None = None,
    stations: Table | Iterable[Table] = (),
    crs: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Try models, settings and training data on Ray Tune, and keep the best forecaster.

    Args:
        dataset: The dataset's name. Or a DataFrame, which is first stored as a dataset. It
            is read with the keywords from `stations` on, which `help(vsray.ingest)`
            describes.
        variable: The variable.
        models: The models to try, as A,B: names from the docs, scikit-learn regressors, or
            module:Class. Default: mlp,bilstm,bigru,tft.
        augment: The generators of further training data to try, as none,vae,ctgan.
        train_from: What to train on: the physical readings, virtual sensors of these
            models, or both, as physical+MODEL.
        space: Settings to try, as "hidden=16|32,rate=0.001..0.01,vae.epochs=50".
        search: How trials are drawn from the space.
        trials: At most this many. By default 12, or the whole grid.
        time_limit: Stop the trials after this long: 30min, for example.
        asha: Stop the trials that lag behind, after a ninth and a third of their epochs.
        horizon: How far ahead to forecast, in steps or as a duration, or every lead of a
            range such as 1h..24h. By default one step.
        window: How much of the past a model reads. By default a day, within 7 to 24 steps,
            or as much as a range of leads is long.
        context: What else a forecaster reads of its variable: the `week` before, `related`
            stations, both (the default) or `none`.
        inputs: Other variables that a forecaster reads up to the present, as A,B or `all`.
        future: Variables that it also reads for the steps that it forecasts, such as a
            weather forecast.
        source: Another dataset that has some of the `inputs` or `future`, or of the inputs
            of `plan`.
        mean: Let the mean of the best few trials compete too.
        train_for: Train on only this much of the latest training data: 14d, for example.
        folds: Score on this many blocks of time in turn, instead of on the record's end.
        seeds: How often the finalists are trained again, to tell whether augmentation
            helps.
        per_station: Fit a model for each station, instead of one for them all.
        plan: Tune this selection's virtual sensors, instead of a forecaster. A study's
            outcome can stand for its name.
        trust: The module:Class of the plan's own model, which competes only if it is named.
        workers: Train the best network over all stations on this many workers of Ray Train.
        max_concurrent: At most this many trials at once.
        cpus_per_trial: The cores of one trial.
        gpus_per_trial: Its share of a GPU, such as 0.25.
        mlflow: Also log the trials to this MLflow tracking URI.
        basemap: A GeoJSON file of streets or districts, to draw under the stations on the
            report's maps.
        name: The run's name. Without one it is named after its content, and a repeat reuses
            it.
        seed: For all that is random.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        where: Only the stations that meet this SQL condition on their columns: "district =
            5".
        dataset_version: An earlier version of the dataset.
        holidays: Whose public holidays the models know, instead of the dataset's: ES, ES-MD
            or none.
        quality: Further checks: Isolation Forest as suspect, or a paper's thresholds and
            forest as invalid.
        step: Work on means over this step, such as 1h, instead of the readings' own.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def calibrate(
    dataset: str | DataFrame,
    *,
    reference: str,
    inputs: str | float | Iterable[str | float],
    reference_dataset: str | None = None,
    reference_station: str | None = None,
    model: str | Regressor | Iterable[str | Regressor] = ('auto',),
    augment: str | float | Iterable[str | float] = ('none',),
    settings: str | Mapping[str, str | float] = {},
    window: str | int = '6',
    folds: int = 5,
    offset: str | int | None = None,
    pollutant: Literal['o3', 'no2', 'pm25'] | None = None,
    name: str | None = None,
    seed: int = 0,
    start: str | date | None = None,
    end: str | date | None = None,
    where: str | None = None,
    dataset_version: int | None = None,
    holidays: str | None = None,
    quality: Literal['default', 'isolation-forest', 'kl-fusion', 'vsg-sgl'] = 'default',
    step: str | None = None,
    stations: Table | Iterable[Table] = (),
    crs: str | None = None,
    variable: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Learn a reference instrument's reading from a cheap sensor's raw signals.

    Args:
        dataset: The dataset's name. Or a DataFrame, which is first stored as a dataset. It
            is read with the keywords from `stations` on, which `help(vsray.ingest)`
            describes.
        reference: The reference's variable.
        inputs: The variables to estimate it from, as A,B. Each station that has them all is
            a node.
        reference_dataset: The dataset that has the reference, if it is another. Its step
            may differ.
        reference_station: The reference's station, if it has neither the node's id nor its
            position.
        model: The models to choose among, as A,B: auto, all, a name from the docs, a
            scikit-learn regressor, or module:Class.
        augment: The generators of further training data to try, as none,timegan.
        settings: The models' and generators' own, as
            epochs=20,tft.hidden=48,timegan.steps=500.
        window: How much of the past a model reads, in steps or as a duration.
        folds: The blocks of time over which the model is chosen.
        offset: By how many whole steps the nodes' clocks are ahead: 1h, -2h or 0. Else it
            is found.
        pollutant: What the reference measures, if its name does not say: for the US EPA's
            targets.
        name: The run's name. Without one it is named after its content, and a repeat reuses
            it.
        seed: For all that is random.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        where: Only the stations that meet this SQL condition on their columns: "district =
            5".
        dataset_version: An earlier version of the dataset.
        holidays: Whose public holidays the models know, instead of the dataset's: ES, ES-MD
            or none.
        quality: Further checks: Isolation Forest as suspect, or a paper's thresholds and
            forest as invalid.
        step: Work on means over this step, such as 1h, instead of the readings' own.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def monitor(
    run: str | Outcome,
    files: Table | Iterable[Table] = (),
    *,
    output: FilePath | None = None,
    acknowledge: str | float | Iterable[str | float] = (),
    reason: str | None = None,
    basemap: FilePath | None = None,
    variable: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    start: str | date | None = None,
    end: str | date | None = None,
    dataset: str | None = None,
    source: str | None = None,
    trust: str | float | Iterable[str | float] = (),
    store: FilePath | None = None,
) -> Outcome:
    """Test a plan's kept sensors for faults. It exits with 3 until alerts are acknowledged.

    Args:
        run: The run's name. A study's outcome can stand for its name.
        files: New readings, in any form that ingest reads. A DataFrame can stand for a
            file.
        output: Write a report here: .html.
        acknowledge: Take note of the present alerts at these stations, as A,B, of
            `network`, or `all`. They are then still reported, but no longer set the exit
            status.
        reason: With `acknowledge`: what is known or being done, to show beside those
            alerts.
        basemap: A GeoJSON file of streets or districts, to draw under the stations on the
            report's maps.
        variable: The variable of a table with a column per station. In other tables, read
            only this one.
        timezone: The zone of times that state none, such as Europe/Madrid.
        file_timezone: The zone of times without an offset, whatever a heading, a preamble
            or the format says. The calendar still follows `timezone`.
        format: The format, if the header does not tell: a name from the docs, or a recipe's
            .yaml file.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Western European: cp949,
            for example.
        sheet: Read only this sheet of a workbook.
        station: The station of a table that names none, instead of the file's name.
        header: The names of the columns, for a table that has no header. One named _ is
            left out.
        widths: The width of each column, for text that has no separator.
        time_column: The column with the time; or date,time; or year,month,day,hour.
        station_column: The column with the station ids; or several, as site,lane; or a
            pattern, as {town:03d}{site}.
        station_row: A row above the header names the station of each column.
        variable_column: In a long table, the column that names the variable.
        value_column: In a long table, the column with the values.
        unit_column: The column with each row's unit.
        flag_column: The column that says whether a row is valid.
        across: What the columns of values stand for, where their headings leave it open.
        rows: Read only the rows that have these values, as lane=1,class=car*.
        columns: Rename columns or variables, as RefSt=o3,u=humidity. One renamed to nothing
            is left out.
        unit: Units that the file does not state, as
            temperature=0.1C,no2=ppb,traffic_flow=veh/15min.
        flags: What flags and marks mean: ok, suspect, invalid or imputed. As
            V=ok,other=invalid.
        missing: Further spellings of a missing value, as -200,mq. `none` says that odd
            numbers are real.
        date_order: The order of day, month and year in a date such as 01/02/24.
        decimal: The decimal mark, where 1,234 could be either.
        hour_ending: Times label the end of their interval, whatever its length.
        ending_variables: Only these variables' times end their interval, in a table with a
            step of up to an hour.
        running_total: The variables that are running totals, to be stored as increases.
            `none` says none is.
        keep_last: Where a file has several values for one time and station, let the last
            one hold.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        dataset: Take the readings from this dataset instead.
        source: Also take readings from this dataset, such as the weather that a plan reads.
        trust: The module:Class of a run's own model, which is loaded only if it is named
            here.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def refit(
    run: str | Outcome,
    files: Table | Iterable[Table] = (),
    *,
    basemap: FilePath | None = None,
    name: str | None = None,
    seed: int = 0,
    variable: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    start: str | date | None = None,
    end: str | date | None = None,
    dataset: str | None = None,
    source: str | None = None,
    trust: str | float | Iterable[str | float] = (),
    store: FilePath | None = None,
) -> Outcome:
    """Keep a plan's sensors, and retrain the virtual ones that have new measurements.

    Args:
        run: The run's name. A study's outcome can stand for its name.
        files: New readings, in any form that ingest reads. A DataFrame can stand for a
            file.
        basemap: A GeoJSON file of streets or districts, to draw under the stations on the
            report's maps.
        name: The run's name. Without one it is named after its content, and a repeat reuses
            it.
        seed: For all that is random.
        variable: The variable of a table with a column per station. In other tables, read
            only this one.
        timezone: The zone of times that state none, such as Europe/Madrid.
        file_timezone: The zone of times without an offset, whatever a heading, a preamble
            or the format says. The calendar still follows `timezone`.
        format: The format, if the header does not tell: a name from the docs, or a recipe's
            .yaml file.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Western European: cp949,
            for example.
        sheet: Read only this sheet of a workbook.
        station: The station of a table that names none, instead of the file's name.
        header: The names of the columns, for a table that has no header. One named _ is
            left out.
        widths: The width of each column, for text that has no separator.
        time_column: The column with the time; or date,time; or year,month,day,hour.
        station_column: The column with the station ids; or several, as site,lane; or a
            pattern, as {town:03d}{site}.
        station_row: A row above the header names the station of each column.
        variable_column: In a long table, the column that names the variable.
        value_column: In a long table, the column with the values.
        unit_column: The column with each row's unit.
        flag_column: The column that says whether a row is valid.
        across: What the columns of values stand for, where their headings leave it open.
        rows: Read only the rows that have these values, as lane=1,class=car*.
        columns: Rename columns or variables, as RefSt=o3,u=humidity. One renamed to nothing
            is left out.
        unit: Units that the file does not state, as
            temperature=0.1C,no2=ppb,traffic_flow=veh/15min.
        flags: What flags and marks mean: ok, suspect, invalid or imputed. As
            V=ok,other=invalid.
        missing: Further spellings of a missing value, as -200,mq. `none` says that odd
            numbers are real.
        date_order: The order of day, month and year in a date such as 01/02/24.
        decimal: The decimal mark, where 1,234 could be either.
        hour_ending: Times label the end of their interval, whatever its length.
        ending_variables: Only these variables' times end their interval, in a table with a
            step of up to an hour.
        running_total: The variables that are running totals, to be stored as increases.
            `none` says none is.
        keep_last: Where a file has several values for one time and station, let the last
            one hold.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        dataset: Take the readings from this dataset instead.
        source: Also take readings from this dataset, such as the weather that a plan reads.
        trust: The module:Class of a run's own model, which is loaded only if it is named
            here.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def rota(
    run: str | Outcome,
    *,
    units: int,
    visit: str = '2d',
    start: str | date | None = None,
    days: int = 365,
    variable: str | None = None,
    output: FilePath | None = None,
    name: str | None = None,
    seed: int = 0,
    store: FilePath | None = None,
) -> Outcome:
    """Send portable units round a plan's retired sites, and say what that should gain.

    Args:
        run: The plan's name. A study's outcome can stand for its name.
        units: The number of portable units.
        visit: How long a unit stays at a site, in whole days.
        start: The rota's first day. By default it is the day after the plan's record.
        days: How long the rota runs.
        variable: Of a plan for several variables, the one that the units measure. By
            default the first.
        output: Write the visits here: .csv or .parquet.
        name: The run's name. Without one it is named after its content, and a repeat reuses
            it.
        seed: For all that is random.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def edge(
    run: str | Outcome,
    output: FilePath,
    *,
    int8: bool = False,
    station: str | float | Iterable[str | float] = (),
    model: str | None = None,
    store: FilePath | None = None,
) -> Outcome:
    """Export a run's model for a device, with a script that runs it.

    Args:
        run: The run's name. A study's outcome can stand for its name.
        output: The file to write: .onnx, or .tflite with the extra `litert`.
        int8: Store a network's weights in 8 bits.
        station: Only the models of these stations, as A,B.
        model: Of a calibration that named its models: this one, instead of the winner.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def compare(
    *runs: str | Outcome,
    output: FilePath | None = None,
    store: FilePath | None = None,
) -> DataFrame:
    """Set runs' overall scores side by side.

    Args:
        runs: The runs' names. A study's outcome can stand for its name.
        output: Write the table here: .csv or .parquet.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        A DataFrame.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

@overload
def predict(
    run: str | Outcome,
    files: Table | Iterable[Table] = (),
    *,
    output: None = None,
    model: str | None = None,
    average: str | None = None,
    with_measured: bool = False,
    latest: bool = False,
    variable: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    start: str | date | None = None,
    end: str | date | None = None,
    dataset: str | None = None,
    source: str | None = None,
    trust: str | float | Iterable[str | float] = (),
    store: FilePath | None = None,
) -> DataFrame:
    """Run a selection, a forecaster or a calibration on new readings, with 90% intervals.

    Args:
        run: The run's name. A study's outcome can stand for its name.
        files: New readings, in any form that ingest reads. A DataFrame can stand for a
            file.
        output: The file to write: .csv or .parquet.
        model: Of a calibration that named its models: this one, instead of the winner.
        average: Give means with intervals of their own, over each local 1d, 1mo or 1y.
        with_measured: Add the kept stations' measured values, so that the table has the
            whole network.
        latest: Of a forecaster: only the forecast from the last reading, instead of one
            from every step.
        variable: The variable of a table with a column per station. In other tables, read
            only this one.
        timezone: The zone of times that state none, such as Europe/Madrid.
        file_timezone: The zone of times without an offset, whatever a heading, a preamble
            or the format says. The calendar still follows `timezone`.
        format: The format, if the header does not tell: a name from the docs, or a recipe's
            .yaml file.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Western European: cp949,
            for example.
        sheet: Read only this sheet of a workbook.
        station: The station of a table that names none, instead of the file's name.
        header: The names of the columns, for a table that has no header. One named _ is
            left out.
        widths: The width of each column, for text that has no separator.
        time_column: The column with the time; or date,time; or year,month,day,hour.
        station_column: The column with the station ids; or several, as site,lane; or a
            pattern, as {town:03d}{site}.
        station_row: A row above the header names the station of each column.
        variable_column: In a long table, the column that names the variable.
        value_column: In a long table, the column with the values.
        unit_column: The column with each row's unit.
        flag_column: The column that says whether a row is valid.
        across: What the columns of values stand for, where their headings leave it open.
        rows: Read only the rows that have these values, as lane=1,class=car*.
        columns: Rename columns or variables, as RefSt=o3,u=humidity. One renamed to nothing
            is left out.
        unit: Units that the file does not state, as
            temperature=0.1C,no2=ppb,traffic_flow=veh/15min.
        flags: What flags and marks mean: ok, suspect, invalid or imputed. As
            V=ok,other=invalid.
        missing: Further spellings of a missing value, as -200,mq. `none` says that odd
            numbers are real.
        date_order: The order of day, month and year in a date such as 01/02/24.
        decimal: The decimal mark, where 1,234 could be either.
        hour_ending: Times label the end of their interval, whatever its length.
        ending_variables: Only these variables' times end their interval, in a table with a
            step of up to an hour.
        running_total: The variables that are running totals, to be stored as increases.
            `none` says none is.
        keep_last: Where a file has several values for one time and station, let the last
            one hold.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        dataset: Take the readings from this dataset instead.
        source: Also take readings from this dataset, such as the weather that a plan reads.
        trust: The module:Class of a run's own model, which is loaded only if it is named
            here.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        A DataFrame, or an outcome if the table was written to `output`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

@overload
def predict(
    run: str | Outcome,
    files: Table | Iterable[Table] = (),
    *,
    output: FilePath,
    model: str | None = None,
    average: str | None = None,
    with_measured: bool = False,
    latest: bool = False,
    variable: str | None = None,
    timezone: str | None = None,
    file_timezone: str | None = None,
    format: FilePath | dict[str, Any] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    station: str | None = None,
    header: str | float | Iterable[str | float] = (),
    widths: str | Iterable[int] = (),
    time_column: str | float | Iterable[str | float] = (),
    station_column: str | Sequence[str] | None = None,
    station_row: bool = False,
    variable_column: str | Sequence[str] | None = None,
    value_column: str | None = None,
    unit_column: str | None = None,
    flag_column: str | None = None,
    across: Literal['times', 'stations', 'variables'] | None = None,
    rows: str | Mapping[str, str | float] = {},
    columns: str | Mapping[str, str | float] = {},
    unit: str | Mapping[str, str | float] = {},
    flags: str | Mapping[str, str] = {},
    missing: str | float | Iterable[str | float] = (),
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    decimal: Literal['point', 'comma'] | None = None,
    hour_ending: bool | None = None,
    ending_variables: str | float | Iterable[str | float] = (),
    running_total: str | float | Iterable[str | float] = (),
    keep_last: bool = False,
    start: str | date | None = None,
    end: str | date | None = None,
    dataset: str | None = None,
    source: str | None = None,
    trust: str | float | Iterable[str | float] = (),
    store: FilePath | None = None,
) -> Outcome:
    """Run a selection, a forecaster or a calibration on new readings, with 90% intervals.

    Args:
        run: The run's name. A study's outcome can stand for its name.
        files: New readings, in any form that ingest reads. A DataFrame can stand for a
            file.
        output: The file to write: .csv or .parquet.
        model: Of a calibration that named its models: this one, instead of the winner.
        average: Give means with intervals of their own, over each local 1d, 1mo or 1y.
        with_measured: Add the kept stations' measured values, so that the table has the
            whole network.
        latest: Of a forecaster: only the forecast from the last reading, instead of one
            from every step.
        variable: The variable of a table with a column per station. In other tables, read
            only this one.
        timezone: The zone of times that state none, such as Europe/Madrid.
        file_timezone: The zone of times without an offset, whatever a heading, a preamble
            or the format says. The calendar still follows `timezone`.
        format: The format, if the header does not tell: a name from the docs, or a recipe's
            .yaml file.
        encoding: The text encoding, if it is not UTF-8, UTF-16 or Western European: cp949,
            for example.
        sheet: Read only this sheet of a workbook.
        station: The station of a table that names none, instead of the file's name.
        header: The names of the columns, for a table that has no header. One named _ is
            left out.
        widths: The width of each column, for text that has no separator.
        time_column: The column with the time; or date,time; or year,month,day,hour.
        station_column: The column with the station ids; or several, as site,lane; or a
            pattern, as {town:03d}{site}.
        station_row: A row above the header names the station of each column.
        variable_column: In a long table, the column that names the variable.
        value_column: In a long table, the column with the values.
        unit_column: The column with each row's unit.
        flag_column: The column that says whether a row is valid.
        across: What the columns of values stand for, where their headings leave it open.
        rows: Read only the rows that have these values, as lane=1,class=car*.
        columns: Rename columns or variables, as RefSt=o3,u=humidity. One renamed to nothing
            is left out.
        unit: Units that the file does not state, as
            temperature=0.1C,no2=ppb,traffic_flow=veh/15min.
        flags: What flags and marks mean: ok, suspect, invalid or imputed. As
            V=ok,other=invalid.
        missing: Further spellings of a missing value, as -200,mq. `none` says that odd
            numbers are real.
        date_order: The order of day, month and year in a date such as 01/02/24.
        decimal: The decimal mark, where 1,234 could be either.
        hour_ending: Times label the end of their interval, whatever its length.
        ending_variables: Only these variables' times end their interval, in a table with a
            step of up to an hour.
        running_total: The variables that are running totals, to be stored as increases.
            `none` says none is.
        keep_last: Where a file has several values for one time and station, let the last
            one hold.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        dataset: Take the readings from this dataset instead.
        source: Also take readings from this dataset, such as the weather that a plan reads.
        trust: The module:Class of a run's own model, which is loaded only if it is named
            here.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        A DataFrame, or an outcome if the table was written to `output`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def run(
    job: FilePath,
    *,
    quick: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Run a job file's steps in order, skipping those that are done.

    Args:
        job: The job file.
        quick: Use each step's `quick` options, and add -quick to the runs' names.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def runs(
    *,
    store: FilePath | None = None,
) -> DataFrame:
    """List the runs in the store.

    Args:
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        A DataFrame.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def show(
    run: str | Outcome,
    *,
    output: FilePath | None = None,
    store: FilePath | None = None,
) -> Outcome:
    """Show a run's finding, and download its report and tables.

    Args:
        run: The run's name. A study's outcome can stand for its name.
        output: A folder to copy the run's files into.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

@overload
def sql(
    query: str,
    *,
    output: None = None,
    store: FilePath | None = None,
) -> DataFrame:
    """Query runs, scores, readings, stations and the runs' own tables, with DuckDB.

    Args:
        query: The query.
        output: Write the result here: .csv or .parquet.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        A DataFrame, or an outcome if the table was written to `output`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

@overload
def sql(
    query: str,
    *,
    output: FilePath,
    store: FilePath | None = None,
) -> Outcome:
    """Query runs, scores, readings, stations and the runs' own tables, with DuckDB.

    Args:
        query: The query.
        output: Write the result here: .csv or .parquet.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        A DataFrame, or an outcome if the table was written to `output`.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def history(
    dataset: str,
    *,
    store: FilePath | None = None,
) -> DataFrame:
    """List a dataset's versions: when and how each was made, and the runs that cite it.

    Args:
        dataset: The dataset's name.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        A DataFrame.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def restore(
    dataset: str,
    version: int,
    *,
    store: FilePath | None = None,
) -> Outcome:
    """Make a new version of a dataset that equals an earlier one. This also mends a damaged log.

    Args:
        dataset: The dataset's name.
        version: The version to go back to. `vsray history` lists them.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def drop(
    dataset: str,
    *,
    force: bool = False,
    dry_run: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Delete a dataset and all its versions for good, unless runs cite it.

    Args:
        dataset: The dataset's name.
        force: Delete it although runs cite it. They keep their reports, and `predict` still
            works.
        dry_run: Only say what would go.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def clean(
    *runs: str | Outcome,
    cache: bool = False,
    silent_for: str = '10min',
    dry_run: bool = False,
    store: FilePath | None = None,
) -> Outcome:
    """Delete the named runs, and clear what dead jobs left in the store.

    Args:
        runs: The runs to delete for good. A study's outcome can stand for its name.
        cache: Also drop cached statistics and unfinished sweeps' trials, unless a job is at
            work.
        silent_for: A job is dead once it has not been heard from for this long: at least
            1min.
        dry_run: Only say what would go.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def flag(
    dataset: str,
    *,
    station: str | float | Iterable[str | float],
    reason: str,
    variable: str | None = None,
    flag: Literal['invalid', 'suspect', 'ok'] = 'invalid',
    start: str | date | None = None,
    end: str | date | None = None,
    store: FilePath | None = None,
) -> Outcome:
    """Flag a period by hand, as a new version of the dataset.

    Args:
        dataset: The dataset's name.
        station: The stations, as A,B.
        reason: Why, for the record.
        variable: Only this variable.
        flag: `ok` overrules vsray's checks and earlier hand flags, but not the publisher or
            the range.
        start: The first time to use, on the dataset's clock: 2019-03-01 or
            2019-03-01T08:00.
        end: The last time to use. A date includes its whole day.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def simulate(
    *,
    stations: Table | Iterable[Table],
    output: FilePath,
    sensors: int | None = None,
    start: str = '2019-01',
    months: int = 12,
    seed: int = 0,
    store: FilePath | None = None,
) -> Outcome:
    """Write a simulated city's traffic in Madrid's file layout, for benchmarks and tests.

    Args:
        stations: A station list, whose positions and districts the loops take. A DataFrame
            can stand for a file.
        output: The folder to write to.
        sensors: How many loops. By default one at each position.
        start: The first month.
        months: How many months.
        seed: The same seed gives the same city.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """

def submit(
    job: FilePath,
    *,
    address: str,
    no_wait: bool = False,
    cpus: int | None = None,
    gpus: int | None = None,
    timeout: str = '10min',
    store: FilePath | None = None,
) -> Outcome:
    """Run a job file on a Ray cluster, and follow its log.

    Args:
        job: The job file.
        address: The cluster's dashboard. Its token comes from RAY_AUTH_TOKEN.
        no_wait: Return as soon as the job is submitted.
        cpus: The CPUs that the cluster must have before the job starts, instead of the
            file's `cpus`.
        gpus: The same for GPUs.
        timeout: How long to wait for an autoscaler to bring them, and for requirements to
            be installed.
        store: A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store.

    Returns:
        An outcome, with the keys of the JSON as attributes.

    Raises:
        UserError: A file, an option or the set-up has a mistake.
    """
