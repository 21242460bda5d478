"""Tables whose times or stations run across, whose ids have parts, or that lack a header."""

import datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsray.errors import UserError
from vsray.sources import slots


def cells(rows, *columns):
    return rows[list(columns)].to_numpy().tolist()


def day_across(headings, before="date,site", row="2024-03-13,A", mark=","):
    """One day, in which each value is its column's number, from 0."""
    lines = [[*before.split(","), *headings], [*row.split(","), *map(str, range(len(headings)))]]
    return "\n".join(mark.join(line) for line in lines)


def twelve(hour):
    return (hour - 1) % 12 + 1


def half(hour):
    return "AM" if hour % 24 < 12 else "PM"


HOURS = {
    "H01": [f"H{hour:02}" for hour in range(1, 25)],
    "h0": [f"h{hour}" for hour in range(24)],
    "1": [str(hour) for hour in range(1, 25)],
    "00": [f"{hour:02}" for hour in range(24)],
    "1h": [f"{hour}h" for hour in range(1, 25)],
    "0時": [f"{hour}時" for hour in range(24)],
    "hour_00": [f"hour_{hour:02}" for hour in range(24)],
    "Stunde 1": [f"Stunde {hour}" for hour in range(1, 25)],
    "P1": [f"P{hour}" for hour in range(1, 25)],
    "00:00": [f"{hour:02}:00" for hour in range(24)],
    "01:00 to 24:00": [f"{hour:02}:00" for hour in range(1, 25)],
    "01:00 to 00:00": [f"{hour % 24:02}:00" for hour in range(1, 25)],
    "0000": [f"{hour:02}00" for hour in range(24)],
    "0-1": [f"{hour}-{hour + 1}" for hour in range(24)],
    "00h-01h": [f"{hour:02}h-{(hour + 1) % 24:02}h" for hour in range(24)],
    "00:00-00:59": [f"{hour:02}:00-{hour:02}:59" for hour in range(24)],
    "12 AM": [f"{twelve(hour)} {half(hour)}" for hour in range(24)],
    "12:00-1:00 AM": [f"{twelve(n)}:00-{twelve(n + 1)}:00 {half(n + 1)}" for n in range(24)],
    "_12_00_1_00_am": [f"_{twelve(n)}_00_{twelve(n + 1)}_00_{half(n + 1).lower()}" for n in range(24)],
}  # fmt: skip


@pytest.mark.parametrize("form", HOURS)
def test_hours_as_columns(read, form):
    rows = read(day_across(HOURS[form], mark=";"), variable="no2")
    assert cells(rows, "time", "station", "value") == [
        [f"2024-03-13T{hour:02}:00", "A", hour] for hour in range(24)
    ]


@pytest.mark.parametrize(
    "headings",
    [
        [f"{n // 4}:{n % 4 * 15:02}" for n in range(96)],
        [f"{n // 4:02}:{n % 4 * 15:02}" for n in range(1, 97)],
        [f"T{n // 4:02}{n % 4 * 15:02}" for n in range(96)],
        [f"Q{n}" for n in range(1, 97)],
    ],
    ids=lambda headings: headings[0],
)
def test_quarters_as_columns_are_counts_of_their_quarter(read, headings):
    rows = read(day_across(headings), variable="traffic_flow")
    assert cells(rows.iloc[[1, 95]], "time", "value") == [
        ["2024-03-13T00:15", 4],
        ["2024-03-13T23:45", 380],
    ]


def test_part_of_a_day_with_a_total_and_a_variable_column(read):
    text = "Jahr;Monat;Tag;Komponente;Einheit;07:00;08:00;09:00;10:00;Summe\n2024;3;13;O3;mg/m3;0,1;0,2;;0,4;0,7"
    assert cells(read(text), "time", "variable", "value") == [
        ["2024-03-13T07:00", "o3", 100],
        ["2024-03-13T08:00", "o3", 200],
        ["2024-03-13T10:00", "o3", 400],
    ]


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [("V{:02}", "V", "N"), ("V{:02}", "1", "0"), ("flag", "ok", "bad"), ("H{:02}_valid", "true", "false")],
)  # fmt: skip
def test_a_flag_beside_each_hour(read, heading, good, bad):
    header = "".join(f",H{hour:02},{heading.format(hour)}" for hour in range(1, 25))
    row = "".join(f",{hour},{bad if hour == 9 else good}" for hour in range(1, 25))
    rows = read(f"date,station{header}\n2024-03-13,A{row}", variable="no2")
    assert len(rows) == 24
    assert cells(rows[rows["reason"] != ""], "time", "reason") == [
        ["2024-03-13T08:00", "publisher"]
    ]


