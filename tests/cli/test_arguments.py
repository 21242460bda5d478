import json
import shlex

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


def test_every_example_parses():
    examples = [
        spec.__doc__.partition("Example: vsray ")[2] for spec in COMMANDS if not spec.hidden
    ]
    assert examples
    for example in examples:
        assert parse(shlex.split(example.replace("status|logs|stop|fetch", "logs"))), example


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
