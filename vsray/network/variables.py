"""The catalogue: each known variable's name, aliases, unit and physical range."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from vsray.network import Array
from vsray.network.averaging import Averaging


@dataclass(frozen=True)
class Variable:
    """What vsray knows of a measured quantity. An unknown one has a name and nothing else."""

    name: str
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    aliases: tuple[str, ...] = ()
    averaging: Averaging = Averaging.MEAN
    """How its readings combine into a longer step."""
    tolerance: float = 0.0
    """How far outside the range a healthy instrument's noise can take a reading."""
    rests_at: tuple[float, ...] = ()
    """Values that it can truly hold for days: no rain, no wind."""
    detection_limit: float = 0.0
    """For a pollutant: a level that clean air can hold an analyser at or under for days."""
    saturates_from: float = math.inf
    """From here up an instrument may be at the top of its scale, and stay there."""
    swing: float = math.inf
    """The furthest that weather takes it from the month's median."""
    molar_mass: float = 0.0
    """In g/mol, for a gas that may be given in ppb."""

    @property
    def circular(self) -> bool:
        """Whether it is a direction, whose 360 degrees are its 0."""
        return self.averaging is Averaging.VECTOR

    @property
    def accumulates(self) -> bool:
        """Whether readings add up over time, as rain does."""
        return self.averaging is Averaging.TOTAL

    @property
    def raw_low(self) -> float:
        """The least that an uncalibrated sensor's signal may be: a gas sensor's zero is far off."""
        return -0.09 * self.high if self.detection_limit else self.low - self.tolerance

    def possible(self, values: Array) -> Array:
        inside = (values >= self.low - self.tolerance) & (values <= self.high + self.tolerance)
        return inside & np.isfinite(values)

    def bounded(self, values: Array) -> Array:
        """Bring values into the physical range: clip them, or wrap them for a direction."""
        return values % 360 if self.circular else np.clip(values, self.low, self.high)

    def difference(self, values: Array, reference: Array) -> Array:
        """Return `values - reference`, the short way round for a direction."""
        gap = values - reference
        return (gap + 180) % 360 - 180 if self.circular else gap


def _pollutant(
    name: str, high: float, mass: float, *aliases: str, unit: str = "µg/m³", least: float = 2
) -> Variable:
    return Variable(
        name, unit, 0, high, aliases, detection_limit=least, molar_mass=mass,
        saturates_from=500 if name.startswith("pm") else math.inf,
        # Analysers report small negative values near zero, and networks validate them.
        tolerance=5 if unit == "µg/m³" else 0.5,
        # These are always present in a city's air, so a day of zeros is a fault.
        rests_at=() if name in ("no2", "nox", "o3", "pm25", "pm10", "ch4") else (0,),
    )  # fmt: skip


_NOISE = ("noise", "noise_day", "noise_evening", "noise_night")

