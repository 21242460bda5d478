"""What `--average` asks of a run, and the columns that it adds to a long table."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vsray.errors import UserError
from vsray.network import clock
from vsray.network.clock import CALENDAR_PERIODS, Grid
from vsray.network.panel import Channel, Panel
from vsray.network.variables import variable


def check_average(average: str | None, step: int) -> None:
    if not average:
        return
    if average in CALENDAR_PERIODS:
        fits = CALENDAR_PERIODS[average][1] > step
    else:
        fits = clock.parse_duration(average) % step == 0
    if not fits:
        raise UserError(
            f"--average {average} must be a multiple of the run's step, "
            f"{clock.format_duration(step)}, and no shorter than it."
        )


def with_period_columns(
    table: pa.Table, steps: Panel, periods: Grid, every_target: list[Channel]
) -> pa.Table:
    """Add the `capture` to a table of the means of `steps`, and for flows the `daily` ones.

    All of a run's tables get the same columns, so those go by `every_target` of the run.
    """
    table = table.append_column("capture", pa.array(steps.capture(periods).T.ravel().round(4)))
    if not any(map(is_flow, every_target)):
        return table
    hours = [24 if is_flow(channel) else np.nan for channel in steps.channels]
    by_row = np.repeat(np.array(hours, np.float32), len(periods))
    for name, column in {"daily": "value", "daily_lower": "lower", "daily_upper": "upper"}.items():
        daily = pc.multiply(table[column], pa.array(by_row, from_pandas=True))
        table = table.append_column(name, daily)
    return table


def is_flow(channel: Channel) -> bool:
    """Tell whether 24 times its mean is a daily flow: over a year, the average daily traffic."""
    return variable(channel.variable).unit in ("vehicles/h", "people/h")
