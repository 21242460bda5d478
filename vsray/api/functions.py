"""The Python function of a spec: its arguments into options, and its outcome into a result."""

import warnings
from collections.abc import Callable
from typing import Any

from vsray.api import signatures
from vsray.api.calls import call
from vsray.errors import VsrayWarning
from vsray.specs import Spec


def function_of(spec: type[Spec]) -> Callable[..., Any]:
    """Return the function that carries out a command, and warns of its outcome's cautions."""
    signature = signatures.signature_of(spec)

    def function(*arguments: Any, **keywords: Any) -> Any:
        # The keywords are left to the spec, which has better words for a misspelt or missing one.
        positional = signature.bind_partial(*arguments).arguments
        if twice := positional.keys() & keywords.keys():
            raise TypeError(f"{spec.command}() got multiple values for argument {min(twice)!r}")
        outcome = call(spec, positional | keywords)
        for caution in outcome.cautions:
            warnings.warn(caution, VsrayWarning, stacklevel=2)
        if signatures.returns_frame(spec) and outcome.frame is not None:
            return outcome.frame
        return outcome

    function.__name__ = spec.command
    function.__qualname__ = spec.command
    function.__module__ = "vsray.api"
    function.__doc__ = signatures.docstring_of(spec)
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
