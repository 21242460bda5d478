"""The TFT beside neuralforecast's, and a sweep with ASHA beside the same trials one after another.

python benchmarks/sweeping.py DATA [tft] [asha]

Both forecast Madrid's temperature of 2019 an hour ahead, at four stations.
"""

import logging
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vsray import show

import madrid
from measure import Measured, vsray

WINDOW = 24

readings = madrid.network(sorted(Path(sys.argv[1]).glob("madrid/weather/*19.csv")), 83)
readings = readings.where(readings.abs() < 46)
readings = readings.loc[:, readings.notna().mean() > 0.8].iloc[:, :4]
validation, test = (int(share * len(readings)) for share in (0.65, 0.8))


def sweep(store: Path, *options: object) -> Measured:
    return vsray("sweep", "net", "--variable", "temperature", *options, store=store)


def peers_tft(steps: int) -> tuple[float, float]:
    """Its MAE on the test period, and its training time on one thread, like one of our trials.

    It gets the same training period, window, width, batch, learning rate and clock.
    """
    import torch
    from neuralforecast import NeuralForecast
    from neuralforecast.models import TFT

    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    rows = (
        readings.ffill().bfill().stack().rename_axis(["ds", "unique_id"]).rename("y").reset_index()
    )
    rows["available_mask"] = readings.notna().stack().to_numpy(float)
    angle = 2 * np.pi * rows["ds"].dt.hour / 24
    rows = rows.assign(sine=np.sin(angle), cosine=np.cos(angle))
    model = TFT(
        1, WINDOW, futr_exog_list=["sine", "cosine"], hidden_size=32, max_steps=steps,
        learning_rate=5e-3, num_lr_decays=3, windows_batch_size=64, enable_progress_bar=False,
        enable_model_summary=False, logger=False, enable_checkpointing=False,
    )  # fmt: skip
    forecaster, began = NeuralForecast([model], "h"), time.perf_counter()
    forecaster.fit(rows[rows["ds"] < readings.index[validation]])
    seconds = time.perf_counter() - began
    forecaster.models[0].max_steps = forecaster.models[0].trainer_kwargs["max_steps"] = 0
    found = forecaster.cross_validation(rows, n_windows=None, test_size=len(readings) - test)
    estimate = found.pivot(index="ds", columns="unique_id", values="TFT")
    return float((estimate - readings[test:]).abs().stack().mean()), seconds


def tft(store: Path) -> None:
    run = sweep(store, "--models", "tft", "--search", "grid")
    board = show(run.result["run"], store=store).table("leaderboard")
    print(board[["model", "test_mae", "training_seconds"]].to_string(index=False), flush=True)
    for steps in (900, 2700):
        print(
            "neuralforecast's TFT, {} steps: {:.4f} in {:.1f} s".format(steps, *peers_tft(steps)),
            flush=True,
        )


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
    for part in sys.argv[2:] or ("tft", "asha"):
        {"tft": tft, "asha": asha}[part](folder / "store")
