"""What a file states about its times, units and flags is believed, and nothing is guessed."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsray.errors import UserError
from vsray.network import clock
from vsray.sources import zones
from vsray.sources.sheets import text as text_sheets


def cells(rows, *columns):
    return rows[list(columns)].to_numpy().tolist()


def series(values, heading, step="h", start="2024-07-01 08:00"):
    time = pd.date_range(start, periods=len(values), freq=step)
    rows = (f"{stamp:%Y-%m-%d %H:%M},{value}\n" for stamp, value in zip(time, values, strict=True))
    return f"time,{heading}\n" + "".join(rows)


JULY = series([1, 2], "no2")
# In each, the first reading starts at 06:00 UTC.
STATED_TIMES = {
    "offset in the preamble": "All times are UTC+2\n" + JULY,
    "place in the preamble": "# timezone: Europe/Berlin\n" + JULY,
    "place and offset": "Zeitzone,Europe/Berlin (UTC+1)\n" + JULY,
    "summer time": "Times in CEST\n" + JULY,
    "Windows' name": "(UTC+02:00) Harare\n" + JULY,
    "download's zone": "Created 2024-08-01 10:00 UTC\nTime zone: GMT+02:00\n" + JULY,
    "ending in the preamble": "Hour ending, GMT+1\n" + JULY,
    "end of period": "Time stamps (UTC+01:00) mark the end of the averaging period\n" + JULY,
    "zone of the hour": "Date,Time (UTC+2),no2\n2024-07-01,08:00,1\n",
    "zone in a name": "date,hour_utc,no2\n2024-07-01,6,1\n",
    "zone in the units": "time,no2\nUTC+2,ug/m3\n2024-07-01 08:00,1\n",
    "offset column": "time,utc_offset,no2\n2024-07-01 08:00,+02:00,1\n",
    "offset in hours": "time,UTC offset,no2\n2024-07-01 01:00,-5,1\n",
    "abbreviation column": "datetime,tz_cd,no2\n2024-07-01 02:00,EDT,1\n",
    "the column with an offset": "time,timestamp,no2\n2024-07-01 08:00,2024-07-01T06:00Z,1\n",
    "hour ending column": "Date,Hour Ending,no2\n2024-07-01,7,1\n2024-07-01,8,1\n",
    "HE": "Date,HE,no2\n2024-07-01,07:00,1\n2024-07-01,08:00,1\n",
    "ending date": "End Date,End Time,no2\n2024-07-01,06:15,1\n2024-07-01,06:30,1\n",
    "camel case": "DatetimeEnd,no2\n2024-07-01 07:00,1\n2024-07-01 08:00,1\n",
    "24:00": "date,time,no2\n" + "".join(f"2024-07-01,{n:02}:00,1\n" for n in range(7, 25)),
    "ranges": "date,hour,no2\n2024-07-01,06:00-07:00,1\n2024-07-01,07:00-08:00,1\n",
    "ranges of hours": "date,hour,no2\n2024-07-01,6-7,1\n",
    "a range in one cell": "period,no2\n01.07.2024 06:00 - 01.07.2024 07:00,1\n",
    "no range": "time,no2\n2024-07-01 01:00-05:00,1\n2024-07-01 04:00-05:00,1\n",
    "last minutes": "date,period ending,no2\n2024-07-01,06:14,1\n2024-07-01,06:29,1\n",
    "MEZ": "Datum;Zeit (MEZ);no2\n'01.07.2024';'07:00';1\n",
    "standard all year": "Times are EST all year\ntime,no2\n2024-07-01 01:00,1\n",
    "a spreadsheet's day and an hour": "date,hour,no2\n45474,6,1\n",
    "a stamp and its hour again": "date_time,year,month,day,hour,no2\n7/1/2024 6:00,2024,July,1,6,1\n",
    "German month": "Datum;Uhrzeit;no2\n1. Juli 2024;06:00;1\n",
    "East Asian date": "日付,時刻,no2\n2024年7月1日,06:00,1\n",
}


@pytest.mark.parametrize("form", STATED_TIMES)
def test_a_stated_time(read, form):
    rows = read(STATED_TIMES[form])
    assert cells(rows[:1], "time", "variable") == [["2024-07-01T06:00", "no2"]]


def test_a_stated_zone_outranks_timezone_but_not_file_timezone(read):
    text = "All data GMT\n" + JULY
    rows = read(text, timezone="Europe/London")
    assert (rows["time"][0], "read in UTC" in rows.attrs["notes"]) == ("2024-07-01T08:00", True)
    assert read(text, file_timezone="Europe/London")["time"][0] == "2024-07-01T07:00"


@pytest.mark.parametrize(
    "preamble", ["Times in CET", "Local time (UTC+1, in summer UTC+2)", "Local time, not UTC"]
)
def test_a_zone_that_may_change_in_summer_needs_timezone(read, preamble):
    with pytest.raises(UserError, match="--timezone"):
        read(f'"{preamble}"\n{JULY}')
    assert read(f'"{preamble}"\n{JULY}', timezone="Europe/Paris")["time"][0] == "2024-07-01T06:00"


@pytest.mark.parametrize(
    "preamble",
    [
        "WET BULB SURVEY",
        "For the period ending 31 July 2024",
        "Printed 10:00 CET",
        "Source: UTC Leeds",
    ],
)
def test_a_preamble_that_says_nothing_of_the_times(read, preamble):
    assert read(f"{preamble}\n{JULY}", timezone="Europe/London")["time"][0] == "2024-07-01T07:00"


@pytest.mark.parametrize(
    ("footer", "option"), [("Hour ending", "--hour-ending"), ("UTC+2", "--timezone")]
)
def test_a_footer_on_the_times_is_not_passed_over(read, footer, option):
    with pytest.raises(UserError, match=option):
        read(f"{JULY}\n{footer}\n")


def test_an_autumn_hour_that_is_repeated_by_its_end(read):
    rows = "".join(f"2024-10-27,{hour:02}:00,1\n" for hour in (1, 2, 3, 3, 4))
    times = read("date,hour ending,no2\n" + rows, timezone="Europe/Madrid")["time"]
    assert times.str[11:13].tolist() == ["22", "23", "00", "01", "02"]


def test_numbered_half_hours_are_not_read_as_minutes(read):
    with pytest.raises(UserError, match="is not a time"):
        read("date,time,no2\n" + "".join(f"2024-07-01,{n},1\n" for n in range(1, 49)))


def test_local_standard_time_has_no_summer(read):
    rows = read(JULY.replace("time", "Date/Time (LST)"), timezone="America/Toronto")
    assert rows["time"][0] == "2024-07-01T13:00"


def test_each_row_in_its_own_zone(read):
    text = "time,site,timezone,no2\n2024-07-01 08:00,A,Europe/Paris,1\n2024-07-01 08:00,B,Europe/London,1\n"
    assert read(text)["time"].tolist() == ["2024-07-01T06:00", "2024-07-01T07:00"]


def test_days_keep_their_date_although_hours_are_said_to_end(read):
    assert (
        read("GMT hour ending\ndate,no2\n2024-07-01,1\n2024-07-02,2\n")["time"][0]
        == "2024-07-01T00:00"
    )


@given(st.integers(-48, 56), st.sampled_from(["UTC{}", "Time (GMT{})", "date_utc{}"]))
def test_any_offset_is_found(quarters, frame):
    zone = clock.fixed_zone(quarters * 15 * clock.MINUTE)
    assert zones.named_in(frame.format(zone[3:])) == [zone]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize(("day", "length"), [("2024-03-31", 23), ("2024-10-27", 25)])
def test_hours_that_are_counted_through_a_clock_change(
    read, monkeypatch, first, across, day, length
):
    monkeypatch.setattr(text_sheets, "_CHUNK", 400)
    days = {f"{pd.Timestamp(day) - pd.Timedelta(days=1):%Y-%m-%d}": 24, day: length}
    if across:
        text = "date," + ",".join(f"H{first + hour}" for hour in range(25))
        text += "".join(
            f"\n{date}" + ",1" * count + "," * (25 - count) for date, count in days.items()
        )
    else:
        text = "date,hour,no2\n"
        text += "".join(
            f"{date},{first + n},1\n" for date, count in days.items() for n in range(count)
        )
    starts = pd.date_range(min(days), periods=24 + length, freq="h", tz="Europe/Madrid")
    rows = read(text, variable="no2", timezone="Europe/Madrid")
    assert rows["time"].tolist() == list(starts.tz_convert("UTC").strftime("%Y-%m-%dT%H:%M"))


def test_an_hour_25_on_an_ordinary_day_is_named(read):
    text = "date,hour,no2\n" + "".join(f"2024-10-27,{hour},1\n" for hour in range(1, 26))
    with pytest.raises(UserError, match=r"line 26 has an hour 25 on 2024-10-27.*--timezone"):
        read(text)


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("form", ["{date} {hour:02}:00", "{date},{hour}"])
def test_a_midnight_on_the_old_date(read, newest_first, form):
    rows = [
        f"{form.format(date=f'2024-07-0{day}', hour=hour % 24)},{site},{24 * (day - 1) + hour}\n"
        for day in (1, 2)
        for hour in range(1, 25)
        for site in "AB"
    ]
    text = ("date,hour" if "," in form else "time") + ",site,no2\n"
    text += "".join(rows[::-1] if newest_first else rows)
    with pytest.raises(UserError, match=r"midnight.*--hour-ending"):
        read(text)
    ended = read(text, hour_ending=True).query("station == 'B'")
    assert ended["value"].tolist() == [*range(1, 49)]
    assert ended["time"].iloc[[0, -1]].tolist() == ["2024-07-01T00:00", "2024-07-02T23:00"]
    assert read(text, hour_ending=False)["time"].iloc[-1] == "2024-07-03T00:00"


def test_a_station_that_begins_an_hour_earlier_has_no_late_midnight(read):
    rows = [
        f"2024-07-01 {n:02}:00,{site},1\n"
        for site, n0 in (("A", 1), ("B", 0))
        for n in range(n0, 24)
    ]
    assert read("time,site,no2\n" + "".join(rows))["time"][0] == "2024-07-01T00:00"


def test_six_digits_need_their_order(read):
    text = "date,hour,no2\n240701,8,1\n"
    with pytest.raises(UserError, match="--date-order"):
        read(text)
    assert read(text, date_order="ymd")["time"][0] == "2024-07-01T08:00"
    assert read(text, date_order="dmy")["time"][0] == "2001-07-24T08:00"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (series([50], "Temperature (Degrees Fahrenheit)"), 10),
        (series([105], "temp (0.1 °C)"), 10.5),
        (series([105], "temp [tenths of degrees C]"), 10.5),
        ("# T : temperature (in 0.1 degrees Celsius)\n" + series([105], "T"), 10.5),
        ("Units: mg/m3\n" + series([0.5], "no2"), 500),
        ("All values are given in degrees F.\n" + series([50], "temp"), 10),
        (series(["50 °F"], "temp"), 10),
        (series(["50F"], "temp"), 10),
        (series(['"0,5 mg/m³"'], "no2"), 500),
        (series(["0.5 mg m-3"], "level"), 0.5),
        (series(["36,kilometres per hour"], "wind_speed,wind_speed_unit"), 10),
        (series(["7,Micrograms/cubic meter (LC)"], "pm25,Units of Measure"), 7),
        (series(["7,V mgm-3 (TEOM)"], "pm10,Status"), 7000),
        (series([-1], "rain (in 0.1 mm)"), 0),
        (series(["Trace"], "rain (in)"), 0),
    ],
    ids=lambda text: str(text)[5:30],
)
def test_a_stated_unit(read, text, expected):
    assert cells(read(text), "value", "reason") == [[pytest.approx(expected), ""]]


def test_each_value_in_its_own_unit(read):
    rows = read(series(["1 mg/m3", "2 ug/m3", "NA"], "no2"))
    assert rows["value"].tolist() == [1000, 2]


@pytest.mark.parametrize(
    ("heading", "step", "options", "expected"),
    [
        ("Flow (Veh/5 Minutes)", "5min", {}, 288),
        ("Flow (vehicles)", "10min", {}, 144),
        ("vehicleCount", "5min", {}, 288),
        ("volume", "15min", {}, 96),
        ("Anzahl", "D", {}, 1),
        ("q", "15min", {"unit": "traffic_flow=count"}, 96),
        ("q", "15min", {"unit": "traffic_flow=veh/h"}, 24),
        ("hourly rate", "15min", {}, 24),
        ("traffic_flow", "15min", {}, 24),
        ("count", "h", {}, 24),
    ],
)
def test_counts_become_hourly(read, heading, step, options, expected):
    rows = read(series([24] * 3, heading, step), columns={heading: "traffic_flow"}, **options)
    assert rows["value"].tolist() == pytest.approx([expected] * 3)


@pytest.mark.parametrize(
    ("heading", "step", "options"),
    [
        ("q", "15min", {"columns": "q=traffic_flow"}),
        ("count", "3h", {"columns": "count=traffic_flow"}),
        ("pedestrians", "10min", {}),
        ("North", "D", {"variable": "pedestrians"}),
    ],
)
def test_counts_whose_interval_is_open_stop(read, heading, step, options):
    with pytest.raises(UserError, match=r"--unit \w+=count/"):
        read(series([24] * 3, heading, step), **options)


def test_a_flow_at_each_station_is_a_rate_and_the_summary_says_so(read):
    rows = read(series(["24,24"] * 3, "North,South", "15min"), variable="traffic_flow")
    assert set(rows["value"]) == {24}
    assert "--unit traffic_flow=count" in rows.attrs["notes"]


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("Validity", "1", "-1"),
        ("valid", "True", "False"),
        ("is_valid", "Y", "N"),
        ("validacion", "V", "N"),
        ("gültig", "ja", "nein"),
        ("status", "OK", "Sensor failure"),
        ("status", "Validated", "Not valid"),
        ("error", "0", "1"),
        ("no2_valid", "1", "0"),
        ("NO2 Status", "V", "I"),
        ("flag_no2", "", "calibration"),
    ],
)
def test_a_validity_column(read, heading, good, bad):
    rows = read(series([f"1,{good}", f"2,{bad}"], f"no2,{heading}"))
    assert cells(rows, "variable", "reason") == [["no2", ""], ["no2", "publisher"]]


@pytest.mark.parametrize("heading", ["no2,status,o3,status", "no2,no2_qc,o3,o3_qc"])
def test_a_status_is_of_its_own_column(read, heading):
    rows = read(series(["1,bad,2,ok"], heading))
    assert cells(rows, "variable", "reason") == [["no2", "publisher"], ["o3", ""]]


@pytest.mark.parametrize(
    ("heading", "values"), [("quality", ["Bad", "Moderate"]), ("no2_error", [0.5, 1])]
)
def test_what_only_sounds_like_a_flag(read, heading, values):
    rows = read(series([f"1,{value}" for value in values], f"no2,{heading}"))
    assert set(rows["reason"]) == {""}


def test_a_status_of_0_and_1_may_be_either_way(read):
    text = series(["1,1", "2,0"], "no2,status")
    with pytest.raises(UserError, match="--flags 1=ok,0=invalid"):
        read(text)
    assert read(text, flags="1=ok,0=invalid")["reason"].tolist() == ["", "publisher"]


def test_a_preamble_explains_the_flags(read):
    rows = read("Codes: A=Approved X=Instrument fault\n" + series(["1,A", "2,X"], "no2,flag"))
    assert rows["reason"].tolist() == ["", "publisher"]


def test_marks_after_a_value(read):
    text = series(["1", "2*", "3 E", "4#", "5V"], "no2")
    rows = read(text)
    assert rows["value"].tolist() == [1, 2, 3, 4, 5]
    assert rows["reason"].tolist() == ["", *["publisher_doubt"] * 3, ""]
    assert "#, *, E" in rows.attrs["notes"]
    assert read(text, flags="*=ok,#=invalid")["reason"][[1, 3]].tolist() == ["", "publisher"]


@pytest.mark.parametrize("cell", ["<5", "12k", "1O", "12 lots"])
def test_what_is_no_mark_stops(read, cell):
    with pytest.raises(UserError, match=f"line 3: '{cell}'"):
        read(series([1, cell], "no2"))


def test_a_declared_mark_before_a_value(read):
    assert cells(read(series(["<5"], "no2"), flags="<=suspect"), "value", "reason") == [
        [5, "publisher_doubt"]
    ]


SHOWERS = [0, 0, 0.4, 1.2, 0.2, 0, 0, 0, 0, 0, 0.6, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.2, 0.2, 0, 0]


@pytest.mark.parametrize("is_reset", [False, True])
def test_rain_as_a_running_total(read, is_reset):
    day = np.cumsum(SHOWERS).round(1)
    text = series([*day, *(day if is_reset else (day + day[-1]).round(1))], "rain")
    with pytest.raises(UserError, match="--running-total precipitation"):
        read(text)
    rows = read(text, running_total="rain")
    assert rows["value"].tolist() == pytest.approx([*SHOWERS[1:], *SHOWERS])
    assert cells(rows[1:2], "time", "value") == [["2024-07-01T09:00", 0.4]]
    assert rows.attrs["account"].set_aside == {"running_total": 1}
    assert len(read(text, running_total="none")) == len(read(series(SHOWERS * 2, "rain"))) == 48


def test_a_total_that_only_wavers_was_not_reset(read):
    rows = read(series([50, 50.4, 50.3, 50.5], "rain"), running_total="rain")
    assert rows["value"].tolist() == [0.4, 0.2]


def test_of_two_flags_the_validity_holds(read):
    assert read(series(["1,0,false"], "no2,flag,valid"))["reason"].tolist() == ["publisher"]


def test_a_counter_as_a_running_total(read):
    counts = np.random.default_rng(0).integers(5, 60, 100)
    text = series(90_000 + counts.cumsum(), "traffic_flow", "15min")
    with pytest.raises(UserError, match="--running-total traffic_flow"):
        read(text)
    assert read(text, running_total="traffic_flow")["value"].tolist() == [*(4 * counts[1:])]


@pytest.mark.parametrize(
    "headings", ["flag,unit,no2,flag,unit,o3", "flag,unit,no2,flag.1,unit.1,o3"]
)
def test_flags_and_units_that_come_before_their_values(read, headings):
    rows = read(series(["Mill Lane,invalid,mg/m3,0.1,ok,ug/m3,2"], f"street,{headings}"))
    assert cells(rows, "variable", "value", "reason") == [["no2", 100, "publisher"], ["o3", 2, ""]]


@pytest.mark.parametrize(
    ("heading", "name", "expected"),
    [
        ("Avg mph", "traffic_speed", 80.4672),
        ("AvgSpeedMph", "traffic_speed", 80.4672),
        ("vitesse km/h", "wind_speed", 50 / 3.6),
        ("temp_outside_f", "temperature", 10),
        ("Sensor F", "temperature", 50),
        ("veh_per_5min", "traffic_flow", 600),
    ],
)
def test_a_unit_at_the_end_of_a_renamed_heading(read, heading, name, expected):
    wide = series([50, 50], heading)
    long = series([f"{heading},50"] * 2, "variable,value")
    for text in (wide, long):
        assert read(text, columns={heading: name})["value"].tolist() == pytest.approx(
            [expected] * 2
        )


def test_a_unit_ends_the_heading_of_values_but_not_that_of_a_station(read):
    rows = read(series(["no2,0.5"], "variable,level_mg/m3"), value_column="level_mg/m3")
    assert rows["value"].tolist() == [500]
    rows = read(series(["10,10"], "Market Knot,Mill Lane"), variable="wind_speed")
    assert rows["value"].tolist() == [10, 10]


@pytest.mark.parametrize(
    ("preamble", "co", "no2"),
    [
        ("NO2 in mg/m3 and CO in ug/m3.", 0.001, 1000),
        ("Hourly nitrogen dioxide (mg/m3) in Leeds", 1, 1000),
        ("CO and NO2 are in ng/m3", 1e-6, 0.001),
        ("All units in ng/m3", 1e-6, 0.001),
        ("Units: ug/m3, except CO in mg/m3", 1, 1),
        ("All units in mg/m3 except CO which is in ug/m3", 0.001, 1000),
        ("Units: ng/m3, except CO", 1, 0.001),
        ("All gases except NO2 in mg/m3", 1, 1),
        ("NO2 was measured in ppb and converted", 1, 1),
    ],
)
def test_a_preamble_gives_each_variable_its_unit(read, preamble, co, no2):
    rows = read(f"{preamble}\n" + series(["1,1"], "CO,NO2"))
    assert rows["value"].tolist() == pytest.approx([co, no2])


def test_the_word_no_in_a_preamble_is_not_the_gas(read):
    rows = read("No gaps were filled. CO in ppm\n" + series([10], "NO"))
    assert rows["value"].tolist() == [10]
