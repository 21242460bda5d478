"""Record what a release stores and prints, so that later versions can be held to it.

At a release, run `python -m tests.released.record`. It writes VERSION.tar.xz, a store with every
kind of run and model beside its answers, and VERSION.json, the names in every command's output.
All readings are simulated.
"""

import io
import json
import shlex
import tarfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import vsray
from tests.networks import node, places, streets
from vsray.cli import invoke
from vsray.specs import COMMANDS

HERE = Path(__file__).resolve().parent
FLOW = "town --variable traffic_flow"
PLAN = f"select {FLOW} --keep 3 --must-keep s00,s01,s02"
NODE = "calibrate node --reference o3 --inputs raw,temperature,humidity"
TINY = "--trials 1 --seeds 0 --window 6 --space epochs=1,hidden=8"
BACKUPS = (
    "profile calendar network-median idw kriging bayesian-ridge ridge-levels ridge-season copula "
    "kde sparse-gp forest ridge-mlp paper-cross-tiny kl-idw-ridge ridge+idw"
)

TOUR = {
    "dry-run": "ingest town first.csv --variable traffic_flow --dry-run",
    "ingest": "ingest town first.csv --variable traffic_flow --stations stations.csv",
    "ingest-again": "ingest town first.csv --variable traffic_flow",
    "ingest-more": "ingest town second.csv third.csv --variable traffic_flow --missing 999",
    "ingest-load": "ingest town load.csv --variable traffic_load",
    "ingest-list": "ingest town --stations costs.csv",
    "ingest-node": "ingest node node.csv --timezone Europe/Madrid --unit temperature=C",
    "flag": "flag town --station s04 --start 2023-01-05 --end 2023-01-05 --reason roadworks",
    "info": "info town --name info",
    "export": f"export {FLOW} -o export.csv",
    "density": f"density {FLOW} --name density",
    "plan": f"{PLAN} --model ridge --name plan",
    "predict": "predict plan later.csv -o predict.csv",
    "monitor": "monitor plan faulty.csv -o monitor.html",
    "refit": "refit plan campaign.csv --name refit",
    "sites": f"estimate {FLOW} --sites sites.csv --name sites -o sites-out.csv",
    "backup": f"estimate {FLOW} --station s03 --model ridge,kde --name backup -o backup.csv",
    "infer": f"infer {FLOW} --inputs traffic_load --model ridge --name infer",
    "impute": f"impute {FLOW} --method linear --save-as filled --name impute -o impute.csv",
    "augment": f"augment {FLOW} --generator copula --count 20 --name augment -o augment.csv",
    "sweep": f"sweep {FLOW} --models ridge --trials 1 --name sweep",
    "calibrate": f"{NODE} --model ridge --folds 2 --name calibrate",
    "predict-node": "predict calibrate later/node.csv -o predict-node.csv",
    "edge": "edge calibrate -o model.onnx",
    "simulate": "simulate --stations stations.csv --sensors 2 --months 1 -o city",
    "run": "run job.yaml",
    "runs": "runs",
    "show": "show plan -o copy",
    "compare": "compare plan backup -o compare.csv",
    "sql": "sql 'FROM runs, scores, trials, readings, stations LIMIT 0' -o sql.csv",
    "clean": "clean --dry-run",
}
"""One use of each command that needs no cluster, by a label."""

FURTHER_MODELS = [
    "select town --variable all --keep 3 --model ridge --resamples 0 --name stations",
    f"{PLAN} --model gru --resamples 0 --name plan-gru",
    f"estimate {FLOW} --grid 2 --name grid",
    *(
        f"estimate {FLOW} --station s03 --model {model} --name backup-{model.replace('+', '-')}"
        for model in BACKUPS.split()
    ),
    f"sweep {FLOW} --plan plan --models ridge-levels --trials 1 --name tuned",
    "ingest river river.csv --variable level",
    "sweep river --variable level --models persistence --trials 1 --name persistence",
    f"sweep {FLOW} --models ridge --trials 1 --per-station --horizon 2 --name each",
    f"sweep {FLOW} --models tft {TINY} --name sweep-tft",
    f"{NODE} --model all --folds 2 --settings epochs=1,hidden=8 --name calibrate-all",
]
"""With the tour's, these store every kind of model."""


