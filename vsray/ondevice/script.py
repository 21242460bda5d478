"""The script that goes beside an exported model: `runner.py`, with that model's settings in it."""

import json
import re
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from vsray.modelling.predictor import Predictor
from vsray.network import Array, units
from vsray.network.clock import SECOND
from vsray.network.holidays import holiday_days
from vsray.network.panel import Channel
from vsray.network.variables import variable
from vsray.sources.account import SENTINELS
from vsray.sources.calms import SPEED
from vsray.sources.numerals import MISSING

LARGEST = 1e30  # stands for no bound, in JSON and in float32
_PLACEHOLDER = 'json.loads("{}")'


class RawInputs(NamedTuple):
    """A device's readings, in the units of the run's own files. Each field has shape (inputs,)."""

    zero: Array
    factor: Array
    """A raw reading is `zero + factor * reading` in the variable's unit."""
    low: Array
    high: Array
    """The possible range, in the variable's unit."""

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        rows = []
        for channel in predictor.inputs:
            kind = variable(channel.variable)
            zero, one = units.convert(np.array([0.0, 1.0]), _unit(predictor, channel), kind)
            low = kind.raw_low if predictor.ranges else kind.low - kind.tolerance
            rows.append([zero, one - zero, low, kind.high + kind.tolerance])
        return cls(*np.clip(rows, -LARGEST, LARGEST).T)

    def raw(self, values: Array) -> Array:
        return (values - self.zero) / self.factor


def source() -> str:
    return resources.files("vsray.ondevice").joinpath("runner.py").read_text("utf-8")


def script(settings: dict[str, Any]) -> str:
    """Return the script. Users' text is only ever in its string literals."""
    entries = [json.dumps({name: value})[1:-1] + "," for name, value in settings.items()]
    literals = "".join(f"    {line!r}\n" for line in ["{", *entries, '"made_by": "vsray"}'])
    return source().replace(_PLACEHOLDER, f"json.loads(\n{literals})")


def settings_of(predictor: Predictor, file: str, first_year: int) -> dict[str, Any]:
    zone = predictor.zone
    if zone.startswith("UTC"):
        zone = pd.Timestamp(0, tz=zone).utcoffset().total_seconds()
    raw = RawInputs.of(predictor)
    ranges = zip(predictor.inputs, raw.raw(raw.low), raw.raw(raw.high), strict=True)
    targets = [(each.station, each.variable) for part in predictor.parts for each in part.targets]
    return {
        "file": file,
        "step": predictor.step / SECOND,
        "steps": predictor.memory + 1,
        "horizon": predictor.horizon,
        "zone": zone,
        "hour_ending": bool(predictor.reading.get("hour_ending")),
        "missing": _missing(predictor.reading.get("missing", ())),
        "inputs": [_input(predictor, *channel_and_range) for channel_and_range in ranges],
        # A spreadsheet would run text that starts like a formula.
        "targets": [[re.sub(r"^(?=[=+@\t\r]|-\d*\D)", "'", text) for text in t] for t in targets],
        "holidays": holiday_days(predictor.holidays, first_year, first_year + 30).tolist(),
    }


def _missing(given: Sequence[str]) -> list[str | float]:
    """Return the words, and the numbers, that stand for no reading."""
    numbers = pd.to_numeric(pd.Series(given, dtype="str"), errors="coerce").dropna().tolist()
    words = sorted(MISSING | {text.casefold() for text in given})
    return [*words, *numbers, *(() if "none" in given else SENTINELS)]


def _unit(predictor: Predictor, channel: Channel) -> str:
    """Return the unit of the run's own files if they all had one, and else the stored one."""
    seen = predictor.units.get(channel.variable, [])
    return seen[0] if len(seen) == 1 and seen[0] else variable(channel.variable).unit


def _input(predictor: Predictor, channel: Channel, least: float, most: float) -> dict[str, Any]:
    # The speed tells a calm from a north wind, and need not be an input itself.
    speed = _headings(predictor, Channel(channel.station, SPEED))
    return {
        "headings": _headings(predictor, channel),
        "speed_headings": speed if variable(channel.variable).circular else [],
        "unit": _unit(predictor, channel),
        "least": least,
        "most": most,
        "averaging": predictor.averaging(channel.variable).value,
    }


def _headings(predictor: Predictor, channel: Channel) -> list[str]:
    """Return what a file may call a channel's column, the likeliest first."""
    kind = variable(channel.variable)
    headings = [f"{channel.station} {kind.name}"]
    if {other.variable for other in predictor.inputs} == {channel.variable}:
        headings.insert(0, channel.station)
    if len({other.station for other in predictor.inputs}) > 1:
        return headings
    renames = predictor.reading.get("columns", {})
    names = [kind.name, *(old for old in renames if variable(renames[old]) == kind), *kind.aliases]
    unit = _unit(predictor, channel)
    return [*names, *(f"{name} ({unit})" for name in names if unit), *headings]