def test_hours_in_a_workbook_are_times_and_its_legend_is_passed_over(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Spalte", "Bedeutung"])
    book.active.append(["Datum", "Tag der Zählung"])
    sheet = book.create_sheet("Werte")
    sheet.append(["Datum", *(datetime.time(hour) for hour in range(1, 24)), datetime.timedelta(1)])
    sheet.append([datetime.date(2024, 3, 13), *range(24)])
    book.save(tmp_path / "book.xlsx")
    rows = read(tmp_path / "book.xlsx", variable="no2", time_column="Datum")
    assert rows["time"].str[11:13].astype(int).tolist() == rows["value"].tolist() == [*range(24)]


def test_days_as_columns(read):
    header = ",".join(f"D{day:02}" for day in range(1, 32))
    rows = read(f"station,year,month,{header}\nA,2023,2" + ",5" * 28 + ",0,0,0", variable="pm10")
    assert rows["time"].iloc[[0, -1]].tolist() == ["2023-02-01T00:00", "2023-02-28T00:00"]


@pytest.mark.parametrize(
    "names", ["H1 H2 H3 H4 H5", "1000 1010 1020 1030", "0.05 0.10 0.20 0.50", "1-2 2-3 3-4 4-5"]
)
def test_stations_that_resemble_times(read, names):
    rows = read(day_across(names.split(), "date", "2024-03-13"), variable="no2")
    assert rows["station"].tolist() == names.split()


def test_each_id_once_on_one_day_is_a_station(read):
    rows = "".join(f"\n{number},2024-03-13" + ",1" * 24 for number in range(1, 7))
    text = f"id,date,{','.join(HOURS['H01'])}{rows}"
    assert read(text, variable="no2")["station"].nunique() == 6


def test_numbered_stations_are_not_hours(read):
    daily = day_across([f"s{n:02}" for n in range(24)], "date", "2024-03-13")
    hourly = day_across(HOURS["1"], "time", "2024-03-13 08:00")
    for text in (daily, hourly):
        assert read(text, variable="no2")["station"].nunique() == 24
    bare = day_across(HOURS["1"], "date", "2024-03-13")
    assert "were read as times" in read(bare, variable="no2").attrs["notes"]
    assert read(bare, variable="no2", across="stations")["station"].nunique() == 24


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (day_across(HOURS["H01"]), "--variable"),
        (day_across([*HOURS["00:00"][6:], *HOURS["00:00"][:6]]), "start again at '00:00'"),
        (day_across([*HOURS["H01"], *HOURS["P1"]]), "two sets of times"),
        ("station,2024-03-13,2024-03-14,2024-03-15,2024-03-16\nA,1,2,3,4", "Transpose"),
    ],
    ids=lambda text: text[-14:],
)
def test_times_across_that_cannot_be_read(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


@given(
    st.sampled_from([5, 10, 15, 30]), st.booleans(), st.sampled_from(["{}:{:02}", "{:02}h{:02}"])
)
def test_any_grid_of_a_day_gives_its_starts(step, as_ends, form):
    starts = range(0, 24 * 60, step)
    headings = [form.format(*divmod(start + step * as_ends, 60)) for start in starts]
    (family,) = slots.families(["date", *headings, "total"])
    assert family.labels == tuple(f"{start // 60:02}:{start % 60:02}" for start in starts)


@given(st.lists(st.text("0123456789:-hHapm _", max_size=7), max_size=30))
def test_any_headings_give_families_of_their_own_columns(names):
    for family in slots.families(names):
        assert len(family.columns) == len(family.labels) >= 4


BY_TYPE = "date,hour,kind,N1,S1\n20240313,8,NO2,1,2\n20240313,8,O3,3,\n20240313,8,AQI,5,6\n"


@pytest.mark.parametrize("options", [{}, {"variable_column": "kind"}])
def test_a_variable_column_with_stations_across(read, options):
    assert cells(read(BY_TYPE, **options), "station", "variable", "value") == [
        ["N1", "AQI", 5],
        ["N1", "no2", 1],
        ["N1", "o3", 3],
        ["S1", "AQI", 6],
        ["S1", "no2", 2],
    ]


def test_a_column_that_names_the_worst_pollutant_is_no_variable_column(read):
    rows = read("time,aqi,pm10,worst\n2024-03-13 08:00,1,2,no2\n2024-03-13 09:00,3,4,o3\n")
    assert (set(rows["station"]), set(rows["variable"])) == ({"file"}, {"aqi", "pm10"})


def test_statistics_beside_a_variable_column_are_no_stations(read):
    text = "date,parameter,mean,max\n2024-03-13,no2,1,2\n"
    with pytest.raises(UserError, match="--value-column"):
        read(text)
    assert cells(read(text, value_column="mean"), "variable", "value") == [["no2", 1]]
    assert read(text, across="variables")["variable"].tolist() == ["no2 max", "no2 mean"]


LANES = "time,site,lane,speed\n" + "".join(
    f"2024-03-13 {hour}:00,7,{lane},{50 + lane}\n" for hour in (8, 9) for lane in (1, 2)
)


@pytest.mark.parametrize(
    ("given", "expected"),
    [("site,lane", "7-1"), (["site", "lane"], "7-1"), ("{site:03d}/{lane}", "007/1")],
)
def test_a_station_made_of_several_columns(read, given, expected):
    rows = read(LANES, station_column=given)
    assert cells(rows[:1], "station", "variable", "value") == [[expected, "speed", 51]]
    assert len(rows) == 4


def test_a_missed_part_of_the_station_is_suggested_or_its_rows_are_chosen(read):
    with pytest.raises(UserError, match="--station-column 'site,lane'"):
        read(LANES)
    assert read(LANES, rows="lane=2", columns="lane=")["value"].tolist() == [52, 52]


def test_columns_that_are_parts_of_a_station(read):
    text = "time,site,in,out\n2024-03-13 08:00,7,1,2\n"
    expected = [["7-in", "pedestrians", 1], ["7-out", "pedestrians", 2]]
    for options in (
        {"columns": "in=pedestrians@in,out=pedestrians@out"},
        {"across": "stations", "variable": "pedestrians"},
    ):
        assert cells(read(text, **options), "station", "variable", "value") == expected


def test_a_row_of_stations_above_the_header(read):
    text = ",North,,South,\ntime,no2,o3,no2,o3\n2024-03-13 08:00,1,2,3,4\n"
    with pytest.raises(UserError, match="--station-row"):
        read(text)
    assert read(text, station_row=True)["station"].tolist() == ["North", "North", "South", "South"]


def test_no_header(read):
    text = "7\t13-Mar-2024 08:00:00\t20\tx\n7\t13-Mar-2024 09:00:00\t21\tx\n"
    with pytest.raises(UserError, match="--header _,time,_,_"):
        read(text)
    assert cells(read(text, header="station,time,no2"), "station", "value") == [
        ["7", 20],
        ["7", 21],
    ]


def test_fixed_widths(read):
    rows = read(
        "  7202403130812.5\n 12202403130913.5\n", header="station,time,no2", widths="3,10,4"
    )
    assert cells(rows, "time", "station", "value") == [
        ["2024-03-13T08:00", "7", 12.5],
        ["2024-03-13T09:00", "12", 13.5],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "when,site,no2\n----,----,---\n2024-03-13 08:00,A,1\n2024-03-13 09:00,A,2\n\n(2 rows affected)\n",
        " time | site | no2\n------+------+-----\n 2024-03-13 08:00 | A | 1\n 2024-03-13 09:00 | A | 2\n(2 rows)\n",
        "| time | site | no2 |\n|:---|---|---:|\n| 2024-03-13 08:00 | A | 1 |\n| 2024-03-13 09:00 | A | 2 |\n",
        "time,site,no2\n,,ug/m3\n=====,=====,=====\n2024-03-13 08:00,A,1\n2024-03-13 09:00,A,2\n",
        "date       time  site no2\n---------- ----- ---- ---\n2024-03-13 08:00 A      1\n2024-03-13 09:00 A      2\n",
    ],
    ids=range(5),
)
def test_a_row_of_dashes(read, text):
    assert cells(read(text), "time", "station", "variable", "value") == [
        ["2024-03-13T08:00", "A", "no2", 1],
        ["2024-03-13T09:00", "A", "no2", 2],
    ]


