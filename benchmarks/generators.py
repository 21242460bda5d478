"""Every generator on the same days of Madrid's temperature of 2019, one after another.

python benchmarks/generators.py DATA [GENERATOR...]
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from vsray.methods.generators import GENERATORS

from measure import vsray

os.environ["VSRAY_ENGINE"] = "inline"
with TemporaryDirectory() as name:
    store = Path(name) / "store"
    vsray("ingest", "weather", Path(sys.argv[1]) / "madrid/weather/*19.csv", store=store)
    for generator in sys.argv[2:] or [*GENERATORS, "vae+ctgan"]:
        options = ("--variable", "temperature", "--generator", generator)
        run = vsray("augment", "weather", *options, store=store)
        auc = run.result["synthetic"]["auc"]
        seconds = run.result["training_seconds"]
        print(f"{generator}: AUC {auc:.2f}, {seconds:.0f} s, {run.gib:.1f} GiB", flush=True)
