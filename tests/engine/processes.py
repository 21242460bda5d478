"""vsray as a process of its own, and a model that makes trouble on request."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from tests.networks import streets

TROUBLE = '''
import os, pathlib, signal, time
from vsray.methods.estimators.ridge import Ridge

ORDER = pathlib.Path({order!r})


class Model:
    """Ridge. A fit that finds orders carries out the first, and leaves the rest to others."""

    def fit(self, features, targets, seed):
        try:
            orders = ORDER.replace(ORDER.with_suffix(".taken")).read_text()
        except FileNotFoundError:
            orders = ""
        order, _, rest = orders.partition(" ")
        if rest:
            ORDER.with_suffix(".rest").write_text(rest)
            ORDER.with_suffix(".rest").replace(ORDER)
        if order == "stall":
            time.sleep(300)
        if order == "node":
            os.kill(os.getppid(), signal.SIGKILL)  # this worker's raylet
        if order in ("worker", "node"):
            os._exit(1)
        return Ridge().fit(features, targets, seed)

    def predict(self, state, features):
        return Ridge().predict(state, features)
'''
INGEST = ("ingest", "town", "town.csv", "--variable", "traffic_flow")
_PLAN = ("--keep", "3", "--resamples", "1", "--model", "trouble:Model")
SELECT = ("select", "town", "--variable", "traffic_flow", *_PLAN)


def without_session():
    """The environment, without what a Ray session of the tests' own process has put into it."""
    return {name: value for name, value in os.environ.items() if not re.match("RAY_[A-Z]", name)}


class Desk:
    """A folder to run commands in. Every process that they start carries a mark."""

    def __init__(self, folder, **environment):
        self.folder, self.order = folder, folder / "order"
        self.environment = (
            without_session()
            | {"VSRAY_STORE": str(folder / "store"), "TEST_MARK": str(folder)}
            | environment
        )
        (folder / "trouble.py").write_text(TROUBLE.format(order=str(self.order)))
        streets().to_csv(folder / "town.csv")

    def start(self, *arguments, before=(), program=("-m", "vsray"), **environment):
        command = [*before, sys.executable, "-P", *program, *map(str, arguments), "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment | environment,
            # Tests that a shell started in the background would pass on its deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **pipes,
        )

    def attempt(self, *arguments, **settings):
        process = self.start(*arguments, **settings)
        out, err = process.communicate(timeout=300)
        return process.returncode, out, err

    def run(self, *arguments, **settings):
        status, out, err = self.attempt(*arguments, **settings)
        assert status == 0, err
        return json.loads(out)

    def stalled(self, *arguments, **settings):
        """A command that has reached its first fit, and stays there."""
        self.order.with_suffix(".taken").unlink(missing_ok=True)
        self.order.write_text("stall")
        process = self.start(*arguments, **settings)
        until(self.order.with_suffix(".taken").exists)
        return process

    def processes(self):
        marked = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                marked += [process] * (process.environ().get("TEST_MARK") == str(self.folder))
        return marked


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"{condition} never held"
        time.sleep(0.02)