def numbered(ids, heading="id"):
    return f"{heading},time,no2\n" + "".join(
        f"{name},2024-03-13 {hour:02}:00,{hour}\n" for hour, name in enumerate(ids)
    )


@pytest.mark.parametrize("heading", ["id", "_id", "OBJECTID", "row_id"])
@pytest.mark.parametrize("ids", [range(501, 507), range(7000, 8000, 173)])
def test_a_column_that_numbers_the_rows_is_no_station_and_no_variable(read, heading, ids):
    rows = read(numbered(ids, heading))
    assert (set(rows["station"]), set(rows["variable"])) == ({"file"}, {"no2"})


def test_ids_that_come_again_or_share_a_time_are_stations(read):
    def snapshot(hour):
        return "".join(f"{number},2024-03-13 {hour}:00,1\n" for number in range(1, 501))

    for text in (snapshot(10), snapshot(10) + snapshot(11)):
        assert read("id,time,no2\n" + text)["station"].nunique() == 500


@pytest.mark.parametrize(
    "text",
    [
        "id,time,no2\n31,2024-03-13 08:03,1\n8,2024-03-13 08:04,2\n90,2024-03-13 08:21,3\n4,2024-03-13 08:59,4\n",
        numbered([7, 7, 7, 9, 9, 9], "REPORT_ID"),
    ],
    ids=["each once", "one after another"],
)
def test_ids_that_may_be_stations_stop(read, text):
    with pytest.raises(UserError, match="--station-column"):
        read(text)


