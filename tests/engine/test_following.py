"""Following a submitted job over a connection that drops, and the share of tasks on GPUs."""

from itertools import count
from types import SimpleNamespace

import pytest

from vsray import UserError
from vsray.engine import gpus, submission


def following(monkeypatch, replies, log="a line\n"):
    """Return a job server whose job has these statuses in turn, and the logs asked of it."""
    asked = []

    def info(identifier):
        if (status := next(replies)) is None:
            raise ConnectionResetError
        return SimpleNamespace(status=SimpleNamespace(value=status), message="", driver_exit_code=0)

    seconds = count()
    monkeypatch.setattr(submission, "time", SimpleNamespace(monotonic=seconds.__next__, sleep=id))
    server = submission.Jobs.__new__(submission.Jobs)
    server.address = "http://127.0.0.1:9"
    server.client = SimpleNamespace(
        get_job_info=info, get_job_logs=lambda _: asked.append(1) or log
    )
    return server, asked


def test_a_dropped_connection_is_ridden_out(monkeypatch, capsys):
    server, _ = following(monkeypatch, iter(["RUNNING", None, None, "RUNNING", None, "SUCCEEDED"]))
    assert server.follow("job", 60).status == "SUCCEEDED"
    assert capsys.readouterr().err.count("a line") == 1


def test_a_cluster_that_stays_away_is_an_error_that_says_how_to_go_on(monkeypatch):
    server, _ = following(monkeypatch, (None for _ in count()))
    with pytest.raises(UserError, match="vsray job fetch job"):
        server.follow("job", 60)


def test_a_job_whose_requirements_never_finish_installing_is_stopped(monkeypatch):
    server, _ = following(monkeypatch, ("PENDING" for _ in count()))
    stopped = []
    server.client.stop_job = stopped.append
    with pytest.raises(UserError, match="did not start within 60 s"):
        server.follow("job", 60)
    assert stopped == ["job"]


def test_a_long_log_is_seldom_fetched(monkeypatch):
    server, asked = following(monkeypatch, iter(["RUNNING"] * 50 + ["SUCCEEDED"]), "x" * 10**6)
    server.follow("job", 60)
    assert 2 <= len(asked) < 8


def test_gpus_take_a_share_of_the_tasks_beside_the_cpus(monkeypatch):
    def on_gpus(**resources):
        return sum(gpus.takes_next(resources, is_shared=True) for _ in range(100))

    assert on_gpus(CPU=64, GPU=1) == 0
    with gpus.asked_for(1):
        assert on_gpus(CPU=64, GPU=1) == pytest.approx(20, abs=1)
        assert on_gpus(GPU=1) == 100
        assert on_gpus(CPU=64) == 0
