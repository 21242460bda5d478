"""Several real Ray nodes on loopback, with token authentication, and an S3 server beside them."""

import subprocess
import sys
from pathlib import Path

import boto3
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer

from tests.engine.processes import SELECT, Desk, until, without_session

pytestmark = pytest.mark.ray

SECRET = "a-secret-that-must-not-leak"
JOB = """
steps:
  - ingest: {dataset: town, files: [to*.csv], variable: traffic_flow}
  - select: {dataset: town, variable: traffic_flow, keep: 3, model: "trouble:Model", name: plan}
  - predict: {run: plan, files: town.csv, trust: "trouble:Model", output: estimates.csv}
"""


@pytest.fixture(scope="module")
def aws():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    server.stop()


@pytest.fixture(scope="module")
def settings(tmp_path_factory, aws):
    """A head and three workers."""
    file = tmp_path_factory.mktemp("cluster") / "cluster.env"
    script = Path(__file__).parents[2] / "cluster/local.py"
    own = without_session()
    own["VSRAY_ENGINE"] = "auto"  # with which even the smallest job must use the cluster
    cluster = subprocess.Popen(
        [sys.executable, script, "--nodes", "4", "--port", "0", "--settings", file], env=own | aws
    )
    try:
        until(lambda: file.exists() or cluster.poll() is not None, 180)
        yield (
            dict(line.removeprefix("export ").split("=") for line in file.read_text().splitlines())
            | aws
        )
    finally:
        cluster.terminate()
        cluster.wait(120)


@pytest.fixture
def desk(tmp_path, settings):
    (tmp_path / "job.yaml").write_text(JOB)
    (tmp_path / ".gitignore").write_text("*.csv\n*.py\n")
    return Desk(tmp_path, VSRAY_ENGINE="auto", **settings)


def submit(desk, *options):
    return "submit", "job.yaml", "--address", desk.environment["VSRAY_CLUSTER"], *options


def test_a_job_with_its_files_and_code_into_a_relative_store(desk):
    status, out, err = desk.attempt(
        *submit(desk, "--store", "here"), RAY_ADDRESS="http://127.0.0.1:9"
    )
    assert status == 0, err
    assert "Step 2 of 3" in err
    assert len(pd.read_csv(desk.folder / "estimates.csv")) == 6 * 28 * 24
    assert len(desk.run("show", "plan", "--store", "here")["kept"]) == 3
    assert desk.environment["RAY_AUTH_TOKEN"] not in out + err

    (desk.folder / "job.yaml").write_text(
        JOB.replace("keep: 3", "keep: 30").replace("plan", "other")
    )
    status, _, err = desk.attempt(*submit(desk, "--store", "here"))
    assert (status, "Cannot keep 30 of 9" in err) == (2, True)


def test_a_store_and_inputs_on_s3(desk, aws):
    keys = {
        "aws_access_key_id": "testing",
        "aws_secret_access_key": SECRET,
        "region_name": "us-east-1",
    }
    s3 = boto3.client("s3", endpoint_url=aws["AWS_ENDPOINT_URL"], **keys)
    s3.create_bucket(Bucket="city")
    s3.upload_file(str(desk.folder / "town.csv"), "city", "raw/town.csv")
    (desk.folder / "job.yaml").write_text(JOB.replace("to*.csv", "'s3://city/raw/*.csv'"))
    store = ("--store", "s3://city/store")
    status, out, err = desk.attempt(*submit(desk, *store))
    assert status == 0, err
    assert (desk.folder / "estimates.csv").exists()
    assert desk.run("sql", "SELECT count(*) AS n FROM readings", *store)["rows"] == [
        {"n": 9 * 28 * 24}
    ]
    desk.run("show", "plan", "-o", "copy", *store)
    assert (desk.folder / "copy/report.html").stat().st_size > 10**6
    for entry in s3.list_objects_v2(Bucket="city")["Contents"]:
        assert SECRET.encode() not in s3.get_object(Bucket="city", Key=entry["Key"])["Body"].read()
    assert SECRET not in out + err
    assert desk.run("clean", "plan", *store)["folders"] == []
    assert desk.run("runs", *store)["runs"] == []
    assert desk.attempt("ingest", "town", "town.csv", "--store", "s3://absent/store")[0] == 2


def test_a_job_can_be_left_watched_and_stopped(desk):
    desk.order.write_text("stall")
    job = desk.run(*submit(desk, "--no-wait"))["job"]
    until(desk.order.with_suffix(".taken").exists)
    where = (job, "--address", desk.environment["VSRAY_CLUSTER"])
    assert desk.run("job", "status", *where)["status"] == "RUNNING"
    assert "Step 2 of 3" in desk.run("job", "logs", *where)["logs"]
    assert desk.run("job", "stop", *where)["status"] == "STOPPED"
    assert desk.run("runs")["runs"] == []


@pytest.mark.parametrize(
    ("options", "environment", "message"),
    [
        ((), {"RAY_AUTH_TOKEN": "wrong"}, "refused the token"),
        (("--cpus", 64, "--timeout", "2s"), {}, "the cluster has 3 CPUs"),
    ],
)
def test_what_cannot_work_is_an_error_and_no_hang(desk, options, environment, message):
    status, _, err = desk.attempt(*submit(desk, *options), **environment)
    assert (status, message in err) == (2, True), err


def test_a_store_that_only_the_client_sees_stops_the_job(desk):
    (desk.folder / "store").mkdir()
    private = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none store && exec "$@"', "sh"]
    if subprocess.run(
        ["sh", "-c", '"$@"', "sh", *private, "true"], cwd=desk.folder, capture_output=True
    ).returncode:
        pytest.skip("needs a mount namespace")
    status, _, err = desk.attempt(*submit(desk), before=private)
    assert (status, "does not see the client's store" in err) == (2, True), err
    assert not list((desk.folder / "store").iterdir())


def test_an_absent_cluster_is_an_error(desk):
    assert (
        "No Ray cluster answers"
        in desk.attempt("submit", "job.yaml", "--address", "http://127.0.0.1:9")[2]
    )
    assert (
        "Cannot attach" in desk.attempt("ingest", "town", "town.csv", RAY_ADDRESS="127.0.0.1:9")[2]
    )


def test_a_lost_worker_and_a_lost_node_change_nothing(desk):
    """Last, since it costs the cluster a node."""
    desk.environment["RAY_ADDRESS"] = desk.environment["VSRAY_HEAD"]
    desk.run("ingest", "town", "town.csv", "--variable", "traffic_flow", VSRAY_ENGINE="inline")
    calm = desk.run(*SELECT, "--name", "calm", VSRAY_ENGINE="inline")
    for fault in ("worker", "node"):
        desk.order.write_text(fault)
        shaken = desk.run(*SELECT, "--name", fault)
        assert not desk.order.exists()
        assert [shaken[key] for key in ("kept", "mae", "coverage")] == [
            calm[key] for key in ("kept", "mae", "coverage")
        ]
