"""The publishers' formats, on a few made-up rows in each one's layout."""

import pytest

from vsray.locations import Location
from vsray.network.readings import Readings
from vsray.sources import files, formats, reader
from vsray.sources.account import Account
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import text as text_sheets

TRAFFIC = '"id";"fecha";"tipo_elem";"intensidad";"ocupacion";"carga";"vmed";"error";"periodo_integracion"\n'


def cells(rows, *columns):
    return rows[list(columns)].to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        TRAFFIC + '7;"2019-07-02 08:00:00";"M30";324;NaN;NaN;NaN;"N";15\n',
        TRAFFIC + '"7";"02/07/2019 08:00:00";"M30";"324";"NaN";"NaN";"NaN";"";"15"\n',
        "idelem,fecha,identif,tipo_elem,intensidad,error\n7,2019-07-02 08:00:00,05FT,PUNTOS "
        "MEDIDA M-30,324,N\n",
        "identif;fecha;intensidad;tipo;error\n7;2019-07-02 08:00:00;324;E;N\n",
    ],
)
def test_every_layout_of_madrids_traffic(read, text):
    assert read(text).to_numpy().tolist() == [["2019-07-02T06:00", "7", "traffic_flow", 324, ""]]


def test_madrids_traffic_flags(read):
    rows = [
        (10, 50, "M30", "N"),
        (-1, 0, "M30", "N"),
        (10, 50, "M30", "E"),
        (10, 50, "M30", "S"),
        (25_000, 0, "URB", "N"),
    ]
    text = TRAFFIC + "".join(
        f"{n};2019-07-02 08:00:00;{kind};{flow};1;1;{speed};{error};15\n"
        for n, (flow, speed, kind, error) in enumerate(rows)
    )
    assert read(text, variable="traffic_flow")["reason"].tolist() == [
        "",
        *["publisher"] * 3,
        "out_of_range",
    ]
    assert read(text, variable="vmed")["reason"].tolist() == ["", "", *["publisher"] * 3]


def madrid_day(layout, year, month, day):
    hours = [(f"{hour:05}", "N" if hour == 10 else "V") for hour in range(1, 25)]
    if layout == "fixed":
        return (
            f"28079004080802{year % 100}{month:02}{day:02}" + "".join(map("".join, hours)) + "\r\n"
        )
    if layout == "commas":
        return f"28,079,004,08,08,02,{year},{month:02},{day:02}," + ",".join(map(",".join, hours))
    header = "PROVINCIA;MUNICIPIO;ESTACION;MAGNITUD;PUNTO_MUESTREO;ANO;MES;DIA;" + ";".join(
        f"H{n:02};V{n:02}" for n in range(1, 25)
    )
    return f"{header}\n28;079;4;8;28079004_8_8;{year};{month};{day};" + ";".join(
        map(";".join, hours)
    )


@pytest.mark.parametrize("layout", ["csv", "fixed", "commas"])
def test_h01_is_the_hour_that_ends_at_one(read, layout):
    rows = read(madrid_day(layout, 2016, 1, 15))
    assert rows.iloc[0].tolist() == ["2016-01-14T23:00", "4", "no2", 1, ""]
    assert cells(rows.iloc[[9, 23]], "time", "value", "reason") == [
        ["2016-01-15T08:00", 10, "publisher"],
        ["2016-01-15T22:00", 24, ""],
    ]


def test_madrids_hours_on_both_clock_changes(read):
    spring, autumn = read(madrid_day("csv", 2019, 3, 31)), read(madrid_day("csv", 2019, 10, 27))
    assert cells(spring[1:3], "time", "value") == [["2019-03-31T00:00", 2], ["2019-03-31T01:00", 4]]
    assert spring.attrs["account"].set_aside == {"skipped_hour": 1}
    assert cells(autumn[2:4], "time", "value") == [["2019-10-27T00:00", 3], ["2019-10-27T02:00", 4]]


@pytest.mark.parametrize("header", ["", "NMT;Año;Mes;Día;Tipo;LAeq;L1;L10;L50;L90;L99\n"])
def test_madrids_noise(read, header):
    rows = read(
        header + "002;2019;12;31;N;061.5;070.0;065.0;060.0;055.0;050.0\n2;2019;12;31;T;64;;;;;\n"
    )
    assert set(map(tuple, cells(rows, "time", "station"))) == {("2019-12-30T23:00", "2")}
    assert cells(rows[:3], "variable", "value") == [
        ["noise", 64],
        ["noise_night", 61.5],
        ["noise_night_l01", 70],
    ]


LCD = "STATION,DATE,REPORT_TYPE,HourlyDryBulbTemperature,HourlyPrecipitation,HourlyStationPressure,HourlyWindDirection,HourlyWindSpeed\n"


