"""The script that goes beside an exported model: `runner.py`, with that model's settings in it."""

import json
import re
from collections.abc import Sequence
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd

from vsray.edge.graph import input_units
from vsray.modelling.predictor import Predictor
from vsray.network import units
from vsray.network.clock import SECOND
from vsray.network.holidays import holiday_days
from vsray.network.panel import Channel
from vsray.network.variables import variable
from vsray.sources.account import SENTINELS
from vsray.sources.calms import SPEED
from vsray.sources.numerals import MISSING

_PLACE = 'json.loads("{}")'


def source() -> str:
    return resources.files("vsray.edge").joinpath("runner.py").read_text("utf-8")


def script(settings: dict[str, Any]) -> str:
    """Users' text is in string literals alone."""
    lines = "".join(
        f"    {json.dumps({name: value})[1:-1] + ','!r}\n" for name, value in settings.items()
    )
    return source().replace(
        _PLACE, f"json.loads(\n    '{{'\n{lines}    '\"made_by\": \"vsray\"}}'\n)"
    )


def settings_of(predictor: Predictor, file: str, first_year: int) -> dict[str, Any]:
    fixed = predictor.zone.startswith("UTC")
    return {
        "file": file,
        "step": predictor.step / SECOND,
        "steps": predictor.memory + 1,
        "horizon": predictor.horizon,
        "zone": pd.Timestamp(0, tz=predictor.zone).utcoffset().total_seconds()
        if fixed
        else predictor.zone,
        "hour_ending": bool(predictor.reading.get("hour_ending")),
        "missing": _missing(predictor.reading.get("missing", ())),
        "inputs": [_input(predictor, channel) for channel in predictor.inputs],
        # A spreadsheet would run text that starts like a formula.
        "targets": [
            [re.sub(r"^(?=[=+@\t\r]|-\d*\D)", "'", text) for text in channel]
            for part in predictor.parts
            for channel in part.targets
        ],
        "holidays": holiday_days(predictor.holidays, first_year, first_year + 30).tolist(),
    }


def _missing(given: Sequence[str]) -> list[str | float]:
    """The words, and the numbers, that stand for no reading."""
    numbers = pd.to_numeric(pd.Series(given, dtype="str"), errors="coerce").dropna().tolist()
    words = sorted(MISSING | {text.casefold() for text in given})
    return [*words, *numbers, *SENTINELS * ("none" not in given)]


def _input(predictor: Predictor, channel: Channel) -> dict[str, Any]:
    kind, unit = variable(channel.variable), input_units(predictor)[channel.variable]
    zero, one = units.convert(np.array([0.0, 1.0]), unit, kind)
    low = kind.raw_low if predictor.ranges else kind.low - kind.tolerance
    least, most = np.clip(
        (np.array([low, kind.high + kind.tolerance]) - zero) / (one - zero), -1e30, 1e30
    )
    return {
        "headings": _headings(predictor, channel, unit),
        "speed_headings": _speed_headings(predictor, channel) if kind.circular else [],
        "unit": unit,
        "least": least,
        "most": most,
        "averaging": predictor.averaging(channel.variable).value,
    }


def _headings(predictor: Predictor, channel: Channel, unit: str) -> list[str]:
    """What a file may call a channel's column, the likeliest first."""
    kind = variable(channel.variable)
    headings = [f"{channel.station} {kind.name}"]
    if {each.variable for each in predictor.inputs} == {channel.variable}:
        headings.insert(0, channel.station)
    if len({each.station for each in predictor.inputs}) == 1:
        renamed = [
            old
            for old, new in predictor.reading.get("columns", {}).items()
            if variable(new) == kind
        ]
        names = [kind.name, *renamed, *kind.aliases]
        headings = [*names, *(f"{name} ({unit})" for name in names if unit), *headings]
    return headings


def _speed_headings(predictor: Predictor, direction: Channel) -> list[str]:
    """The column that tells a calm from a north wind, which need not be an input."""
    unit = input_units(predictor).get(SPEED, variable(SPEED).unit)
    return _headings(predictor, Channel(direction.station, SPEED), unit)
