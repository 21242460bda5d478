"""Virtual sensing at city scale. The functions are in `vsray.api`, and load on first use."""

from importlib import import_module
from typing import Any

from vsray.errors import UserError

__version__ = "0.3.0"
_FUNCTIONS = (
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
__all__ = ["UserError", *_FUNCTIONS]


def __getattr__(name: str) -> Any:
    if name not in _FUNCTIONS:
        raise AttributeError(f"module 'vsray' has no attribute {name!r}")
    return getattr(import_module("vsray.api"), name)


def __dir__() -> list[str]:
    return list(__all__)
