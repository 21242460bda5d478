"""Public holidays, by a region's ISO 3166 code such as ES-MD."""

from functools import cache
from importlib import resources

import numpy as np

from vsray.errors import UserError
from vsray.network import Array

NO_HOLIDAYS = "none"
_MONDAY = np.datetime64("1970-01-05")


@cache
def holiday_days(region: str, first_year: int, last_year: int) -> Array:
    """Return the region's holidays, counted like the days of `Grid.calendar`."""
    if region == NO_HOLIDAYS:
        return np.empty(0, int)
    import holidays

    country, _, part = region.partition("-")
    dates = holidays.country_holidays(country, part or None, range(first_year, last_year + 1))
    return (np.array(sorted(dates), "datetime64[D]") - _MONDAY).astype(int)


def checked_region(region: str) -> str:
    region = NO_HOLIDAYS if region.lower() == NO_HOLIDAYS else region.upper()
    try:
        holiday_days(region, 2000, 2000)
    except NotImplementedError:
        raise UserError(
            f"There are no holidays for {region!r}. Name a country and perhaps a region by their "
            "ISO 3166 codes, as ES or ES-MD, or `none`."
        ) from None
    return region


@cache
def country_of(zone: str) -> str:
    """Return the country that a time zone lies in, if its holidays are known."""
    table = resources.files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8")
    rows = (line.split("\t") for line in table.splitlines() if not line.startswith("#"))
    try:
        return checked_region(next((row[0] for row in rows if row[2] == zone), NO_HOLIDAYS))
    except UserError:
        return NO_HOLIDAYS
