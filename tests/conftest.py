import gc
import json
import os
import shutil
from dataclasses import dataclass

import pytest
from hypothesis import settings

import vsray
from tests.networks import places, streets
from tests.released import record
from vsray.cli import invoke
from vsray.engine import session, worker
from vsray.studies.select import stability

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# No test may reach a developer's own cluster, store or cloud account.
for name in [name for name in os.environ if name.startswith(("RAY_", "VSRAY_", "AWS_"))]:
    del os.environ[name]
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "RAY_USAGE_STATS_ENABLED": "0"}
os.environ["VSRAY_ENGINE"] = "inline"
os.environ.update(RAY_worker_niceness="0")  # or Ray's workers would starve beside other tests
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every new process would compile vsray again
gc.set_threshold(50_000)  # a full collection walks all of torch, Ray and pandas


def pytest_collection_modifyitems(items):
    """The longest files first, so that neither core waits for the other at the end."""
    longest = {"test_cluster.py", "test_embedded.py", "test_same_results.py", "test_parallel.py"}
    items.sort(key=lambda item: item.path.name not in longest)


@pytest.fixture(scope="session", autouse=True)
def _one_ray_session():
    """The first test on Ray starts the embedded session, which stays off the network by itself."""
    yield
    session.stop()


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """Methods run as they do in a task. More threads would spin while they wait for a core."""
    with worker.working(b"", gpu=False):
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """No test outlives a power cut. The one that checks what is synced has a spy of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def _few_resamples():
    """A tiny plan would spend a quarter of its time on the usual number."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stability, "_RESAMPLES", 3)
        yield


@pytest.fixture(autouse=True)
def _engine(request, monkeypatch):
    """Tests run inline, unless they are marked `ray`."""
    if request.node.get_closest_marker("ray"):
        monkeypatch.setenv("VSRAY_ENGINE", "ray")


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty store, which is the default one."""
    monkeypatch.setenv("VSRAY_STORE", str(tmp_path / "the store"))
    return tmp_path / "the store"


@pytest.fixture(scope="session")
def _planned(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("planned") / "store", streets(days=35)
    vsray.ingest(
        "town", frame[: 28 * 24], stations=places(frame), variable="traffic_flow", store=folder
    )
    vsray.select("town", variable="traffic_flow", keep=3, name="plan", store=folder)
    return folder


@pytest.fixture
def town(store, _planned):
    """The default store has four weeks of it as `town`, and the run `plan`. This has a fifth."""
    shutil.copytree(_planned, store)
    return streets(days=35)


@pytest.fixture
def released(store, tmp_path, monkeypatch):
    """The current folder has the store of 0.2.0, which is the default one, and its input files."""
    record.unpack("0.2.0", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VSRAY_STORE", "store")
    return tmp_path / "store"


@dataclass
class Reply:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, store):
    """The command line, in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = invoke([str(argument) for argument in arguments])
        return Reply(status, *capsys.readouterr())

    return run
