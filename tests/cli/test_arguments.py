import json
import re
import shlex
from pathlib import Path

import pytest

from vsray.cli.arguments import parse
from vsray.specs import COMMANDS, Ingest


@pytest.mark.parametrize(
    "spec", [spec for spec in COMMANDS if not spec.hidden], ids=lambda spec: spec.command
)
def test_every_help_has_an_example_and_every_option(cli, spec):
    text = cli(spec.command, "--help").out
    assert f"Example: vsray {spec.command}" in text
    for name in {*spec.model_fields, "store", "json"} - set(spec.positional):
        assert f"--{name.replace('_', '-')}" in text


def test_every_example_and_every_command_in_the_docs_parses():
    root = Path(__file__).parents[2]
    texts = [
        file.read_text().replace("\\\n", "")
        for file in (root / "README.md", *root.glob("docs/*.md"))
    ]
    lines = [
        line
        for text in texts
        for line in re.findall(
            r"^(?:\$ )?vsray ([a-z]+ [^\n]*)", "".join(re.findall(r"```.*?```", text, re.S)), re.M
        )
    ]
    lines += [
        " ".join(spec.__doc__.partition("Example: vsray ")[2].split())
        for spec in COMMANDS
        if not spec.hidden
    ]
    assert len(lines) > 50
    for line in lines:
        assert parse(shlex.split(line.replace("status|logs|stop|fetch", "logs"), comments=True)), (
            line
        )


def test_arguments_and_keywords_make_the_same_spec():
    words = (
        "ingest air a,b.csv 007 --missing -200 --missing mq,x --unit t=K --stations x,y.csv "
        "--no-hour-ending"
    )
    options = {
        "missing": [-200, "mq", "x"],
        "unit": {"t": "K"},
        "stations": "x,y.csv",
        "hour_ending": False,
    }
    assert parse(words.split()).spec == Ingest(dataset="air", files=["a,b.csv", "007"], **options)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("select town --keep 2", "--variable"),
        ("select town --variable x --keep many", "--keep should be a valid integer"),
        ("select town --variable x --keep 2 --objective best", "'absolute' or 'relative'"),
        ("export town --variable x", "-o FILE"),
        ("export town --variable x -o out.xlsx", ".csv or .parquet"),
        ("ingest air a.csv --timezone Madrid", "Europe/Madrid"),
        ("show plan", "There is no run"),
        ("selekt", "select"),
    ],
)
def test_a_mistake_exits_2_with_its_remedy(cli, words, message):
    reply = cli(*words.split(), "--json")
    assert reply.status == 2
    assert message in reply.err
    assert message in json.loads(reply.out)["error"]
