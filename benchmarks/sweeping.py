"""A sweep with ASHA, beside the same trials one after another.

python benchmarks/sweeping.py DATA

It forecasts Madrid's temperature of 2019 an hour ahead, at four stations.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from vsray import show

import madrid
from measure import Measured, vsray

readings = madrid.network(sorted(Path(sys.argv[1]).glob("madrid/weather/*19.csv")), 83)
readings = readings.where(readings.abs() < 46)
readings = readings.loc[:, readings.notna().mean() > 0.8].iloc[:, :4]


def sweep(store: Path, *options: object) -> Measured:
    return vsray("sweep", "net", "--variable", "temperature", *options, store=store)


def asha(store: Path) -> None:
    early = sweep(store, "--trials", 24)
    full = sweep(store, "--trials", 24, "--no-asha", "--max-concurrent", 1)
    for label, run in {"ASHA": early, "One after another": full}.items():
        board = show(run.result["run"], store=store).table("leaderboard").query("kind == 'search'")
        print(f"{label}: {run}, {run.result['trials']}, {run.result['seconds']}")
        print(
            board[:1][
                ["model", "settings", "validation_mae", "test_mae", "training_seconds"]
            ].to_string()
        )
        print(f"Training alone: {board['training_seconds'].sum():.0f} s")
    print(f"{full.seconds / early.seconds:.2f} times as fast")


with TemporaryDirectory() as name:
    folder = Path(name)
    readings.to_csv(folder / "net.csv")
    vsray("ingest", "net", folder / "net.csv", "--variable", "temperature", store=folder / "store")
    asha(folder / "store")
