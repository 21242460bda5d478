"""Name tables. They hold import strings, so that a method's libraries load only when it is used."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from vsray.errors import UserError, unknown

DELIVERED: dict[str, Any] = {}
"""In a worker: the user's own classes, which came with the task because they cannot be imported."""


def is_users_own(name: str) -> bool:
    """Tell whether a method's name is `module:Class` rather than one of vsray's."""
    return ":" in name


def users_own(*methods: str) -> list[str]:
    """Return those of the names that are `module:Class`, also as members of a fusion `a+b`."""
    return [member for name in methods for member in name.split("+") if is_users_own(member)]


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
