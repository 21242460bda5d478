import csv
import datetime
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsray.errors import UserError
from vsray.sources.sheets import text as text_sheets

CLEAN = "time,station,no2\n2024-03-13 08:00,001,1.5\n2024-03-13 09:00,Alcalá,1200\n"
EXPECTED = [
    ["2024-03-13T08:00", "001", "no2", 1.5, ""],
    ["2024-03-13T09:00", "Alcalá", "no2", 1200, ""],
]
ROWS = "{0},001,1.5\n{1},Alcalá,1200\n"

SAME = {
    "long": "Time,Station,Variable,Value\n2024-03-13 08:00,001,NO2,1.5\n2024-03-13 09:00,Alcalá,NO2,1200",
    "semicolons": "time;station;no2\n2024-03-13 08:00;001;1,5\n2024-03-13 09:00;Alcalá;1.200\n",
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "windows": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "latin-1": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "preamble": 'Air quality\nDate,2024-04-01\n"Two\nlines"\n\n' + CLEAN,
    "footer": CLEAN + "\nTotal,,1201.5\nSource: the city, 2024\n",
    "empty rows and columns": ",time,station,,no2,\n,,,,,\n,2024-03-13 08:00,001,,1.5,\n\n,2024-03-13 09:00,Alcalá,,1200\n",
    "two files joined": CLEAN.replace("1.5\n", "1.5\ntime,station,no2\n"),
    "row numbers": "No.,time,station,no2\n1,2024-03-13 08:00,001,1.5\n2,2024-03-13 09:00,Alcalá,1200\n3,2024-03-13 10:00,001,\n4,2024-03-13 11:00,001,\n",
    "missing": CLEAN
    + "".join(
        f"2024-03-14 0{n}:00,001,{text}\n"
        for n, text in enumerate(["NA", "n/a", "-", "null", "-9999", "#N/A"])
    ),
    "units row": "time,station,no2\n,,mg/m3\n2024-03-13 08:00,001,0.0015\n2024-03-13 09:00,Alcalá,1.2\n",
    "unit in the header": "time,station,NO2 [mg/m³]\n2024-03-13 08:00,001,0.0015\n2024-03-13 09:00,Alcalá,1.2\n",
    "unit column": "time,site,parameter,value,unit\n2024-03-13 08:00,001,no2,1500,ng/m3\n2024-03-13 09:00,Alcalá,no2,1.2,mg/m3\n",
    "date and time": "Date,Time,station,no2\n"
    + ROWS.format("13/03/2024,08.00.00", "13/03/2024,09.00.00"),
    "date, hour and minute": "date,hour,minute,station,no2\n"
    + ROWS.format("2024-03-13,8,0", "2024-03-13,9,0"),
    "year to hour": "year,month,day,hour,station,no2\n" + ROWS.format("2024,3,13,8", "2024,3,13,9"),
    "unpadded clock": "date,time,station,no2\n"
    + ROWS.format("2024-03-13,800", "2024-03-13,900")
    + "2024-03-14,30,001,\n",
    "AM and PM apart": "date,time,half,station,no2\n"
    + ROWS.format("3/13/2024,8:00,AM", "3/13/2024,9:00,AM"),
    "end before start": "Date,End Time,Start Time,station,no2\n"
    + ROWS.format("2024-03-13,09:00,08:00", "2024-03-13,10:00,09:00"),
    "only the end": "end_time,station,no2\n" + ROWS.format("2024-03-13 09:00", "2024-03-13 10:00"),
    "a zone column": "time,timezone,station,no2\n"
    + ROWS.format("2024-03-13 09:00,Europe/Madrid", "2024-03-13 10:00,Europe/Madrid"),
    "unnamed time": ",station,no2\n" + ROWS.format("2024-03-13 08:00:00", "2024-03-13 09:00:00"),
    **{
        first: "time,station,no2\n" + ROWS.format(first, second)
        for first, second in [
            ("2024-03-13T09:00:00+01:00", "2024-03-13T09:00:00.000Z"),
            ("3/13/24 8:00 AM", "3/13/24 9:00 AM"),
            ("13.03.2024 08:00", "13.03.2024 09:00"),
            ("13-Mar-2024 08:00", '"March 13, 2024 9:00"'),
            ("202403130800", "20240313090000"),
            ("1710316800", "1710320400000"),
            ("45364.333333", "45364.375"),
        ]
    },
}


@pytest.mark.parametrize("form", SAME)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert read(SAME[form]).to_numpy().tolist() == EXPECTED


def test_a_column_per_station(read):
    text = "time,001,Alcalá\n2024-03-13 08:00,1.5,\n2024-03-13 09:00,,1200\n"
    assert read(text, variable="NO2").to_numpy().tolist() == EXPECTED


