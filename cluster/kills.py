"""Kill a busy worker at a random moment of a study, and compare with the undisturbed result.

    python cluster/kills.py DATA [select] [impute] [calibrate] [sweep] --tries 20

DATA has networks/berlin-traffic.parquet, an hourly table with a column for each station, and
captor/captor17013-sensor1.csv. All tries share one Ray session on this machine. A try counts only
if the worker was computing a task or a trial when it got SIGKILL.
"""

import argparse
import os
import random
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

import vsray
from vsray.results.outcome import Outcome

import faults

FLOW = {"variable": "traffic_flow"}
STUDIES: dict[str, Callable[[], Outcome]] = {
    "select": partial(
        vsray.select, "berlin", keep=4, model="ridge", resamples=4, start="2018-04-29", **FLOW
    ),
    "impute": partial(vsray.impute, "berlin", method="profile,linear,smoother", **FLOW),
    "calibrate": partial(
        vsray.calibrate, "captor", reference="o3", inputs="raw,temperature,humidity", folds=2
    ),
    # Optuna and ASHA decide by the earlier trials, so this would show one that is lost or doubled.
    "sweep": partial(
        vsray.sweep,
        "berlin",
        models="mlp",
        space={"epochs": 3, "epoch_rows": 1024, "hidden": 8, "rate": "0.00001..0.03"},
        search="optuna",
        trials=7,
        augment="none,kde",
        seeds=0,
        window=4,
        context="none",
        start="2018-05-13",
        max_concurrent=1,
        **FLOW,
    ),
}


class Killer(threading.Thread):
    """Counts the moments at which some worker is busy, and kills such a worker at one of them."""

    def __init__(self, fatal_moment: int | None, chance: random.Random) -> None:
        super().__init__(daemon=True)
        self.fatal_moment = fatal_moment
        self.chance = chance
        self.moments = 0
        self.killed_task = ""
        self.study_ended = threading.Event()

    def run(self) -> None:
        while not (self.study_ended.is_set() or self.killed_task):
            busy = faults.busy_workers(psutil.Process().children(recursive=True))
            if not busy:
                continue
            self.moments += 1
            if self.fatal_moment is not None and self.moments > self.fatal_moment:
                self._kill(self.chance.choice(busy))

    def _kill(self, worker: psutil.Process) -> None:
        with suppress(psutil.NoSuchProcess):
            worker.suspend()  # so that it cannot finish between the look and the kill
            if task := faults.task_of(worker):
                worker.kill()
                self.killed_task = task
            else:
                worker.resume()


def watched(study: str, killer: Killer) -> dict[str, pd.DataFrame | bytes]:
    """Run a study from nothing while the killer watches, and return what it stored."""
    vsray.clean(cache=True)
    killer.start()
    try:
        run = STUDIES[study]()
    finally:
        killer.study_ended.set()
        killer.join()
    contents = faults.contents(run)
    vsray.clean(run.run)
    return contents


def count_equal(study: str, tries: int, chance: random.Random) -> int:
    """Return how many tries with a killed worker give the undisturbed result."""
    undisturbed = watched(study, Killer(None, chance))
    # The first run is mostly imports, so a second one tells how long the work itself takes.
    onlooker = Killer(None, chance)
    if differing := faults.differences(undisturbed, watched(study, onlooker)):
        raise SystemExit(f"Two undisturbed runs of {study} differ in {differing}.")
    moments = onlooker.moments
    equal = 0
    done = 0
    while done < tries:
        killer = Killer(chance.randrange(moments), chance)
        began = time.monotonic()
        differing = faults.differences(undisturbed, watched(study, killer))
        if not killer.killed_task and not differing:
            print(f"{study}: it ended before the kill, so this try does not count", flush=True)
            moments = killer.moments
            continue
        done += 1
        equal += not differing
        print(
            f"{study} {done}: killed {killer.killed_task} at {killer.moments} of "
            f"{moments}, {time.monotonic() - began:.0f} s, "
            + (f"DIFFERS in {differing}" if differing else "equal"),
            flush=True,
        )
    return equal


def ingest(data: Path) -> None:
    berlin = pd.read_parquet(data / "networks/berlin-traffic.parquet")
    spring = berlin.loc["2018-04-01":"2018-05-26"].dropna(axis=1, thresh=1000)
    vsray.ingest("berlin", spring.iloc[:, :16], **FLOW)
    vsray.ingest(
        "captor",
        data / "captor/captor17013-sensor1.csv",
        columns="RefSt=o3,Sensor_O3=raw",
        date_order="dmy",
        start="2017-06-21",
        end="2017-07-20",
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="*", metavar="study", help="by default all four")
    parser.add_argument("--tries", type=int, default=20, help="of each study")
    parser.add_argument("--seed", type=int, default=0, help="for the moments")
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - set(STUDIES):
        parser.error(f"{min(unknown)} is not one of {', '.join(STUDIES)}")
    chance = random.Random(arguments.seed)
    failures = 0
    with TemporaryDirectory() as store:
        os.environ.update(VSRAY_STORE=store, VSRAY_ENGINE="ray", RAY_ADDRESS="local")
        ingest(arguments.data)
        for study in arguments.studies or STUDIES:
            equal = count_equal(study, arguments.tries, chance)
            print(f"{study}: {equal} of {arguments.tries} equal the undisturbed result", flush=True)
            failures += arguments.tries - equal
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
