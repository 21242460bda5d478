"""The publishers' recipes, on a few made-up rows in each one's layout, and users' own recipes."""

import decimal
import json
import zipfile

import pandas as pd
import pytest

from vsray.errors import UserError
from vsray.locations import Location
from vsray.sources import recipes
from vsray.sources.options import ReadOptions

HOURS = [f"{letter}{hour:02}" for hour in range(1, 25) for letter in "HV"]
QUARTERS = ",".join(f"V{number:02}" for number in range(96))
EEA = "AirQualityStation,SamplingPoint,AirPollutant,Concentration,UnitOfMeasurement,DatetimeBegin,DatetimeEnd,Validity,Verification\n"
AQS = '"State Code","County Code","Site Num","Parameter Code","POC","Latitude","Longitude","Datum","Parameter Name","Date Local","Time Local","Date GMT","Time GMT","Sample Measurement","Units of Measure","MDL"\n'
UK = "Data supplied by UK-AIR\nAll Data GMT hour ending\nStatus: R =Ratified P=Provisional,P*=As supplied\n"
METEO = "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"


def day(first_flag, mark):
    return mark.join(["7", first_flag, *["", "N"] * 23])


# A file, and its readings: time, station, variable, value and reason.
PUBLISHED = {
    "barcelona": (
        f"ESTACIO,CODI_CONTAMINANT,ANY,MES,DIA,{','.join(HOURS)}\n4,8,2024,7,1,{day('V', ',')}\n4,999,2024,7,1,{day('N', ',')}",
        ["2024-06-30T22:00 4 contaminant_999 7 publisher", "2024-06-30T22:00 4 no2 7"],
    ),
    "comunidad-madrid": (
        f"provincia;municipio;estacion;magnitud;ano;mes;dia;{';'.join(HOURS).lower()}\n28;79;2;8;2024;1;1;{day('V', ';')}\n28;5;2;8;2024;1;1;{day('T', ';')}",
        ["2023-12-31T23:00 28005002 no2 7", "2023-12-31T23:00 28079002 no2 7"],
    ),
    "eea": (
        EEA + "S,P1,PM2.5,7,µg/m3,2024-07-01 00:00:00 +01:00,2024-07-01 01:00:00 +01:00,2,3\n"
        "S,P2,PM2.5,8,µg/m3,2024-07-01 00:00:00 +01:00,2024-07-01 01:00:00 +01:00,-99,3\n",
        ["2024-06-30T23:00 P1 pm25 7", "2024-06-30T23:00 P2 pm25 8 publisher"],
    ),
    "epa-aqs": (
        AQS + '"06","001","0007","88101",3,37.7,-121.8,"WGS84","PM2.5 - Local Conditions","2024-07-01","00:00","2024-07-01","08:00",7,"Micrograms/cubic meter (LC)",2\n'
        '6,1,7,62101,1,37.7,-121.8,WGS84,Outdoor Temperature,7/1/2024,0:00,7/1/2024,8:00,50,Degrees Fahrenheit,-60\n'.replace("7/1/2024", "2024-07-01"),
        ["2024-07-01T08:00 060010007-1 temperature 10", "2024-07-01T08:00 060010007-3 pm25 7"],
    ),
    "epa-daily": (
        "Date,Source,Site ID,POC,Daily Max 8-hour CO Concentration,Units,Daily AQI Value\n07/01/2024,AQS,60010007,1,0,ppm,0\n",
        ["2024-07-01T00:00 060010007-1 co 0"],
    ),
    "uk-air": (
        UK + ',,Mill Lane\nDate,time,"PM<sub>10</sub> particulate matter (Hourly measured)",status,unit,Carbon monoxide,status,unit\n \n'
        "01-07-2024,01:00,7,R,ugm-3 (FIDAS),0.5,P*,mgm-3\n01-07-2024,02:00,8,S,ugm-3 (FIDAS),,,\n",
        ["2024-07-01T00:00 Mill Lane co 0.5", "2024-07-01T00:00 Mill Lane pm10 7", "2024-07-01T01:00 Mill Lane pm10 8 publisher_doubt"],
    ),
    "uk-air, two sites": (
        UK + "Site Name,,North,,South,\nLatitude,,52.1,,52.2,\nLongitude,,-1.1,,-1.2,\nDate,Time,Ozone,Status,Ozone,Status\n"
        "2024-07-01,23:00:00,7,V ugm-3,No data,\n2024-07-01,24:00:00,No data,,8,N ugm-3\nEnd\n",
        ["2024-07-01T22:00 North o3 7", "2024-07-01T23:00 South o3 8"],
    ),
    "dwd": (
        "STATIONS_ID;MESS_DATUM;QN_8;  R1;RS_IND;eor\n  44;2024070101;  3;  0.7;-999;eor\n  44;2024070102;  3;-999;-999;eor\n",
        ["2024-07-01T00:00 00044 precipitation 0.7"],
    ),
    "dwd, minutes before 2000": (
        "STATIONS_ID;MESS_DATUM;  QN;TT_10;eor\n44;199907010110;1;7.5;eor\n",
        ["1999-07-01T00:10 00044 temperature 7.5"],
    ),
    "open-meteo": (
        METEO + "48.1,11.5,520,7200,Europe/Berlin,GMT+2\n\ntime,wind_speed_10m (km/h),precipitation (mm),rain (mm)\n2024-01-01T03:00,36,2,1\n",
        ["2024-01-01T00:00 file precipitation 2", "2024-01-01T00:00 file rain_only 1", "2024-01-01T01:00 file wind_speed 10"],
    ),
    "open-meteo, two places": (
        f"location_id,{METEO}0,48.1,11.5,520,7200,Europe/Berlin,GMT+2\n1,51.5,0,20,3600,Europe/London,GMT+1\n\n"
        "location_id,time,temperature_2m (°F)\n0,2024-07-01T02:00,50\n1,2024-07-01T02:00,68\n",
        ["2024-07-01T00:00 0 temperature 10", "2024-07-01T01:00 1 temperature 20"],
    ),
    "scats": (
        f"NB_SCATS_SITE,QT_INTERVAL_COUNT,NB_DETECTOR,{QUARTERS},QT_VOLUME_24HOUR\n100,2024-07-01 00:00:00,2,-1022{',' * 95}7,7\n",
        ["2024-07-01T00:00 100-2 traffic_flow -4088 out_of_range", "2024-07-01T23:45 100-2 traffic_flow 28"],
    ),
    "bast": (
        "Zst;Datum;Wotag;Stunde;KFZ_R1;K_KFZ_R1;KFZ_R2;K_KFZ_R2;Pkw_R1;K_Pkw_R1\n9001;050701; 5;01;    7;u;    0;a;    6;-\n9001;50701; 5;02;    8;s;   -1;x;    6;-\n",
        ["2005-06-30T22:00 9001-R1 traffic_flow 7", "2005-06-30T22:00 9001-R2 traffic_flow 0 publisher", "2005-06-30T23:00 9001-R1 traffic_flow 8 imputed"],
    ),
    "madrid-traffic, saved by a spreadsheet": (
        'id;fecha;intensidad;error\n1001.0;07/13/2024 02:00;"1,200";N\n1001.0;07/13/2024 02:15;0.5;N\n',
        ["2024-07-13T00:00 1001 traffic_flow 1200", "2024-07-13T00:15 1001 traffic_flow 0.5"],
    ),
    "madrid-hourly, daily": (
        "ESTACION;MAGNITUD;ANO;MES;" + ";".join(f"D{n:02};V{n:02}" for n in range(1, 32)) + "\n4;8;2023;02;" + ";N;" * 27 + "7;V" + ";00000;N" * 3,
        ["2023-02-27T23:00 4 no2 7"],
    ),
}  # fmt: skip


