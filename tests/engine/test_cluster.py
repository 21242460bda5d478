"""Several real Ray nodes on loopback, with token authentication, and an S3 server beside them."""

import re
import subprocess
import sysconfig
import venv
import zipfile
from pathlib import Path

import boto3
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer

import vsray.s3
from tests.engine.processes import INGEST, SELECT, Desk, until, without_session

pytestmark = pytest.mark.ray

SECRET = "a-secret-that-must-not-leak"
JOB = """
steps:
  - ingest: {dataset: town, files: [to*.csv], variable: traffic_flow}
  - select: {dataset: town, variable: traffic_flow, keep: 3, model: "trouble:Model", name: plan,
      resamples: 1}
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


def thin_python(folder):
    """A Python that borrows this one's packages. To install requirements, Ray copies all of it."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    borrowed = sysconfig.get_path("purelib")
    (packages / "borrowed.pth").write_text(f"import site; site.addsitedir({borrowed!r})")
    return folder / "bin/python"


def write_wheel(file, module, source):
    about = f"{module}-1.0.dist-info"
    with zipfile.ZipFile(file, "w") as wheel:
        wheel.writestr(f"{module}.py", source)
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{about}/RECORD", "")


@pytest.fixture(scope="module")
def settings(tmp_path_factory, aws):
    """A head and two workers."""
    file = tmp_path_factory.mktemp("cluster") / "cluster.env"
    script = Path(__file__).parents[2] / "cluster/local.py"
    own = without_session()
    own["VSRAY_ENGINE"] = "auto"  # with which even the smallest job must use the cluster
    own["RAY_health_check_period_ms"] = "200"  # so that a dead node is missed after 1 s, not 15
    own["PIP_NO_INDEX"] = "1"
    python = thin_python(file.with_name("python"))
    cluster = subprocess.Popen(
        [python, script, "--nodes", "3", "--port", "0", "--settings", file], env=own | aws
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


@pytest.fixture
def client(desk, aws, cli, monkeypatch):
    """The command line at that desk, but in this process, where it need not import vsray again."""
    monkeypatch.chdir(desk.folder)
    monkeypatch.syspath_prepend(desk.folder)
    monkeypatch.setenv("VSRAY_ENGINE", "inline")
    for name in (*aws, "RAY_AUTH_TOKEN", "VSRAY_STORE"):
        monkeypatch.setenv(name, desk.environment[name])
    vsray.s3._connection.cache_clear()
    yield lambda *arguments: cli(*arguments, "--json")
    vsray.s3._connection.cache_clear()


def submit(desk, *options):
    return "submit", "job.yaml", "--address", desk.environment["VSRAY_CLUSTER"], *options


def test_a_job_with_its_files_code_and_wheel_into_a_relative_store_until_a_step_fails(desk, client):
    failing = "  - select: {dataset: town, variable: traffic_flow, keep: 30}\n"
    wheel = "bought-1.0-py3-none-any.whl"
    (desk.folder / "job.yaml").write_text(f"{JOB}{failing}requirements: [{wheel}]")
    # The model is only in the wheel, so the driver and the workers must have installed that.
    model = desk.folder / "trouble.py"
    write_wheel(desk.folder / wheel, "bought", model.read_text())
    model.write_text("from bought import Model")
    status, out, err = desk.attempt(
        *submit(desk, "--store", "here"), RAY_ADDRESS="http://127.0.0.1:9"
    )
    assert status == 2, err
    assert "Step 2 of 4" in err
    assert "Step 4 (select): Cannot keep 30 of 9" in err
    assert len(pd.read_csv(desk.folder / "estimates.csv")) == 6 * 28 * 24
    assert len(client("show", "plan", "--store", "here").json["kept"]) == 3
    assert desk.environment["RAY_AUTH_TOKEN"] not in out + err


def test_a_store_and_inputs_on_s3(desk, client, aws):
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
    job = client(*submit(desk, *store, "--no-wait")).json["job"]
    reply = client("job", "fetch", job, "--address", desk.environment["VSRAY_CLUSTER"], *store)
    assert reply.json["status"] == "SUCCEEDED"
    assert (desk.folder / "estimates.csv").exists()
    counted = client("sql", "SELECT count(*) AS n FROM readings", *store)
    assert counted.json["rows"] == [{"n": 9 * 28 * 24}]
    client("show", "plan", "-o", "copy", *store)
    assert (desk.folder / "copy/report.html").stat().st_size > 10**6
    for entry in s3.list_objects_v2(Bucket="city")["Contents"]:
        assert SECRET.encode() not in s3.get_object(Bucket="city", Key=entry["Key"])["Body"].read()
    assert SECRET not in reply.out + reply.err
    assert client("clean", "plan", *store).json["folders"] == []
    assert client("runs", *store).json["runs"] == []
    assert client("ingest", "town", "town.csv", "--store", "s3://absent/store").status == 2


def test_a_job_can_be_left_watched_and_stopped(desk, client):
    client(*INGEST)
    (desk.folder / "job.yaml").write_text(re.sub(".*- ingest.*", "", JOB))
    desk.order.write_text("stall")
    job = client(*submit(desk, "--no-wait")).json["job"]
    until(desk.order.with_suffix(".taken").exists)
    where = (job, "--address", desk.environment["VSRAY_CLUSTER"])
    assert client("job", "status", *where).json["status"] == "RUNNING"
    assert "Step 1 of 2" in client("job", "logs", *where).json["logs"]
    assert client("job", "stop", *where).json["status"] == "STOPPED"
    assert client("runs").json["runs"] == []


def test_a_wrong_token_is_an_error(desk, client, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong")
    reply = client(*submit(desk))
    assert reply.status == 2
    assert "refused the token" in reply.err


def test_cpus_that_never_come_are_an_error_and_no_hang(desk, client):
    reply = client(*submit(desk, "--cpus", 64, "--timeout", "1s"))
    assert reply.status == 2
    assert "the cluster has 2 CPUs" in reply.err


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


def test_an_absent_cluster_is_an_error(desk, client):
    reply = client("submit", "job.yaml", "--address", "http://127.0.0.1:9")
    assert "No Ray cluster answers" in reply.err
    _, _, err = desk.attempt(*INGEST, RAY_ADDRESS="127.0.0.1:9")
    assert "Cannot attach" in err


def test_a_lost_worker_and_a_lost_node_change_nothing(desk, client):
    """Last, since it costs the cluster a node."""
    client(*INGEST)
    calm = client(*SELECT, "--name", "calm").json
    desk.order.write_text("worker node")
    shaken = desk.run(*SELECT, "--name", "shaken", RAY_ADDRESS=desk.environment["VSRAY_HEAD"])
    assert desk.order.with_suffix(".taken").read_text() == "node"
    for key in ("kept", "mae", "coverage"):
        assert shaken[key] == calm[key]
