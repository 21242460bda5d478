"""Units as people write them, and their conversion to the catalogue's."""

import re
import unicodedata
from functools import lru_cache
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
    "c °c degc oc": Unit("temperature"),
    "f °f degf": Unit("temperature", 5 / 9, -160 / 9),
    "k °k degk": Unit("temperature", 1, -273.15),
    "% percent pct %rh %relativehumidity": Unit("share"),
    "fraction": Unit("share", 100),
    "μg/m3 ug/m3 ugm3 μgm3 mcg/m3": Unit("concentration"),
    "mg/m3 mgm3": Unit("concentration", 1e3),
    "ng/m3": Unit("concentration", 1e-3),
    "kg/m3": Unit("concentration", 1e9),
    "ppb ppbv nmol/mol 1e-9": Unit("mixing ratio"),
    "pphm": Unit("mixing ratio", 10),
    "ppm ppmv μmol/mol umol/mol 1e-6": Unit("mixing ratio", 1e3),
    "mol/mol": Unit("mixing ratio", 1e9),
    "hpa mb mbar": Unit("pressure"),
    "pa": Unit("pressure", 0.01),
    "kpa": Unit("pressure", 10),
    "inhg": Unit("pressure", 33.8639),
    "mmhg": Unit("pressure", 1.33322),
    "m/s ms mps": Unit("speed"),
    "km/h kmh kph": Unit("speed", 1 / 3.6),
    "mph mi/h mp/h": Unit("speed", 0.44704),
    "kn kt kts knot knots": Unit("speed", 1852 / 3600),
    "° deg degs degt °compass °true": Unit("angle"),
    "rad radians": Unit("angle", 57.29577951308232),
    "mm l/m2 kg/m2": Unit("length", 1e-3),
    "cm": Unit("length", 1e-2),
    "m": Unit("length"),
    "km": Unit("length", 1e3),
    "in": Unit("length", 0.0254),
    "ft feet": Unit("length", 0.3048),
    "mi": Unit("length", 1609.344),
    "w/m2 wm2": Unit("irradiance"),
    "mw/m2": Unit("irradiance", 1e-3),
    "kw/m2": Unit("irradiance", 1e3),
    "db dba db(a)": Unit("sound level"),
    "v volts": Unit("voltage"),
    "mv": Unit("voltage", 1e-3),
}
_UNITS = {word: unit for words, unit in _SPELLINGS.items() for word in words.split()}
# Applied in this order to a unit without its spaces, they turn words into symbols.
_SYMBOLS = {
    r"partspermillion": "ppm",
    r"partsperbillion": "ppb",
    r"percent(age)?": "%",
    r"degrees?|^grad(os?)?|degr[eé]s?": "°",
    r"celsius|centigrade": "c",
    r"fahrenheit": "f",
    r"kelvin": "k",
    r"micro|mikro": "μ",
    r"milli": "m",
    r"centi(?=met)": "c",
    r"nano": "n",
    r"kilo": "k",
    r"hecto": "h",
    r"gram(me)?s?": "g",
    r"met(er|re)s?": "m",
    r"miles?": "mi",
    r"inch(es)?": "in",
    r"pascals?": "pa",
    r"bars": "bar",
    r"watts?": "w",
    r"decibels?": "db",
    r"(of)?mercury": "hg",
    r"(?<=.)(per(?!sons)|pro)(?=.)": "/",
    r"cubicm|mcubed": "m3",
    r"squarem": "m2",
    r"sec(ond)?s?": "s",
    r"(hour|hr|hora|heure|stunde)s?$": "h",
    r"min(ute[sn]?|utos?|s)$": "min",
    r"(day|d[ií]a|tag)s?$": "d",
    r"(?<=[a-z])/?(m|s|h|mol)-1$": r"/\1",
    r"(?<=[a-z])(/?m-|-m)([23])": r"/m\2",
    # The US EPA adds the conditions to which a concentration refers.
    r"(?<=m3)(\(?(lc|sc|stp|2[05]°?c)\)?|asno2)$|\(rainfall\)$": "",
}
_SCALE = re.compile(r"(0[.,]1|1/10|tenths?)(?!\d)|(0[.,]01|1/100|hundredths?)(?!\d)")
_COUNT = re.compile(
    r"(?:veh(?:s|icles?|[ií]culos|icules)?|kfz|fz|people|persons|pedestrians|counts?)"
    r"(?:/(\d*)(h|min|d|s)|/interval)?|vph"
)
_HOURS = {"s": 1 / 3600, "min": 1 / 60, "h": 1, "d": 24}


@lru_cache(maxsize=4096)
def parse(text: str) -> Unit | None:
    """Return the unit that `text` spells, or None if vsray does not know it.

    A count that names no length of time, such as `vehicles`, has the dimension `count`.
    """
    plain = unicodedata.normalize("NFKC", text.replace("º", "°")).casefold().strip()
    plain = re.sub(r"^(in|en) +(?!hg|of )", "", plain)
    if scale := _SCALE.match(plain):
        whole = parse(re.sub(r"^ +of( an?)? ", "", plain[scale.end() :]))
        return whole and whole._replace(factor=whole.factor * (0.1 if scale[1] else 0.01))
    plain = re.sub(r"[\s^_*.·]", "", plain).replace("−", "-")
    for pattern, symbol in _SYMBOLS.items():
        plain = re.sub(pattern, symbol, plain)
    if not (count := _COUNT.fullmatch(plain)):
        return _UNITS.get(plain)
    if not count[2] and plain != "vph":
        return Unit("count")
    hours = int(count[1] or 1) * _HOURS[count[2] or "h"]
    return Unit("rate", 1 / hours) if hours else None


def dimension(text: str) -> str:
    """Return what a unit measures, such as `speed`, or nothing if it is unknown."""
    unit = parse(text)
    return unit.dimension if unit else ""


def differ(first: str, second: str) -> bool:
    """Tell whether both are stated, and are not the same unit."""
    return bool(first and second) and (parse(first) or first) != (parse(second) or second)


def _in_base(unit: Unit, kind: Variable) -> Unit:
    if unit.dimension == "mixing ratio" and kind.molar_mass:
        return Unit("concentration", unit.factor * kind.molar_mass / MOLAR_VOLUME)
    if unit.dimension == "count":  # of an hour, unless the caller has made it a rate
        return Unit("rate")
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