def test_one_station_is_named_after_its_file(read):
    rows = read("time,Temp (°F),wind dir,raw\n2024-03-13 08:00,50,NNE,7\n", "roof.csv")
    assert rows[["station", "variable", "value"]].to_numpy().tolist() == [
        ["roof", "raw", 7],
        ["roof", "temperature", 10],
        ["roof", "wind_direction", 22.5],
    ]


@pytest.mark.parametrize("name", ["file.parquet", "file.xlsx"])
def test_typed_files(read, tmp_path, name):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"station": str}, parse_dates=["time"])
    if name.endswith("parquet"):
        frame.set_index("time").tz_localize("UTC").tz_convert("Europe/Madrid").to_parquet(
            tmp_path / name
        )
    else:
        with pd.ExcelWriter(tmp_path / name) as book:
            pd.DataFrame({"About": ["Hourly means"]}).to_excel(
                book, sheet_name="Notes", index=False
            )
            frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert read(tmp_path / name).to_numpy().tolist() == EXPECTED


def hours(values, heading):
    return f"time,{heading}\n" + "".join(
        f"2024-03-13 {n:02}:00,{value}\n" for n, value in enumerate(values)
    )


GAMBLES = {
    "--date-order": (
        "time,x\n01/02/2024 08:00,1\n",
        {"date_order": "mdy"},
        ("2024-01-02T08:00", 1),
    ),
    "ymd": (
        "time,x\n24-03-01,1\n24-03-02,1\n24-03-03,1\n",
        {"date_order": "ymd"},
        ("2024-03-01T00:00", 1),
    ),
    "--timezone": (
        "Time (CET),x\n2024-07-01 08:00,1\n",
        {"timezone": "UTC+01:00"},
        ("2024-07-01T07:00", 1),
    ),
    "--decimal comma": (
        hours(["1.201", 800], "x").replace(",", "\t"),
        {"decimal": "comma"},
        ("2024-03-13T00:00", 1201),
    ),
    "--decimal": (hours(['"1,234"', 7], "x"), {"decimal": "point"}, ("2024-03-13T00:00", 1234)),
    "--unit temperature=K": (
        hours([283.15, 284, 285, 286], "temp"),
        {"unit": "temp=K"},
        ("2024-03-13T00:00", 10),
    ),
    "--unit humidity=fraction": (
        hours([0.5, 0.6, 0.7, 0.8], "rh"),
        {"unit": "fraction"},
        ("2024-03-13T00:00", 50),
    ),
    "--missing=-200": (hours([-200, 3, 4], "raw"), {"missing": "-200"}, ("2024-03-13T01:00", 3)),
    "line 2: 'off'": (hours(["off", 3, 4], "no2"), {"missing": "off"}, ("2024-03-13T01:00", 3)),
    "--time-column": ("when,x\n1710316800,1\n", {"time_column": "when"}, ("2024-03-13T08:00", 1)),
    "--encoding": (
        hours([1], "온도시간").encode("cp949") + b"\x81\x8d,\n",
        {"encoding": "cp949"},
        ("2024-03-13T00:00", 1),
    ),
    "--columns": (hours(["1,2"], "T,temp"), {"columns": "T=inside"}, ("2024-03-13T00:00", 1)),
    "--station-column": (
        "time,box,x\n" + "".join(f"2024-03-13 0{n}:00,{box},1\n" for n in range(9) for box in "ab"),
        {"station_column": "box"},
        ("2024-03-13T00:00", 1),
    ),
}


@pytest.mark.parametrize("remedy", GAMBLES)
def test_a_gamble_stops_and_names_the_option_that_settles_it(read, remedy):
    content, options, first = GAMBLES[remedy]
    with pytest.raises(UserError, match=remedy):
        read(content)
    assert tuple(read(content, **options).loc[0, ["time", "value"]]) == first


