"""A method's own settings, as users write them."""

import dataclasses
import inspect
from contextlib import suppress
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from vsray.errors import UserError, unknown


def converted(text: str) -> Any:
    """Return the number or the truth value that a text spells, or else the text."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def settings_of(kind: Any) -> set[str]:
    return set(inspect.signature(kind).parameters) - {"shape"}


def checked(kind: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings, if the class takes them and its annotations allow their values."""
    hints = get_type_hints(kind, include_extras=True) if dataclasses.is_dataclass(kind) else {}
    takes = settings_of(kind)
    for name, value in settings.items():
        if name not in takes:
            raise unknown(f"setting of {kind.__name__} named", name, takes)
        try:
            TypeAdapter(hints.get(name, Any)).validate_python(value, strict=True)
        except ValidationError as error:
            problem = error.errors()[0]["msg"].removeprefix("Input ")
            raise UserError(f"The {name} of {kind.__name__} {problem}, but is {value!r}.") from None
    return settings
