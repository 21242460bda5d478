"""Units as people write them, and their conversion to the catalogue's."""

import re
import unicodedata
from typing import NamedTuple

from vsray.errors import UserError
from vsray.network import Array
from vsray.network.variables import Variable, is_known

MOLAR_VOLUME = 24.0551
"""Litres per mole at 20 °C and 101.3 kPa, the reference conditions of Directive 2008/50/EC."""


class Unit(NamedTuple):
    dimension: str
    factor: float = 1.0
    offset: float = 0.0
    """A value in the dimension's base unit is `value * factor + offset`."""


_SPELLINGS = {
    "c °c degc celsius degreescelsius degreesc centigrade": Unit("temperature"),
    "f °f degf fahrenheit degreesfahrenheit degreesf": Unit("temperature", 5 / 9, -160 / 9),
    "k °k degk kelvin": Unit("temperature", 1, -273.15),
    "% percent pct %rh": Unit("share"),
    "fraction": Unit("share", 100),
    "μg/m3 ug/m3 ugm3 ugm-3 μgm-3 μgm3 mcg/m3": Unit("concentration"),
    "mg/m3 mgm3 mgm-3": Unit("concentration", 1e3),
    "ng/m3 ngm-3": Unit("concentration", 1e-3),
    "ppb ppbv": Unit("mixing ratio"),
    "ppm ppmv": Unit("mixing ratio", 1e3),
    "hpa mb mbar millibar": Unit("pressure"),
    "pa": Unit("pressure", 0.01),
    "kpa": Unit("pressure", 10),
    "inhg": Unit("pressure", 33.8639),
    "mmhg": Unit("pressure", 1.33322),
    "m/s ms ms-1 mps m/sec meters/second metres/second": Unit("speed"),
    "km/h kmh kph km/hr kmh-1 kilometers/hour": Unit("speed", 1 / 3.6),
    "mph miles/hour": Unit("speed", 0.44704),
    "kn kt kts knot knots": Unit("speed", 1852 / 3600),
    "° deg degs degree degrees": Unit("angle"),
    "rad radians": Unit("angle", 57.29577951308232),
    "mm": Unit("length", 1e-3),
    "cm": Unit("length", 1e-2),
    "m metres meters": Unit("length"),
    "km": Unit("length", 1e3),
    "in inch inches": Unit("length", 0.0254),
    "ft feet": Unit("length", 0.3048),
    "mi miles": Unit("length", 1609.344),
    "w/m2 wm-2 wm2": Unit("irradiance"),
    "mw/m2": Unit("irradiance", 1e-3),
    "kw/m2": Unit("irradiance", 1e3),
    "db dba db(a)": Unit("sound level"),
    "v volts": Unit("voltage"),
    "mv": Unit("voltage", 1e-3),
}
_UNITS = {word: unit for words, unit in _SPELLINGS.items() for word in words.split()}
_RATE = re.compile(r"(?:veh|vehicles?|people|persons|count)(?:/|per)(\d*)(h|hr|hour|min|d|day)|vph")


def parse(text: str) -> Unit | None:
    """Return the unit that `text` spells, or None if vsray does not know it."""
    plain = unicodedata.normalize("NFKC", text.replace("º", "°")).casefold()
    plain = re.sub(r"[\s^_*.]", "", plain).replace("−", "-")
    if rate := _RATE.fullmatch(plain):
        hours = int(rate[1] or 1) * {"m": 1 / 60, "h": 1, "d": 24}[(rate[2] or "h")[0]]
        return Unit("rate", 1 / hours) if hours else None
    return _UNITS.get(plain)


def differ(first: str, second: str) -> bool:
    """Tell whether both are stated, and are not the same unit."""
    return bool(first and second) and (parse(first) or first) != (parse(second) or second)


def _in_base(unit: Unit, kind: Variable) -> Unit:
    if unit.dimension == "mixing ratio" and kind.molar_mass:
        return Unit("concentration", unit.factor * kind.molar_mass / MOLAR_VOLUME)
    return unit


def fits(text: str, kind: Variable) -> bool:
    """Tell whether `text` is a unit that this variable can be converted from."""
    given = parse(text)
    wanted = parse(kind.unit)
    return bool(given and wanted and _in_base(given, kind).dimension == wanted.dimension)


def convert(values: Array, text: str, kind: Variable) -> Array:
    """Convert to the catalogue's unit. With no unit, or an unknown variable, nothing changes."""
    if not text or not is_known(kind.name):
        return values
    given = parse(text)
    wanted = parse(kind.unit)
    if not (given and wanted and fits(text, kind)):
        raise UserError(
            f"{kind.name} is in {text!r}, which cannot be converted to {kind.unit}. If that is "
            f"not its unit, give the right one with --unit {kind.name}=UNIT; to keep it as it is, "
            f"store it under another name with --columns."
        )
    given = _in_base(given, kind)
    if given == wanted:
        return values
    return ((values * given.factor + given.offset - wanted.offset) / wanted.factor).round(10)
