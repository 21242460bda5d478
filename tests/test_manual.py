"""The manual's commands parse and run, its links resolve, and it lists the tables' columns."""

import re
import shlex
from contextlib import chdir
from glob import glob
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vsray
from tests.networks import places, streets
from vsray.cli.arguments import parse

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
WALKTHROUGH = [DOCS / "tutorial.md", DOCS / "monthly.md"]
CODE_BLOCK = re.compile(r"```.*?```", re.S)

STATIONS = [4, 8, 11, 39, 56, 60]
NO2, PM10, O3 = 8, 10, 14  # Madrid's codes
UNSTUDIED = [1, 6, 7, 9, 12, 20, 30, 35, 42, 43, 44]
MONTHS = {1: "ene", 2: "feb", 3: "mar", 12: "dic"}


def commands_in(*pages):
    """Return the arguments of each vsray command in some pages' code blocks."""
    text = "".join(page.read_text() for page in pages)
    code = "".join(CODE_BLOCK.findall(text)).replace("\\\n", "")
    lines = re.findall(r"^(?:\$ )?vsray (.+)", code, re.M)
    return [shlex.split(line.replace("status|logs|stop|fetch", "logs"), True) for line in lines]


def prose_of(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors_of(page):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_that_is_not_run_parses():
    commands = commands_in(*(page for page in PAGES if page not in WALKTHROUGH))
    assert len(commands) > 40
    for arguments in commands:
        assert parse(arguments), arguments


def test_every_link_resolves():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page))
    ]
    broken = []
    for page, target in links:
        path, _, anchor = target.partition("#")
        file = page.parent / path if path else page
        if not file.exists() or (anchor and anchor not in anchors_of(file)):
            broken.append(f"{page.name}: {target}")
    assert len(links) > 100
    assert broken == []


def madrid_rows(readings, code):
    """Return one variable's hourly readings in Madrid's layout: a row for each station and day."""
    rows = []
    for station, series in readings.items():
        for day, hours in series.groupby(series.index.date):
            row = {"PROVINCIA": 28, "MUNICIPIO": "079", "ESTACION": station, "MAGNITUD": code}
            row["PUNTO_MUESTREO"] = f"28079{station:03}_{code}_8"
            row |= {"ANO": day.year, "MES": day.month, "DIA": day.day}
            for hour, value in enumerate(hours, 1):
                row |= {f"H{hour:02}": value, f"V{hour:02}": "V"}
            rows.append(row)
    return pd.DataFrame(rows)


def write_simulated_madrid():
    """Write the files that the tutorial and the monthly routine name, with the faults they show."""
    tables = []
    for code in (NO2, PM10, O3):
        air = streets(len(STATIONS), days=115, start="2019-12-12", seed=code, groups=1) / 20
        air.columns = STATIONS
        if code == NO2:
            air.loc["2020-03-08":] *= 0.4
        if code == O3:
            air.loc["2020-02-20":, 39] *= 0.6
        tables.append(madrid_rows(air.round(1), code))
    # Each further variable adds to a station's cost, so that the tutorial's budgets bind.
    tables += [madrid_rows(air[:24].round(1) / 20, code) for code in UNSTUDIED]

    Path("air").mkdir()
    for (year, month), rows in pd.concat(tables).groupby(["ANO", "MES"]):
        names = ["latest.csv", "campaign.csv"]
        if month in MONTHS:
            names = [f"air/{MONTHS[month]}_mo{year % 100}.csv"]
        for name in names:
            rows.to_csv(name, sep=";", index=False)
    positions = places(air)
    stations = {
        "CODIGO": 28079000 + np.array(STATIONS),
        "CODIGO_CORTO": STATIONS,
        "ESTACION": [f"Calle {station}" for station in STATIONS],
        "COD_TIPO": np.resize(["UT", "UF"], len(STATIONS)),
        "LONGITUD": positions["longitude"],
        "LATITUD": positions["latitude"],
    }
    pd.DataFrame(stations).to_csv("air-stations.csv", sep=";", index=False)


def undocumented(section, tables):
    """Return the tables and columns that neither a section of tables.md nor its opening names."""
    parts = (DOCS / "tables.md").read_text().split("\n## ")
    text = "".join(part for part in parts if part.startswith(("Common columns", f"{section}\n")))
    named = set(re.findall(r"(?:`|### )(\w+)", text))
    return {name for table, columns in tables.items() for name in (table, *columns)} - named


def tables_of(name):
    run = vsray.show(name)
    names = [file.removesuffix(".parquet") for file in run.files if file.endswith(".parquet")]
    return {name: run.table(name).columns for name in names}


@pytest.mark.slow
def test_the_tutorial_and_the_monthly_routine_run(cli, tmp_path):
    with chdir(tmp_path):
        write_simulated_madrid()
        statuses = []
        for arguments in commands_in(*WALKTHROUGH):
            if arguments[0] == "select":
                arguments += ["--model", "ridge"]  # the default networks are slow to train
            reply = cli(*(path for word in arguments for path in sorted(glob(word)) or [word]))
            if arguments[0] == "monitor":
                statuses.append(reply.status)
            else:
                assert reply.status == 0, (arguments, reply.err)

    # The status is 3 until both alerts have been acknowledged.
    assert statuses == [3, 3, 3, 0, 0, 0]
    assert undocumented("select", tables_of("plan")) == set()
    assert undocumented("refit", tables_of("plan-2020")) == set()


@pytest.mark.parametrize(
    ("section", "line"),
    [
        ("rota", "rota plan --units 1"),
        ("impute", "impute town --variable traffic_flow --method linear"),
        ("info and density", "density town --variable traffic_flow"),
        ("estimate and infer", "estimate town --variable traffic_flow --grid 2 --model idw"),
    ],
)
def test_every_column_of_a_study_is_listed(town, cli, section, line):
    run = cli(*line.split(), "--json").json["run"]
    assert undocumented(section, tables_of(run)) == set()


def test_every_key_of_monitor_is_listed(town, cli, tmp_path):
    kept = vsray.show("plan").data["kept"][0]
    town[28 * 24 :].assign(**{kept: np.nan}).to_csv(tmp_path / "later.csv")
    reply = cli("monitor", "plan", tmp_path / "later.csv", "--acknowledge", "all", "--json").json
    lists = {name: reply[name][0] for name in ("alerts", "sensors", "spot_checks")}
    assert undocumented("monitor", lists) == set()
