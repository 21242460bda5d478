"""Tasks in this process, and the choice between that and Ray."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from tests.networks import streets
from vsray import UserError, specs
from vsray.commands import workload
from vsray.engine import session, tasks

ENGINES = ["inline", pytest.param("ray", marks=pytest.mark.ray)]
FLOW = {"dataset": "town", "variable": "traffic_flow"}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_task_has_its_own_arguments_as_they_were_and_cannot_write_to_arrays(engine):
    def extended(items, array):
        items.append(array.sum())
        return items, array.flags.writeable

    items, array = [1], np.ones(3)
    shared = tasks.put(items)
    refs = [tasks.submit(extended, given, array) for given in (items, shared, shared)]
    items.append("later")
    array[:] = 0
    assert tasks.gather(refs, "Extending") == [([1, 3], False)] * 3
    assert items == [1, "later"]
    assert tasks.get(shared) == [1]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_mistake_is_raised_as_it_is_through_a_later_task(engine):
    def refuse():
        raise UserError("No.")

    with pytest.raises(UserError, match=r"^No\.$"):
        tasks.get(tasks.submit(str, tasks.submit(refuse)))


def test_a_task_runs_once_for_all_that_need_it(tmp_path):
    def noted():
        with open(tmp_path / "calls", "a") as file:
            file.write("called")
        return 1, 2

    first, second = tasks.submit(noted, returns=2).pair()
    assert tasks.gather([tasks.submit(max, first, second), first], "Adding") == [2, 1]
    assert (tmp_path / "calls").read_text() == "called"


def test_results_that_are_taken_one_by_one_are_not_all_held():
    def tiles():
        return [tasks.submit(np.negative, tasks.submit(np.ones, 2**17)) for _ in range(50)]

    tracemalloc.start()
    total = sum(tile.sum() for _, tile in tasks.finished(tiles(), "Tiles"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == -50 * 2**17
    assert peak < 10 * 2**20  # of 100 MiB in all


@pytest.mark.slow
def test_libraries_have_one_thread_in_a_task_and_get_theirs_back():
    """In a new process, so that torch is first imported by a task."""
    code = """
import numpy, threadpoolctl
from vsray.engine import tasks

def threads():
    import torch
    torch.ones(500, 500).sum()
    return {torch.get_num_threads(), *(p["num_threads"] for p in threadpoolctl.threadpool_info())}

threadpoolctl.threadpool_limits(2)
for _ in range(2):
    assert tasks.get(tasks.submit(threads)) == {1}
    assert threads() == {2}
"""
    environment = {name: value for name, value in os.environ.items() if "_THREADS" not in name}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)


@pytest.mark.ray
def test_refs_made_inline_serve_tasks_on_ray(monkeypatch):
    monkeypatch.setenv("VSRAY_ENGINE", "inline")
    here = tasks.submit(np.arange, 4)
    monkeypatch.setenv("VSRAY_ENGINE", "ray")

    def total(direct, nested):
        return direct.sum() + tasks.get(nested["ref"]).sum(), os.getpid()

    values, (added, process) = tasks.gather([here, tasks.submit(total, here, {"ref": here})], "")
    assert (list(values), added) == ([0, 1, 2, 3], 12)
    assert process != os.getpid()


@pytest.fixture
def auto(monkeypatch):
    """The default engine, in a process that has no Ray session."""
    monkeypatch.delenv("VSRAY_ENGINE")
    monkeypatch.setattr(session, "_is_connected", lambda: False)


@pytest.mark.parametrize(
    ("spec", "units", "inline"),
    [
        (specs.Ingest.of({"dataset": "town", "files": "a.csv"}), 10**6, True),
        (specs.Ingest.of({"dataset": "town", "files": "a.csv"}), 10**9, False),
        (specs.Density.of(FLOW), 100 * 8760, True),
        (specs.Select.of(FLOW | {"keep": 3}), 100 * 8760, False),
        (specs.Select.of(FLOW | {"keep": 3}), 20 * 8760, True),
        (specs.Select.of(FLOW | {"keep": 3, "model": "ridge+tft"}), 1, False),
        (specs.Select.of(FLOW | {"keep": 3, "model": "mine:Model"}), 1, False),
        (specs.Impute.of(FLOW), 40 * 8760, True),
        (specs.Impute.of(FLOW), 200 * 8760, False),
        (specs.Sweep.of(FLOW), 1, False),
    ],
    ids=lambda each: getattr(each, "command", each),
)
def test_only_small_work_runs_inline(auto, spec, units, inline):
    session.begin(workload.seconds_per_unit(spec))
    assert not session.is_inline()  # work of an unknown size may be large
    session.expect(units)
    assert session.is_inline() == inline


def test_work_adds_up_and_a_ray_that_is_at_hand_is_used(auto, monkeypatch):
    session.begin(0.6 * session.WORTH_RAY)
    session.expect(1)
    assert session.is_inline()
    for name in ("RAY_ADDRESS", "RAY_JOB_CONFIG_JSON_ENV_VAR"):
        with monkeypatch.context() as patch:
            patch.setenv(name, "auto")
            assert not session.is_inline()
    with monkeypatch.context() as patch:
        patch.setattr(session, "_is_connected", lambda: True)
        assert not session.is_inline()
    session.expect(1)
    assert not session.is_inline()


@pytest.mark.slow
def test_a_small_ingest_and_study_never_import_ray(auto, store, tmp_path):
    streets().to_csv(tmp_path / "town.csv")
    code = """
import sys, vsray
vsray.ingest("town", "town.csv", variable="traffic_flow")
vsray.select("town", variable="traffic_flow", keep=3, resamples=1)
assert "ray" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_an_unknown_engine_is_an_error(cli, monkeypatch):
    monkeypatch.setenv("VSRAY_ENGINE", "dask")
    reply = cli("runs")
    assert reply.status == 2
    assert "Set it to auto, ray or inline" in reply.err