def test_noaa_version_1(read):
    rows = read(
        LCD
        + "72,2020-07-01T00:20:00,FM-16,50s,0.05,29.92,VRB,3\n72,2020-07-01T00:52:00,FM-15,41,0.10,29.92,000,0\n"
        "72,2020-07-01T01:52:00,FM-15,*,T,29.92,360,10\n72,2020-07-01T23:59:00,SOD  ,,,,,\n",
        timezone="America/New_York",
    )
    of = dict(list(rows.groupby("variable")))
    # Standard time, although it is July.
    assert cells(of["temperature"], "time", "value", "reason") == [
        ["2020-07-01T05:20", 10, "publisher_doubt"],
        ["2020-07-01T05:52", 5, ""],
    ]
    assert of["precipitation"]["value"].tolist() == [2.54, 0]
    assert of["wind_direction"]["reason"].tolist() == ["no_direction", "no_direction", ""]
    assert of["wind_speed"]["value"].iloc[-1] == pytest.approx(4.4704)
    assert rows.attrs["account"].set_aside == {"running_total": 1}
    assert rows.attrs["account"].other_lines == {"summaries": 1}


def test_noaa_version_2_is_metric(read):
    assert read(LCD + "USW1,2023-01-01T00:54:00,FM-15,-2.2,1.5,966.3,10,2.6\n")[
        "value"
    ].tolist() == [1.5, 966.3, -2.2, 10, 2.6]


def test_openaq(read):
    header = "location_id,location_name,parameter,value,unit,datetimeUtc,datetimeLocal,timezone,latitude,longitude\n"
    rows = read(
        header
        + "".join(
            f'9,"Pier","no2",0.01,"ppm","2025-09-01T0{n}:00:00Z",,"America/Toronto",43.5,-79.5\n'
            for n in (1, 2)
        )
    )
    assert rows.iloc[0].tolist() == [
        "2025-09-01T00:00",
        "9",
        "no2",
        pytest.approx(19.125, abs=0.001),
        "",
    ]
    assert rows.attrs["account"].places == {
        "9": {"name": "Pier", "latitude": "43.5", "longitude": "-79.5"}
    }


def test_toa5(read):
    rows = read(
        '"TOA5","Mast","CR1000","1","OS","CPU:a.CR1","1","Table"\n'
        '"TIMESTAMP","RECORD","AirTemp_Avg","Humidity_Avg","Battery","Latitude"\n'
        '"TS","RN","Deg F","mV","V",""\n"","","Avg","Avg","Smp","Smp"\n'
        '"2019-05-26 12:00:00",1,50,900,"NAN","NH7950.0"\n"2019-05-26 12:10:00",2,"NAN",,12.5,"NH7950.0"\n',
        "logger.dat",
    )
    assert cells(rows, "time", "station", "variable", "value") == [
        ["2019-05-26T11:50", "Mast", "Humidity_Avg_raw", 900],
        ["2019-05-26T11:50", "Mast", "temperature", 10],
        ["2019-05-26T12:00", "Mast", "Battery", 12.5],
    ]


def toa5(*fields):
    """A logger's file with one record. Each field is its name, unit, processing and value."""
    columns = [("TIMESTAMP", "TS", "", "2019-05-26 12:00:00"), *fields]
    rows = (",".join(f'"{cell}"' for cell in row) for row in zip(*columns, strict=True))
    return "\n".join(['"TOA5","Mast","CR1000"', *rows])


def values_by_name(rows):
    return dict(cells(rows, "variable", "value"))


@pytest.mark.parametrize(
    ("field", "name", "value"),
    [
        (("AirTC_Avg", "Deg C", "Avg"), "temperature", 50),
        (("AirTF_Avg", "", "Avg"), "temperature", 10),
        (("RH", "%", "Smp"), "humidity", 50),
        (("BP_kPa", "kPa", "Smp"), "pressure", 500),
        (("SlrW_Avg", "W/m^2", "Avg"), "solar_radiation", 50),
        (("Rain_mm_Tot", "mm", "Tot"), "precipitation", 50),
        (("Rain_in_Tot", "inch", "Tot"), "precipitation", 1270),
        (("WS_ms_S_WVT", "meters/second", "WVc"), "wind_speed", 50),
        (("WS_mph_Avg", "miles/hour", "Avg"), "wind_speed", 22.352),
        (("WindDir_D1_WVT", "Degs", "WVc"), "wind_direction", 50),
        (("MaxWS_ms_Max", "m/s", "Max"), "wind_gust", 50),
        (("WindDir_SD1_WVT", "Deg", "WVc"), "WindDir_SD1_WVT", 50),
        (("WS_ms_U_WVT", "meters/second", "WVc"), "WS_ms_U_WVT", 50),
        (("AirTC_Max", "Deg C", "Max"), "AirTC_Max", 50),
        (("AirTC_Min", "Deg C", "Min"), "AirTC_Min", 50),
        (("AirTC_Std", "Deg C", "Std"), "AirTC_Std", 50),
        (("RH", "%", "Max"), "RH_Max", 50),
        (("Rain_mm_Avg", "mm", "Avg"), "Rain_mm_Avg", 50),
        (("PTemp_C_Avg", "Deg C", "Avg"), "PTemp_C_Avg", 50),
        (("SlrW_Avg", "mV", "Avg"), "SlrW_Avg", 50),
        (("WS_ms", "mV", "Smp"), "WS_ms_raw", 50),
    ],
)
def test_toa5s_usual_names(read, field, name, value):
    rows = read(toa5((*field, 50)), hour_ending=False)
    assert values_by_name(rows) == {name: pytest.approx(value)}


