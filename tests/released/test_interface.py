"""No command, option, JSON key, file or column of a released version is lost."""

import json
from pathlib import Path

import pytest

from tests.released import record


@pytest.mark.slow
def test_every_name_of_0_2_0_is_still_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    released = json.loads(Path(__file__).with_name("0.2.0.json").read_text())
    present = record.interface()
    lost = {label: set(names) - set(present[label]) for label, names in released.items()}
    # Which libraries a run records depends on those that vsray uses.
    lost = {
        label: {name for name in names if "packages." not in name} for label, names in lost.items()
    }
    assert {label: names for label, names in lost.items() if names} == {}