def write_inputs():
    """Write the tour's files into the current folder."""
    flow = streets(stations=6, days=28)
    flow.iloc[40:44, 5] = np.nan
    flow[: 7 * 24].to_csv("first.csv")
    flow[7 * 24 : 12 * 24].to_csv("second.csv")
    flow[12 * 24 : 16 * 24].to_csv("third.csv")
    (flow[: 16 * 24] / 40).round().to_csv("load.csv")
    flow[16 * 24 : 19 * 24].to_csv("campaign.csv")
    flow[16 * 24 :].assign(s02=np.nan).to_csv("faulty.csv")
    later = flow[26 * 24 :].copy()
    later.iloc[30:34, 0] = np.nan
    later.to_csv("later.csv")
    walk = (flow * 0 + np.random.default_rng(0).normal(size=flow.shape)).cumsum().round(2)
    walk[: 16 * 24].to_csv("river.csv")
    wide = {"traffic_flow": later, "traffic_load": (later / 40).round(), "level": walk[26 * 24 :]}
    long = {name: frame.stack() for name, frame in wide.items()}
    pd.DataFrame(long).rename_axis(["time", "station"]).to_csv("later-long.csv")

    stations = places(flow)
    stations.to_csv("stations.csv", index=False)
    stations[["station"]].assign(cost=range(10, 16)).to_csv("costs.csv", index=False)
    Path("sites.csv").write_text("station,latitude,longitude\nschool,40.41,-3.695\n")

    signals = node(days=16).round(2)
    signals[: 14 * 24].to_csv("node.csv")
    Path("later").mkdir()
    signals[14 * 24 :].drop(columns="o3").to_csv("later/node.csv")
    Path("job.yaml").write_text("steps:\n  - density: {dataset: town, variable: traffic_load}\n")


def command(line):
    """Run a command on the store in the current folder, and return its JSON."""
    with redirect_stdout(io.StringIO()) as printed:
        status = invoke([*shlex.split(line), "--store", "store", "--json"])
    assert status in (0, 3), f"{line}: {printed.getvalue()}"
    return json.loads(printed.getvalue())


def keys_of(value, path=""):
    """Yield the path of every key in a JSON value, such as `alerts[].kind`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield path + key
            yield from keys_of(item, f"{path}{key}.")
    elif isinstance(value, list):
        for item in value:
            yield from keys_of(item, path.removesuffix(".") + "[].")


def names_in_output(reply):
    """Return a command's JSON keys, the columns of its file, and its run's files and columns."""
    names = {f"key {key}" for key in keys_of(reply)}
    if str(reply.get("output")).endswith(".csv"):
        names |= {f"column {column}" for column in pd.read_csv(reply["output"])}
    if "fingerprint" in reply:
        run = vsray.show(reply["run"], store="store")
        for file in reply["files"]:
            names.add(f"file {file}")
            if file.endswith(".parquet"):
                table = file.removesuffix(".parquet")
                names |= {f"table {table}.{column}" for column in run.table(table)}
    return sorted(names)


def interface():
    """Take the tour in the current folder, and return the names that users can rely on."""
    write_inputs()
    names = {label: names_in_output(command(line)) for label, line in TOUR.items()}
    names["compare"] += [f"column {column}" for column in pd.read_csv("compare.csv")]
    names["options"] = [f"{spec.command} {name}" for spec in COMMANDS for name in spec.model_fields]
    names["functions"] = sorted(vsray.__all__)
    return names


def questions():
    """Return calls that read every stored model and dataset, as a function's name and keywords."""
    asked = []
    for name in vsray.runs(store="store")["run"]:
        run = vsray.show(name, store="store")
        if "model.json" in run.files:
            file = "later/node.csv" if run.study == "calibrate" else "later-long.csv"
            for model in [None, *run.data.get("alternatives", [])]:
                asked.append(["predict", {"run": name, "files": file, "model": model}])
    asked += [
        ["export", {"dataset": "town", "variable": "traffic_flow", "dataset_version": 0}],
        ["export", {"dataset": "town", "variable": "traffic_flow"}],
        ["export", {"dataset": "filled", "variable": "traffic_flow"}],
        ["export", {"dataset": "node", "variable": "o3"}],
        ["sql", {"query": "FROM stations ORDER BY ALL"}],
        ["sql", {"query": "SELECT run, model, kind, validation_mae FROM trials ORDER BY ALL"}],
    ]
    return asked


def answer(function, keywords):
    return getattr(vsray, function)(store="store", **keywords)


def unpack(release, folder):
    with tarfile.open(HERE / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def main():
    with TemporaryDirectory() as folder, chdir(folder):
        names = interface()
        for line in FURTHER_MODELS:
            command(line)
        asked = questions()
        Path("questions.json").write_text(json.dumps(asked))
        Path("answers").mkdir()
        for number, question in enumerate(asked):
            answer(*question).to_parquet(f"answers/{number}.parquet")
        # Each report holds the plotting library, which is many times the size of all the rest.
        for report in Path("store").rglob("report.html"):
            report.write_text("<!doctype html>")
        vsray.clean(cache=True, store="store")
        inputs = ["first.csv", "second.csv", "third.csv", "campaign.csv", "faulty.csv"]
        inputs += ["stations.csv", "later-long.csv", "later", "node.csv"]
        with tarfile.open(HERE / f"{vsray.__version__}.tar.xz", "w:xz") as archive:
            for name in ("store", "answers", "questions.json", *inputs):
                archive.add(
                    name, filter=lambda entry: None if "tensorboard" in entry.name else entry
                )
    (HERE / f"{vsray.__version__}.json").write_text(json.dumps(names, indent=0) + "\n")


if __name__ == "__main__":
    main()
