"""The stub that shows the functions to type checkers and editors. `make stubs` writes it."""

import textwrap
from inspect import Parameter, Signature
from pathlib import Path

import vsray
from vsray.api import signatures
from vsray.specs import COMMANDS, Spec

STUB = Path(__file__).with_name("__init__.pyi")
_HEADER = """\
# `make stubs` writes this file from vsray/specs. Do not edit it.

from typing import overload

from vsray.api.types import *
"""
_INDENT = " " * 4


def text() -> str:
    """Return what the stub should hold."""
    by_command = {spec.command: spec for spec in COMMANDS}
    exported = "".join(f'{_INDENT}"{name}",\n' for name in vsray.FUNCTIONS)
    functions = [_function(by_command[name]) for name in vsray.FUNCTIONS]
    return "\n".join([_HEADER, f"__all__ = [\n{exported}]\n", *functions])


def _function(spec: type[Spec]) -> str:
    signature = signatures.signature_of(spec)
    if spec not in signatures.FRAME_OR_FILE:
        return _definition(spec, signature)
    # What it returns depends on whether it is given a file to write.
    output = signature.parameters["output"]
    outputs = {
        "DataFrame": output.replace(annotation="None"),
        "Outcome": output.replace(annotation="FilePath", default=Parameter.empty),
    }
    overloads = []
    for returned, parameter in outputs.items():
        parameters = dict(signature.parameters) | {"output": parameter}
        variant = Signature(list(parameters.values()), return_annotation=returned)
        overloads.append(f"@overload\n{_definition(spec, variant)}")
    return "\n".join(overloads)


def _definition(spec: type[Spec], signature: Signature) -> str:
    lines = []
    is_past_star = False
    for parameter in signature.parameters.values():
        line = f"{parameter.name}: {parameter.annotation}"
        if parameter.default is not Parameter.empty:
            line += f" = {parameter.default!r}"
        if parameter.kind is Parameter.VAR_POSITIONAL:
            line = f"*{line}"
        elif parameter.kind is Parameter.KEYWORD_ONLY and not is_past_star:
            lines.append("*")
        is_past_star = parameter.kind is not Parameter.POSITIONAL_OR_KEYWORD
        lines.append(line)
    parameters = "".join(f"{_INDENT}{line},\n" for line in lines)
    docstring = textwrap.indent(f'"""{signatures.docstring_of(spec)}\n"""', _INDENT)
    return f"def {spec.command}(\n{parameters}) -> {signature.return_annotation}:\n{docstring}\n"


if __name__ == "__main__":
    STUB.write_text(text(), encoding="utf-8")