@pytest.mark.parametrize("line", range(5))
def test_an_empty_row_in_toa5s_header_changes_nothing(read, line):
    lines = toa5(("AirTC_Avg", "Deg F", "Avg", 50)).splitlines()
    lines += ['"2019-05-26 12:10:00",-7999']
    lines.insert(line, ",")
    rows = read("\n".join(["Exported from the mast", *lines]))
    assert rows.to_numpy().tolist() == [["2019-05-26T11:50", "Mast", "temperature", 10, ""]]


def test_toa5s_unnamed_wind_vector(read):
    text = toa5(
        ("WS_ms_WVc(1)", "m/s", "WVc", 3),
        ("WS_ms_WVc(2)", "Deg", "WVc", 200),
        ("WS_ms_WVc(3)", "Deg", "WVc", 12),
    )
    found = values_by_name(read(text, hour_ending=False))
    assert found == {"wind_speed": 3, "wind_direction": 200, "WS_ms_WVc(3)": 12}


TWO_THERMOMETERS = toa5(("AirTC", "Deg C", "Smp", 1), ("AirTC_Avg", "Deg C", "Avg", 2))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"AirTC": 1, "temperature": 2}),
        ({"columns": "AirTC=temperature"}, {"temperature": 1, "AirTC_Avg": 2}),
        ({"in_use": ["AirTC", "AirTC_Avg"]}, {"AirTC": 1, "AirTC_Avg": 2}),
        ({"in_use": ["AirTC_Avg"], "variable": "AirTC_Avg"}, {"AirTC_Avg": 2}),
        ({"variable": "AirTC_Avg"}, {"AirTC_Avg": 2}),
    ],
)
def test_which_toa5_field_is_the_variable(read, options, expected):
    assert values_by_name(read(TWO_THERMOMETERS, hour_ending=False, **options)) == expected


@pytest.mark.parametrize("mark", [-7999, 7999, -6999, -2147483648, "INF", "-INF", "NAN"])
def test_toa5s_marks_of_a_failed_measurement_are_missing(read, mark):
    rows = read(toa5(("Level", "m", "Smp", mark), ("BattV", "Volts", "Smp", 12)))
    assert values_by_name(rows) == {"BattV": 12}


def test_a_load_of_zero_on_the_m30_is_a_placeholder(read):
    loads = [("M30", 0), ("C30", 0), ("PUNTOS MEDIDA M-30", 0), ("M30", 20), ("URB", 0)]
    text = TRAFFIC + "".join(
        f"{n};2019-07-02 08:00:00;{kind};500;1;{load};50;N;15\n"
        for n, (kind, load) in enumerate(loads)
    )
    assert read(text, variable="carga")["reason"].tolist() == [*["publisher"] * 3, "", ""]


def test_noaas_running_total_of_rain_counts_once(read, monkeypatch):
    monkeypatch.setattr(text_sheets, "_CHUNK", 200)
    totals = {"00:15": 1, "00:35": 3, "00:55": 3, "01:15": 2, "01:35": 4, "01:55": ""}
    totals |= {"02:20": 1, "02:40": 2, "03:00": 5}
    rows = read(
        LCD
        + "".join(
            f"{station},2023-01-01T{time}:00,FM-15,,{total},966.3,,\n"
            for station in ("USW1", "USW2")
            for time, total in totals.items()
        ),
        variable="precipitation",
    )
    assert cells(rows[rows["station"] == "USW1"], "time", "value") == [
        ["2023-01-01T00:55", 3],
        ["2023-01-01T01:35", 4],
        ["2023-01-01T03:00", 5],
    ]
    assert rows.attrs["account"].set_aside == {"running_total": 10}


@pytest.mark.parametrize("names", [("a.csv", "b.txt"), ("b.csv", "a.txt")])
def test_madrids_rounded_text_only_fills_in_what_the_csv_lacks(tmp_path, names):
    exact = madrid_day("csv", 2019, 1, 15).replace("00001;V;00002;V", "01.37;V;;N")
    (tmp_path / names[0]).write_text(exact)
    (tmp_path / names[1]).write_text(madrid_day("commas", 2019, 1, 15))
    sources = files.expand([str(tmp_path)], Location(str(tmp_path)))
    layouts, _ = formats.layouts(sources, ReadOptions())
    parts = [part for layout in layouts for part in reader.read(layout, Account())]
    readings = Readings.joined("no2", parts)
    assert readings[readings.usable].latest().value[:3].tolist() == [1.37, 2, 3]