# Upper limits lie above the levels that cities record: they catch junk, not episodes.
CATALOGUE = (
    Variable("traffic_flow", "vehicles/h", 0, 20_000, ("intensidad",)),
    Variable("traffic_occupancy", "%", 0, 100, ("ocupacion",)),
    Variable("traffic_load", "%", 0, 100, ("carga",)),
    Variable("traffic_speed", "km/h", 0, 250, ("vmed",)),
    Variable("pedestrians", "people/h", 0, 200_000),
    _pollutant("no2", 2_000, 46.0055, "nitrogen dioxide", "nitrogen dioxide no2"),
    _pollutant("no", 4_000, 30.0061, "nitric oxide", "nitric oxide no", "nitrogen monoxide"),
    _pollutant("nox", 8_000, 46.0055, "nitrogen oxides", "nox as no2"),
    _pollutant("o3", 1_200, 47.9982, "ozone"),
    _pollutant("so2", 8_000, 64.066, "sulphur dioxide", "sulfur dioxide"),
    _pollutant("pm1", 5_000, 0, "pm1 cf 1"),
    _pollutant("pm25", 5_000, 0, "pm2.5 cf 1"),
    _pollutant("pm10", 20_000, 0, "pm10.0", "pm10.0 cf 1"),
    _pollutant("co", 150, 28.0101, "carbon monoxide", unit="mg/m³", least=0.2),
    _pollutant("benzene", 2_000, 78.11, "c6h6", least=0.5),
    _pollutant("toluene", 2_000, 92.14, least=0.5),
    *(
        _pollutant(name, 2_000, 106.17, least=0.5)
        for name in ("ethylbenzene", "m_xylene", "p_xylene", "o_xylene")
    ),
    _pollutant("ch4", 100, 16.043, "methane", unit="mg/m³", least=0.2),
    *(_pollutant(name, 100, 0, unit="mg/m³", least=0.2) for name in ("hydrocarbons", "nmhc")),
    Variable(
        "temperature", "°C", -90, 60, ("t", "temp", "air temp", "air temperature", "temperatura"),
        swing=45,
    ),
    Variable("wet_bulb_temperature", "°C", -90, 45, swing=45),
    Variable("dew_point", "°C", -95, 40, ("dp", "td", "dew point temperature"), swing=50),
    Variable(
        "humidity", "%", 0, 100, ("rh", "rhum", "hum", "rel hum", "relative humidity", "humedad"),
        tolerance=5, saturates_from=97,
    ),
    Variable("pressure", "hPa", 300, 1_100, ("pres", "air pressure"), swing=120),
    Variable("sea_level_pressure", "hPa", 850, 1_100, ("slp", "pmer"), swing=120),
    Variable("wind_speed", "m/s", 0, 115, ("ws", "wspd", "ff"), rests_at=(0,)),
    Variable("wind_gust", "m/s", 0, 115, ("gust",), Averaging.MAXIMUM, rests_at=(0,)),
    Variable("wind_direction", "°", 0, 360, ("wd", "wdir", "wind dir", "dd"), Averaging.VECTOR),
    Variable("visibility", "km", 0, 300, saturates_from=9),
    Variable("solar_radiation", "W/m²", 0, 1_800, ("ghi",), tolerance=20, rests_at=(0,)),
    Variable("uv_radiation", "mW/m²", 0, 1_000, rests_at=(0,)),
    Variable(
        "precipitation", "mm", 0, 2_000, ("rain", "rainfall", "precip"), Averaging.TOTAL,
        tolerance=0.2, rests_at=(0,),
    ),
    Variable("noise", "dB(A)", 10, 140, ("laeq",), Averaging.ENERGY),
    *(Variable(name, "dB(A)", 10, 140, averaging=Averaging.ENERGY) for name in _NOISE[1:]),
    # A percentile level is no measure of energy: one loud hour must not set a day's background.
    *(
        Variable(f"{name}{level}", "dB(A)", 10, 140)
        for name in _NOISE
        for level in ("_l01", "_l10", "_l50", "_l90", "_l99")
    ),
)  # fmt: skip


@lru_cache(maxsize=16_384)
def folded(name: str) -> str:
    """Strip a name of case, accents and punctuation: `PM2.5` and `pm_25` are both `pm25`."""
    plain = unicodedata.normalize("NFKD", name).casefold()
    plain = re.sub(r"^pm[\W_]?1[._]0(?!\d)", "pm1", plain)  # PM1.0 is not PM10
    return re.sub(r"[\W_]", "", plain)


_BY_NAME = {folded(name): known for known in CATALOGUE for name in (known.name, *known.aliases)}


def is_known(name: str) -> bool:
    return folded(name) in _BY_NAME


@lru_cache(maxsize=4096)
def variable(name: str) -> Variable:
    """Return the catalogue's entry for a name or alias; an unknown name stands for itself."""
    return _BY_NAME.get(folded(name)) or Variable(name.strip())