def test_the_whole_file_decides_the_date_order_and_the_decimal_mark(read, monkeypatch):
    monkeypatch.setattr(text_sheets, "_CHUNK", 500)
    time = pd.date_range("2024-03-01", "2024-03-13", freq="15min")
    text = (
        "time;x\n"
        + "".join(f"{stamp:%m/%d/%Y %H:%M};1.250\n" for stamp in time)
        + "03/14/2024 00:00;0,5\n"
    )
    rows = read(text)
    assert (rows["time"].iloc[0], set(rows["value"])) == ("2024-03-01T00:00", {1250, 0.5})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "no time column among: a, b"),
        ("2024-03-13,1\n2024-03-14,2\n", "no header"),
        (CLEAN + "2024-02-31 08:00,001,1\n", "line 4: '2024-02-31 08:00' is not a time"),
        (CLEAN.replace("2024-03-13 08:00", "yesterday"), "line 2: 'yesterday' is not a time"),
        (CLEAN.replace("1.5", "1,5"), "line 2 has 4 cells"),
        (CLEAN.replace("001", '"001') + CLEAN[17:] * 3, "quote"),
        ("time," + "x," * 100_001 + "\n", "over 100,000 columns"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_tables_name_their_fault(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_units_and_flags_beside_each_column(read):
    rows = read(
        "time,no2,unit,flag,o3,unit,flag\n2024-03-13,1,mg/m3,bad,1,ug/m3,ok\n2024-03-14,1,ug/m3,9,1,ug/m3,\n"
    )
    assert rows[["value", "reason"]].to_numpy().tolist() == [
        [1000, "publisher"],
        [1, ""],
        [1, "publisher_doubt"],
        [1, ""],
    ]


def test_variable_tells_stations_from_variables(read):
    for names in ("T,U,V", "Alt,Flag,North"):
        assert sorted(read(hours(["1,2,3"], names), variable="temperature")["station"]) == sorted(
            names.split(",")
        )
    with pytest.raises(UserError, match="no variable"):
        read(hours(["1,2,3"], "no2,o3,temperature"), variable="pm25")


def test_newest_first_and_day_ending_across_clock_changes(read):
    backwards = "".join(
        f"2019-10-27 {time},{n}\n" for n, time in enumerate(["03:00", "02:00", "02:00", "01:00"])
    )
    assert read("time,a\n" + backwards, timezone="Europe/Madrid")["value"].tolist() == [3, 2, 1, 0]
    days = read(
        "time,a\n2019-03-30,1\n2019-03-31,1\n2019-04-01,1\n2019-04-02,1\n",
        timezone="Europe/Madrid",
        hour_ending=True,
    )
    assert days["time"].str[8:].tolist() == ["28T23:00", "29T23:00", "30T23:00", "31T22:00"]


def test_both_clock_changes(read):
    times = [
        "03-31 01:30",
        "03-31 02:30",
        "03-31 03:30",
        "10-27 02:30",
        "10-27 02:30",
        "10-27 03:30",
    ]
    rows = read(
        "time,a\n" + "".join(f"2019-{time},{n}\n" for n, time in enumerate(times)),
        timezone="Europe/Madrid",
    )
    assert rows["time"].str[5:].tolist() == [
        "03-31T00:30",
        "03-31T01:30",
        "10-27T00:30",
        "10-27T01:30",
        "10-27T02:30",
    ]
    assert rows["value"].tolist() == [0, 2, 3, 4, 5]
    assert rows.attrs["account"].set_aside == {"skipped_hour": 1}


@pytest.mark.parametrize("day", ["2019-03-31", "2019-10-27"])
def test_hour_ending_stamps_across_a_clock_change(read, day):
    starts = pd.date_range(day, periods=6, freq="h", tz="Europe/Madrid")
    text = "time,a\n" + "".join(
        f"{end:%Y-%m-%d %H:%M},1\n" for end in starts + pd.Timedelta(hours=1)
    )
    rows = read(text, timezone="Europe/Madrid", hour_ending=True)
    assert rows["time"].tolist() == list(starts.tz_convert("UTC").strftime("%Y-%m-%dT%H:%M"))


def test_hours_numbered_1_to_24_end_their_hour(read):
    rows = read("date,hour,a\n" + "".join(f"2024-03-13,{hour},{hour}\n" for hour in range(1, 25)))
    assert rows["time"].iloc[[0, -1]].tolist() == ["2024-03-13T00:00", "2024-03-13T23:00"]


def test_impossible_values_are_flagged_and_kept(read):
    assert read(hours([50, 1032, -25, 60, 70], "humidity"))["reason"].tolist() == [
        "",
        "out_of_range",
        "out_of_range",
        "",
        "",
    ]


@given(
    st.lists(
        st.datetimes(datetime.datetime(2020, 1, 1), datetime.datetime(2024, 1, 1)),
        min_size=1,
        max_size=8,
        unique_by=lambda t: t.date(),
    ),
    st.floats(0, 1e9),
    st.text("ab0,;\"' é", min_size=1, max_size=6).map("x{}y".format),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_writes_is_read_back(read, times, value, station, delimiter, quoting):
    text = io.StringIO()
    rows = [
        ["time", "station", "x"],
        *([time.isoformat(), station, f"{value:.5f}"] for time in times),
    ]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(rows)
    expected = [
        [time.isoformat()[:16], station, "x", round(value, 5), ""] for time in sorted(times)
    ]
    assert read(text.getvalue()).to_numpy().tolist() == expected


@given(
    st.lists(st.tuples(st.integers(0, len(CLEAN)), st.binary(max_size=3)), min_size=1, max_size=4)
)
def test_damage_gives_readings_or_a_message(read, edits):
    content = CLEAN.encode()
    for at, junk in edits:
        content = content[:at] + junk + content[at + 1 :]
    try:
        found = len(read(content))
    except UserError as error:
        found = int("file.csv" not in str(error)) * 99
    assert found <= 4
