import re
from pathlib import Path

import pytest

OWN = """
import os, pathlib, uuid
import numpy as np

class Broken:
    def __init__(self, how="raise"):
        self.how = how
    def fit(self, features, targets, seed):
        if self.how == "die once" and not pathlib.Path(FOLDER, "died").exists():
            pathlib.Path(FOLDER, "died").touch()
            os._exit(1)
        raise ValueError(f"out of ideas after {self.how}")

class Abstaining:
    # After fewer examples than it wants, it answers only where the reading has hardly changed.
    def __init__(self, wants=0):
        self.wants = wants
    def fit(self, features, targets, seed):
        return LeastSquares().fit(features, targets, seed) | {"examples": np.array([len(targets)])}
    def predict(self, state, features):
        is_hard = (np.abs(features[:, 6:7]) > 0.5) & (state["examples"] < self.wants)
        return np.where(is_hard, np.nan, LeastSquares().predict(state, features))

class Counted:
    def generate(self, windows, count, seed):
        pathlib.Path(FOLDER, uuid.uuid4().hex).touch()
        return np.random.default_rng(seed).normal(0, 5, (count, *windows.shape[1:]))
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A module with the docs' example, a model that fails and a generator that counts its fits."""
    name, fits = f"own_{tmp_path.name[-12:]}", tmp_path / "fits"
    docs = (Path(__file__).parents[3] / "docs/python.md").read_text()
    example = re.search(r"# least_squares.py\n(.*?)```", docs, re.S)[1]
    (tmp_path / f"{name}.py").write_text(example + OWN.replace("FOLDER", repr(str(fits))))
    fits.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    return name