def lines(rows):
    return [f"{a} {b} {c} {value:g} {why}".strip() for a, b, c, value, why in rows.to_numpy()]


@pytest.mark.parametrize("publisher", PUBLISHED)
def test_a_publishers_file_needs_no_options(read, publisher):
    text, expected = PUBLISHED[publisher]
    rows = read(text)
    assert lines(rows) == expected
    assert "No unit was stated" not in rows.attrs["notes"]
    assert lines(read(text, format=publisher.partition(",")[0])) == expected


def test_the_eeas_parquet_is_an_hour_ahead_of_utc_all_year(read, tmp_path):
    columns = {"Samplingpoint": "XX/P", "Pollutant": 6001, "Unit": "ug.m-3", "Validity": [1, -1]}
    columns["Start"] = pd.to_datetime(["2024-07-01 01:00", "2024-07-01 02:00"])
    columns["Value"] = [decimal.Decimal("7.100000000000000000"), decimal.Decimal(0)]
    pd.DataFrame(columns).to_parquet(tmp_path / "p.parquet")
    assert lines(read(tmp_path / "p.parquet", timezone="Europe/Madrid")) == [
        "2024-07-01T00:00 XX/P pm25 7.1",
        "2024-07-01T01:00 XX/P pm25 0 publisher",
    ]


