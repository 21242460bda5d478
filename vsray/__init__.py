"""Virtual sensing at city scale. The functions are in `vsray.api`, and load on first use."""

from importlib import import_module
from typing import Any

from vsray.errors import UserError, VsrayWarning

__version__ = "0.3.0"
FUNCTIONS = (
    "ingest",
    "info",
    "export",
    "density",
    "select",
    "estimate",
    "infer",
    "impute",
    "augment",
    "sweep",
    "calibrate",
    "monitor",
    "refit",
    "rota",
    "edge",
    "compare",
    "predict",
    "run",
    "runs",
    "show",
    "sql",
    "history",
    "restore",
    "drop",
    "clean",
    "flag",
    "simulate",
    "submit",
)
"""The commands that are also functions. After a change here or in a spec, run `make stubs`."""
_HOMES = {"Outcome": "vsray.results.outcome"} | dict.fromkeys(FUNCTIONS, "vsray.api")
__all__ = ["UserError", "VsrayWarning", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vsray' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
