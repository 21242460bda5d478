"""The kinds of value that options take, each checked as it is given."""

import datetime
import os
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from vsray.errors import UserError
from vsray.network.clock import CALENDAR_PERIODS, Period, parse_duration
from vsray.network.holidays import checked_region
from vsray.sources.options import RECIPE_ENDINGS, Accepts
from vsray.store.root import checked_name

_PERIOD_WORDS = {"month": "1mo", "year": "1y"}


def _duration(text: str) -> str:
    parse_duration(text)
    return text


def _period(text: str) -> str:
    spelled = text.replace(" ", "").lower()
    name = _PERIOD_WORDS.get(spelled.removeprefix("1"), spelled)
    try:
        return name if name in CALENDAR_PERIODS else _duration(text)
    except UserError:
        raise ValueError("should be 1d, 1mo, 1y or a duration such as 8h") from None


def _length(text: str) -> str:
    return text if text.isdigit() and int(text) else _duration(text)


def _lengths(text: str) -> str:
    if text.count("..") > 1:
        raise ValueError("should be one length, or a range such as 1h..24h")
    return "..".join(_length(end.strip()) for end in text.split(".."))


def _time(value: Any) -> Any:
    text = value.isoformat() if isinstance(value, datetime.date) else value
    Period.parse(str(text), None, "UTC")
    return text


def _amount(text: str) -> str:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+) ?%?", text) or not float(text.rstrip("% ")):
        raise ValueError("should be a positive number, or a percentage such as 15%")
    return text.replace(" ", "")


def _grid(text: str) -> str:
    match = re.fullmatch(r"(\d+\.?\d*) ?k?m|(\d+)", text)
    if not match or not float(match[1] or match[2]):
        raise ValueError("should be a spacing such as 500m or 2km, or a number of cells")
    return text.replace(" ", "")


def _path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _table_file(path: str) -> str:
    if not path.lower().endswith((".csv", ".parquet")):
        raise ValueError("should end in .csv or .parquet")
    return path


def _recipe_file(path: str) -> str:
    if not path.lower().endswith(RECIPE_ENDINGS):
        raise ValueError("should end in .yaml")
    return path


Name = Annotated[str, AfterValidator(checked_name)]
Region = Annotated[str, AfterValidator(checked_region)]
Duration = Annotated[str, AfterValidator(_duration)]
Averaged = Annotated[str, AfterValidator(_period)]
"""A duration, or the calendar's month or year."""
Length = Annotated[str, AfterValidator(_length), Accepts("str | int")]
"""A number of steps, or a duration."""
Lengths = Annotated[str, AfterValidator(_lengths), Accepts("str | int")]
"""One `Length`, or all from one to another."""
Time = Annotated[str, BeforeValidator(_time), Accepts("str | date")]
Amount = Annotated[str, AfterValidator(_amount), Accepts("str | float")]
Path = Annotated[str, BeforeValidator(_path), Accepts("FilePath")]
Paths = Annotated[
    tuple[Path, ...],
    BeforeValidator(lambda v: [v] if isinstance(v, str | os.PathLike) else v),
    Accepts("FilePath | Iterable[FilePath]"),
]
TableFile = Annotated[Path, AfterValidator(_table_file)]
RecipeFile = Annotated[Path, AfterValidator(_recipe_file)]
Spacing = Annotated[str, AfterValidator(_grid), Accepts("str | int")]
