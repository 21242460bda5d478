"""Ray's Jobs API: sending a job to a cluster from outside it, and following it."""

import logging
import math
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from vsray.errors import UserError

_REQUEST_SECONDS = 60
_POLL_SECONDS = 1
_PATIENCE_SECONDS = 600  # for a connection to come back
_LOG_PER_SECOND = 20_000  # characters; Ray sends only the whole log, so a long one must wait


class Unreachable(UserError):
    """The cluster does not answer, which may pass."""


@dataclass(frozen=True)
class State:
    status: str
    """PENDING, RUNNING, SUCCEEDED, FAILED or STOPPED."""
    message: str
    exit_code: int | None

    @property
    def ended(self) -> bool:
        return self.status not in ("PENDING", "RUNNING")

    @property
    def exit_status(self) -> int:
        """The exit status is the job's own, or 1 if it ended badly without one."""
        if self.status == "SUCCEEDED" or not self.ended:
            return 0
        return self.exit_code if self.exit_code and self.exit_code > 0 else 1


class Jobs:
    """A cluster's job server. The token comes from `RAY_AUTH_TOKEN`, or from Ray's token file."""

    def __init__(self, address: str) -> None:
        url = urlsplit(address)
        if url.scheme not in ("http", "https") or not url.hostname or url.username or url.query:
            raise UserError(
                "--address must be the cluster's dashboard, as http://HOST:8265. The token goes "
                "in RAY_AUTH_TOKEN."
            )
        self.address = address.rstrip("/")
        # Either variable would override the address that Ray's client is given.
        overriding = ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS")
        others = {name: value for name, value in os.environ.items() if name not in overriding}
        with mock.patch.dict(os.environ, others, clear=True), self._errors_explained():
            from ray.job_submission import JobSubmissionClient

            class Bounded(JobSubmissionClient):
                def _do_request(self, *arguments: Any, **settings: Any) -> Any:
                    settings["timeout"] = _REQUEST_SECONDS
                    return super()._do_request(*arguments, **settings)

            logging.getLogger("ray").setLevel(logging.ERROR)
            logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
            token = _token()
            self.client = Bounded(
                self.address, headers={"Authorization": f"Bearer {token}"} if token else None
            )

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        import ray.exceptions

        try:
            yield
        except ray.exceptions.AuthenticationError:
            raise UserError(
                f"The cluster at {self.address} refused the token, or there was none. Put the "
                "cluster's token in RAY_AUTH_TOKEN, or the name of its file in "
                "RAY_AUTH_TOKEN_PATH."
            ) from None
        except OSError:
            raise Unreachable(
                f"No Ray cluster answers at {self.address}. Check the address, and any tunnel to "
                "it."
            ) from None
        except RuntimeError as error:
            # A proxy answers so while the head is away.
            kind = Unreachable if re.search(r"status code 50[234]", str(error)) else UserError
            said = str(error).strip().splitlines()[-1]
            raise kind(f"The cluster at {self.address} says: {said}") from None

    def submit(
        self,
        identifier: str,
        entrypoint: str,
        folder: Path,
        modules: list[Path],
        requirements: list[str],
        setup_seconds: float,
    ) -> None:
        environment: dict[str, Any] = {
            "working_dir": str(folder),
            "py_modules": list(map(str, modules)),
            "config": {"setup_timeout_seconds": math.ceil(setup_seconds)},
        }
        if requirements:
            environment["pip"] = requirements
        with self._errors_explained():
            self.client.submit_job(
                entrypoint=entrypoint, submission_id=identifier, runtime_env=environment
            )

    def state(self, identifier: str) -> State:
        with self._errors_explained():
            info = self.client.get_job_info(identifier)
        return State(info.status.value, (info.message or "").strip(), info.driver_exit_code)

    def logs(self, identifier: str) -> str:
        with self._errors_explained():
            return str(self.client.get_job_logs(identifier))

    def stop(self, identifier: str) -> State:
        with self._errors_explained():
            self.client.stop_job(identifier)
        deadline = time.monotonic() + _REQUEST_SECONDS
        while not (state := self.state(identifier)).ended and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return state

    def follow(self, identifier: str, pending_seconds: float) -> State:
        """Copy the job's log to stderr until it ends. One that never starts is stopped."""
        deadline = time.monotonic() + pending_seconds
        last_heard = time.monotonic()
        log_due = 0.0
        shown = 0
        while True:
            now = time.monotonic()
            try:
                state = self.state(identifier)
                if state.ended or now >= log_due:
                    log = self.logs(identifier)
                    print(log[shown:], end="", file=sys.stderr, flush=True)
                    shown = max(shown, len(log))
                    log_due = now + len(log) / _LOG_PER_SECOND
            except Unreachable as error:
                if now > last_heard + _PATIENCE_SECONDS:
                    raise UserError(
                        f"{error} The job may still be running. Get its outputs later with `vsray "
                        f"job fetch {identifier} --address {self.address}`."
                    ) from None
                time.sleep(_POLL_SECONDS)
                continue
            last_heard = now
            if state.ended:
                return state
            if state.status == "PENDING" and time.monotonic() > deadline:
                self.stop(identifier)
                raise UserError(
                    f"The job did not start within {pending_seconds:g} s, and was stopped: "
                    f"{state.message} Wait longer with --timeout."
                )
            time.sleep(_POLL_SECONDS)


def _token() -> str:
    file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or "~/.ray/auth_token").expanduser()
    token = os.environ.get("RAY_AUTH_TOKEN") or (file.read_text() if file.is_file() else "")
    return token.strip()
