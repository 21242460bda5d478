"""The embedded session, and what its end leaves behind."""

import ipaddress
import json
import re
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

import vsray
from tests.engine.processes import INGEST, SELECT, Desk, until
from tests.networks import streets

pytestmark = pytest.mark.ray

# The command line, where Ray's first wait for its own server is over before that can be up.
SLOW_ONCE = """
import os
from vsray.cli import main
from vsray.engine import progress

WAIT, say = "RAY_gcs_server_port_wait_time_s", progress.say
os.environ[WAIT] = "0"
progress.say = lambda message: (os.environ.pop(WAIT, None), say(message))
main()
"""


@pytest.fixture
def desk(tmp_path, town, store):
    """With one core, only one worker has to import vsray."""
    return Desk(tmp_path, VSRAY_STORE=str(store), VSRAY_CPUS="1")


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def without_progress(err):
    return [line for line in err.splitlines() if not re.fullmatch(r"[\w ]+: [\d.]+ s", line)]


def is_loopback(address):
    parsed = ipaddress.ip_address(address.ip)
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


@pytest.mark.parametrize(
    "ending",
    [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.exhaustive)],
    ids=lambda each: each.name,
)
def test_it_stays_on_loopback_and_a_signal_leaves_nothing(desk, store, ending):
    """Ray's temporary folder is too long here for the names of its sockets."""
    temporary = desk.folder / ("long" * 25)
    study = desk.stalled(*SELECT, "--name", "cut", RAY_TMPDIR=str(temporary))
    assert list(temporary.glob("ray/session_*/logs/raylet.out"))
    family = psutil.Process(study.pid).children(recursive=True)
    sockets = [each for process in alive(family) for each in process.net_connections("tcp")]
    assert any(each.status == psutil.CONN_LISTEN for each in sockets)
    assert all(is_loopback(end) for each in sockets for end in (each.laddr, each.raddr) if end)
    assert not any("dashboard.py" in " ".join(process.cmdline()) for process in alive(family))
    study.send_signal(ending)
    err = study.communicate(timeout=60)[1]
    assert study.returncode == 130
    assert without_progress(err) == ["vsray: interrupted."]
    until(lambda: not alive(family), 10)
    assert vsray.runs()["run"].tolist() == ["plan"]
    assert not (store / "work").exists()


def test_sigterm_while_ray_starts_leaves_nothing(desk, store):
    study = desk.start(*SELECT)
    until(lambda: any(each.name() == "raylet" for each in psutil.Process(study.pid).children()))
    study.terminate()
    err = study.communicate(timeout=60)[1]
    assert (study.returncode, err) == (130, "vsray: interrupted.\n")
    until(lambda: not alive(desk.processes()), 10)
    assert not (store / "work").exists()


@pytest.mark.parametrize(
    ("environment", "remedy"),
    [
        ({"RAY_gcs_server_port_wait_time_s": "0"}, "VSRAY_ENGINE=inline works without Ray"),
        ({"RAY_TMPDIR": "town.csv"}, "Point RAY_TMPDIR at a folder"),
    ],
    ids=["no time to start", "a file for a folder"],
)
def test_a_start_that_cannot_work_names_the_remedy(desk, environment, remedy):
    status, _, err = desk.attempt(*INGEST, **environment)
    assert status == 2
    assert remedy in err.splitlines()[-1]
    assert "Traceback" not in err
    until(lambda: not alive(desk.processes()), 10)


def test_a_killed_study_resumes_on_fewer_cores_after_a_slow_start(desk, cli, monkeypatch):
    monkeypatch.setenv("VSRAY_ENGINE", "inline")  # only here, since the desk has its own settings
    ridge = (*SELECT[:-1], "ridge")
    undisturbed = cli(*ridge, "--json").json
    vsray.clean(undisturbed["run"], cache=True)
    study = desk.stalled(*SELECT, "--name", "cut", VSRAY_CPUS="2")
    family = psutil.Process(study.pid).children(recursive=True)
    for process in [study, *alive(family)]:  # as in a power cut
        with suppress(psutil.NoSuchProcess):
            process.kill()
    study.communicate()
    assert vsray.runs()["run"].tolist() == ["plan"]

    (desk.folder / "slow.py").write_text(SLOW_ONCE)
    status, out, err = desk.attempt(*ridge, "--name", "cut", program=["slow.py"])
    assert (status, without_progress(err)) == (0, ["Ray did not start. Trying again."])
    again = json.loads(out)
    assert again["tiles_reused"] == again["tiles"] == 1
    assert (again["kept"], again["mae"]) == (undisturbed["kept"], undisturbed["mae"])
    until(lambda: not alive(desk.processes()), 10)


def test_a_killed_ingest_stores_nothing_and_two_at_once_lose_nothing(desk, store):
    frame = streets(300, days=120, start="2023-03-01")
    frame.iloc[:, :150].to_csv(desk.folder / "east.csv")
    frame.iloc[:, 150:].to_csv(desk.folder / "west.csv")
    desk.environment["VSRAY_ENGINE"] = "auto"
    stored, options = set(store.glob("datasets/town/data/*")), ("--variable", "traffic_flow")
    killed = desk.start("ingest", "town", "east.csv", *options, VSRAY_ENGINE="ray")
    until(lambda: set(store.glob("datasets/town/data/*")) - stored)
    killed.kill()
    killed.communicate()

    def count():
        return vsray.sql("SELECT count(*) AS n FROM readings")["n"][0]

    assert count() == streets().size
    both = [desk.start("ingest", "town", name, *options) for name in ("east.csv", "west.csv")]
    assert [(process.communicate(timeout=300), process.returncode)[1] for process in both] == [0, 0]
    assert count() == streets().size + frame.size


def test_a_full_disk_on_a_worker_leaves_only_a_clear_error(desk):
    disk = desk.folder / "small"
    disk.mkdir()
    mounted = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=16k none "$0" && exec "$@"',
        str(disk),
    ]
    if subprocess.run(["sh", "-c", '"$@"', "sh", *mounted, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    status, _, err = desk.attempt(
        "ingest", "town", "town.csv", "--variable", "x", "--store", disk / "store", before=mounted
    )
    (message,) = without_progress(err)
    assert status == 2
    assert message.startswith("vsray: The disk is full")
    until(lambda: not alive(desk.processes()), 10)


def test_ray_is_told_in_time_not_to_upload_the_folder_under_uv_run(desk):
    program = """
from vsray.engine import session
session._prepare()
from ray._private import ray_constants
print(int(ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV))
"""
    assert desk.run(program=("-c", program)) == 0