def test_open_meteos_json_and_its_position(read):
    document = {"latitude": 48.1, "longitude": 11.5, "generationtime_ms": 0.1}
    document |= {"utc_offset_seconds": 7200, "timezone": "Europe/Berlin"}
    document |= {"timezone_abbreviation": "CEST", "hourly_units": {"temperature_2m": "°F"}}
    document["hourly"] = {"time": ["2024-01-01T02:00"], "temperature_2m": [50]}
    rows = read(json.dumps(document), "munich.json")
    assert lines(rows) == ["2024-01-01T00:00 munich temperature 10"]
    assert rows.attrs["zones"] == ["Europe/Berlin"]
    assert rows.attrs["account"].places == {"munich": {"latitude": "48.1", "longitude": "11.5"}}


def test_an_archive_gives_its_readings_and_passes_over_what_describes_them(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("export/counts", "time,site,no2\n2024-07-01 08:00,A,7\n")
        archive.writestr("Metadaten_Fehlwerte.txt", "Von;Anzahl\n01.07.2024;3\n02.07.2024;4\n")
        archive.writestr("codes.csv", "code,meaning\nV,valid\n")
        archive.writestr("sites.csv", "site,lat,lon,opened,height\nA,52,13,2001-01-01,3\n")
        archive.writestr("datapackage.json", '{"name": "counts"}')
        archive.writestr("LICENSE", "Use freely.")
        archive.writestr("thumbs", b"\0\1\2")
    rows = read(tmp_path / "a.zip")
    assert lines(rows) == ["2024-07-01T08:00 A no2 7"]
    assert rows.attrs["notes"].count("Passed over") == 6


def test_a_formats_order_of_dates_does_not_make_a_week_into_months(read):
    with pytest.raises(UserError, match="--date-order"):
        read("id;fecha;intensidad\n" + "".join(f"7;07/0{n}/2024 08:00;1\n" for n in range(1, 8)))


OWN = "Tag;Gerät;Wert;Prüfung\n01/07/2024 08:00;A;50;x\n"
OPTIONS = {"station_column": "Gerät", "columns": "Wert=no", "flag_column": "Prüfung"}
OPTIONS |= {"flags": "x=invalid", "date_order": "dmy", "timezone": "Europe/Berlin"}


def test_saved_options_read_as_they_did(read, tmp_path):
    recipes.save(ReadOptions(**OPTIONS), Location(str(tmp_path / "own.yaml")))
    expected = ["2024-07-01T06:00 A no 50 publisher"]
    assert lines(read(OWN, **OPTIONS)) == lines(read(OWN, format=tmp_path / "own.yaml")) == expected
    assert read(OWN, format=tmp_path / "own.yaml", flags="x=ok")["reason"].tolist() == [""]


def test_a_recipe_may_build_on_a_publishers(read):
    text, _ = PUBLISHED["barcelona"]
    recipe = {"like": "barcelona", "columns": {"999": "nh3"}}
    assert read(text, format=recipe)["variable"].tolist() == ["nh3", "no2"]


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("station_colum: a", "Did you mean 'station_column'"),
        ("date-order: soon", "date_order should be"),
        ("headings: [Zst]", "not in the format"),
        ("line: '('", "no regular expression"),
        ("layouts: 3", "list of mappings"),
        ("layouts: []", "list of mappings"),
        ("like: bats", "Did you mean 'bast'"),
        ("- a", "a line for each option"),
        ("a: [", "Cannot read the recipe"),
    ],
)
def test_a_faulty_recipe_is_named(read, tmp_path, recipe, message):
    (tmp_path / "own.yaml").write_text(recipe)
    with pytest.raises(UserError, match=message):
        read(OWN, format=tmp_path / "own.yaml")


def test_every_shipped_layout_is_valid_and_has_a_sign():
    layouts = [recipe for name in recipes.shipped_names() for recipe in recipes.shipped(name)]
    assert all(recipe.headings or recipe.line for recipe in layouts)
    assert {name.partition(",")[0] for name in PUBLISHED} <= {recipe.name for recipe in layouts}
