import numpy as np
import pytest

from vsray.errors import UserError
from vsray.network import units
from vsray.network.variables import CATALOGUE, variable


@pytest.mark.parametrize(
    ("name", "unit", "given", "expected"),
    [
        ("temperature", "°F", 212, 100),
        ("temperature", "K", 273.15, 0),
        ("pressure", "inHg", 29.92, 1013.2),
        ("wind_speed", "knots", 10, 5.144),
        ("traffic_speed", "mph", 60, 96.56),
        ("traffic_flow", "veh/15min", 100, 400),
        ("precipitation", "in", 1, 25.4),
        # The EU's factors at 20 °C.
        ("no2", "ppb", 1, 1.9125),
        ("o3", "ppm", 1, 1995.7),
        ("co", "ppm", 1, 1.1642),
    ],
)
def test_conversions(name, unit, given, expected):
    assert units.convert(np.array([given]), unit, variable(name))[0] == pytest.approx(
        expected, rel=3e-4
    )


def test_a_unit_of_another_dimension_is_refused():
    with pytest.raises(UserError, match="--unit pm25="):
        units.convert(np.ones(1), "ppb", variable("pm25"))


@pytest.mark.parametrize("kind", CATALOGUE, ids=lambda kind: kind.name)
def test_every_name_and_unit_in_the_catalogue_resolves(kind):
    assert all(variable(name.upper()) is kind for name in (kind.name, *kind.aliases))
    assert units.fits(kind.unit, kind)


def test_particle_sizes_are_told_apart():
    assert [variable(name).name for name in ("PM1.0", "PM10", "PM2.5", "pm10.0")] == [
        "pm1",
        "pm10",
        "pm25",
        "pm10",
    ]
