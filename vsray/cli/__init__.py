"""The command line: arguments into specs, and outcomes into text."""

import gc
import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout

from vsray.cli.arguments import parse
from vsray.commands.execution import execute, faults_named
from vsray.engine import session
from vsray.errors import UserError
from vsray.store.root import Store


def main() -> None:
    # By default, Python searches all that has been imported for garbage again and again.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = invoke(sys.argv[1:], afterwards=_end_session)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("vsray: interrupted.", file=sys.stderr)
        status = 130
    except BrokenPipeError:  # as with `vsray runs | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    gc.freeze()  # and once more as it exits
    sys.exit(status)


def _end_session() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # a second one must not leave processes behind
        signal.signal(number, signal.SIG_IGN)
    session.stop()


def invoke(arguments: Sequence[str], afterwards: Callable[[], None] = lambda: None) -> int:
    """Run one command, and return its exit status. Only its outcome goes to stdout."""
    try:
        if (request := parse(arguments)) is None:
            return 0
        # As with `python -m`, a user's own module may lie in the current folder; but it comes last.
        sys.path += [os.getcwd()] if request.spec.own_code() else []
        with redirect_stdout(sys.stderr), faults_named():
            try:
                outcome = execute(request.spec, Store.open(request.store))
            finally:
                afterwards()
    except UserError as error:
        print(f"vsray: {printable(str(error))}", file=sys.stderr)
        if "--json" in arguments:
            print(json.dumps({"error": str(error)}))
        return 2
    print(json.dumps(outcome.data) if request.json else printable("\n".join(outcome.lines)))
    return outcome.status


def printable(text: str) -> str:
    """Escape what could steer a terminal, and the characters that its encoding lacks."""
    plain = "".join(c if c.isprintable() or c in "\n\u00a0" else repr(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return plain.encode(encoding, "backslashreplace").decode(encoding)
