"""A direction of 0 is no direction where the speed is 0, however a file lays the two out."""

import pytest

from vsray.sources.sheets import text as text_sheets

# Hour, speed and direction: a calm, a north wind, a vane at rest, and a direction without a speed.
WIND = [(1, 0, 0), (2, 3, 0), (3, 0, 170), (4, "", 0)]
MADRID_HEADER = "ESTACION;MAGNITUD;ANO;MES;DIA;" + ";".join(
    f"H{hour:02};V{hour:02}" for hour in range(1, 25)
)


def long_rows(name, column):
    return [f"2021-05-03 0{row[0]}:00,A,{name},{row[column]}" for row in WIND]


def madrid_row(magnitude, column):
    return f"102;{magnitude};2021;5;3" + "".join(f";{row[column]};V" for row in WIND) + ";;N" * 20


WIDE_ROWS = [f"2021-05-03 0{hour}:00,{speed},{direction}" for hour, speed, direction in WIND]
FILES = {
    "wide": ["time,ws,wd", *WIDE_ROWS],
    "speeds first": ["time,station,variable,value", *long_rows("ws", 1), *long_rows("wd", 2)],
    "speeds last": ["time,station,variable,value", *long_rows("wd", 2), *long_rows("ws", 1)],
    "madrid": [MADRID_HEADER, madrid_row(82, 2), madrid_row(81, 1)],
    "toa5": [
        *("TOA5,Mast,CR1000", "TIMESTAMP,WS_ms_S_WVT,WindDir_D1_WVT"),
        *("TS,meters/second,Deg", ",WVc,WVc", *WIDE_ROWS),
    ],
}


@pytest.mark.parametrize("variable", [None, "wind_direction"])
@pytest.mark.parametrize("shape", FILES)
def test_in_every_shape_and_across_chunks(read, monkeypatch, shape, variable):
    if shape not in ("madrid", "toa5"):
        monkeypatch.setattr(text_sheets, "_CHUNK", 30)
    rows = read("\n".join(FILES[shape]), variable=variable)
    directions = rows[rows["variable"] == "wind_direction"]
    assert directions["reason"].tolist() == ["no_direction", "", "", ""]
    assert len(rows) == (4 if variable else 7)


def test_a_calm_is_of_one_station(read):
    rows = read("time,station,ws,wd\n2021-05-03 01:00,A,0,0\n2021-05-03 01:00,B,2,0", variable="wd")
    assert rows["reason"].tolist() == ["no_direction", ""]


def test_directions_without_speeds_are_believed(read):
    rows = read("time,A,B\n2021-05-03 01:00,0,0", variable="wind_direction")
    assert rows["reason"].tolist() == ["", ""]


def test_a_fault_in_speeds_that_were_not_asked_for_stops_nothing(read):
    rows = read("time,ws,wd\n2021-05-03 01:00,broken,0", variable="wind_direction")
    assert rows["value"].tolist() == [0]
