"""Name tables. They hold import strings, so that a method's libraries load only when it is used."""

import ast
import re
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from vsray.errors import UserError, unknown

DELIVERED: dict[str, Any] = {}
"""In a worker: the user's own classes, which came with the task because they cannot be imported."""
_CLASS = re.compile(r"([^:(]+):[^(]*")
_LIBRARIES = ("sklearn", "numpy")
"""Their names are looked up in a regressor's vocabulary, and never imported as they are given."""
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|.""", re.DOTALL)


def is_users_own(name: str) -> bool:
    """Tell whether a method's name is `module:Class` rather than one of vsray's."""
    match = _CLASS.fullmatch(name)
    return match is not None and match[1].partition(".")[0] not in _LIBRARIES


def is_expression(name: str) -> bool:
    """Tell whether a name is a scikit-learn regressor's, such as `SVR` or `Ridge(alpha=2)`."""
    looks_like_one = name[:1].isupper() or name.startswith("sklearn.") or "(" in name
    return looks_like_one and not is_users_own(name)


def split(text: str, separator: str) -> list[str]:
    """Split a text at each separator that is outside of brackets and quotes."""
    parts = [""]
    depth = 0
    for token in _TOKEN.findall(text):
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1
        if token == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def members(name: str) -> list[str]:
    """Return the members of a fusion `a+b`. Any other name is its own only member."""
    return split(name, "+")


def users_own(*methods: str) -> list[str]:
    """Return each `module:Class` that these names need, also in a fusion or an expression."""
    needed = []
    for name in (member for method in methods for member in members(method)):
        needed += _classes_in(parsed(name)) if is_expression(name) else [name]
    return list(filter(is_users_own, needed))


def parsed(expression: str) -> ast.expr:
    """Return the syntax tree of a regressor's expression, which may begin with `module:Class`."""
    source = re.sub(r"^([\w.]+):", r"\1.", expression)
    try:
        return ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError):
        raise UserError(
            f"The model {expression} is not written as in Python, like Ridge(alpha=2)."
        ) from None


def dotted(node: ast.AST) -> str:
    """Return the name that a node spells, such as `a.b.C`, or nothing if it is no name."""
    if isinstance(node, ast.Attribute) and (owner := dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _classes_in(node: ast.AST) -> list[str]:
    """Return each name in a syntax tree, as `module:Class`."""
    if name := dotted(node):
        module, _, last = name.rpartition(".")
        return [f"{module}:{last}"]
    return [name for child in ast.iter_child_nodes(node) for name in _classes_in(child)]


def prefixed(settings: Mapping[str, Any], method: str) -> dict[str, Any]:
    """Return the settings that are written as `method.setting`, without that prefix."""
    prefix = f"{method}."
    return {key.removeprefix(prefix): settings[key] for key in settings if key.startswith(prefix)}


def load(kind: str, name: str, table: Mapping[str, str]) -> Any:
    """Return the class that `table` lists under `name`, or the user's own `module:Class`."""
    if not is_users_own(name):
        if name not in table:
            raise unknown(kind, name, table)
        return resolve_name(table[name])
    try:
        return DELIVERED.get(name) or resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"Cannot load the {kind} {name!r}: {error}. Is its module installed or on PYTHONPATH?"
        ) from error