def test_one_station_however_it_is_written(read):
    for ids in (["Mill Lane", "Mill\u00a0Lane", " Mill Lane\u200b"], ["1001", "1001.0", "'1001"]):
        assert set(read(numbered(ids, "station"))["station"]) == {ids[0]}


def test_a_second_table_below_the_first_is_refused(read):
    with pytest.raises(UserError, match="line 4 starts a second table"):
        read("time,no2\n2024-03-13 08:00,1\n\ntime,o3\n2024-03-14 08:00,2\n")


def test_last_rows_with_a_mark_before_their_date_are_no_footer(read):
    with pytest.raises(UserError, match="line 4: '##2024-03-15'"):
        read("date,no2\n2024-03-13,1\n2024-03-14,2\n##2024-03-15,3\n")


def test_times_that_turn_unreadable_are_no_footer(read):
    with pytest.raises(UserError, match="line 32: 'day 0'"):
        read(
            numbered(["A"] * 24, "site")
            + "A,2024-03-14 00:00,1\n" * 6
            + "".join(f"A,day {n},1\n" for n in range(21))
        )


def test_the_name_of_a_files_only_variable_outranks_its_code(read):
    rows = read("time,station,magnitud,contaminant,value\n2024-03-13 08:00,A,8,NO2,5\n")
    assert rows[["variable", "value"]].to_numpy().tolist() == [["no2", 5]]


def test_a_missed_column_of_variables_is_suggested_as_such(read):
    text = BY_TYPE.replace("O3", "NO2_24h")
    with pytest.raises(UserError, match="perhaps as --variable-column 'kind'"):
        read(text)


def test_a_lane_without_its_site_is_no_station(read):
    text = "time,site,lane,speed\n2024-03-13 08:00,7,1,50\n2024-03-13 08:00,,1,60\n"
    rows = read(text, station_column="site,lane")
    assert rows["station"].tolist() == ["7-1"]
    assert sum(rows.attrs["account"].set_aside.values()) == 1


def test_a_station_that_is_named_after_a_column_of_values_is_noted(read):
    text = "time,value\n2024-03-13 08:00,5\n"
    assert "with --station." in read(text, variable="no2").attrs["notes"]
    assert "--station" not in read(text, variable="no2", station="A").attrs["notes"]


def test_a_cell_that_is_no_number_is_placed_by_the_files_own_headings(read):
    with pytest.raises(UserError, match="line 2: 'few' under one of 'N1' to 'S1' is not"):
        read(BY_TYPE.replace(",1,2", ",few,2"), variable_column="kind")
