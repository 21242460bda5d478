"""A method's own settings, as users write them."""

import dataclasses
import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from vsray import names
from vsray.errors import UserError, unknown
from vsray.methods.generators import GENERATORS


def converted(text: str) -> Any:
    """Return the number or the truth value that a text spells, or else the text."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def settings_of(kind: Any) -> set[str]:
    return set(inspect.signature(kind).parameters) - {"shape"}


def of_generator(settings: Mapping[str, Any], generator: str) -> dict[str, Any]:
    """Return a generator's settings. Those of a mixture keep the prefix of their member."""
    if len(members := generator.split("+")) == 1:
        return names.prefixed(settings, generator)
    return {key: settings[key] for key in settings if key.rpartition(".")[0] in members}


def check_settings(
    given: Iterable[tuple[str, Any]],
    models: Mapping[str, Any],
    generators: Iterable[str],
    others: Iterable[str] = (),
) -> None:
    """Refuse a setting that no class has, and a value that its class does not allow.

    `models` has each model's class. A setting without a prefix is for every model that has it.
    `others` are the names that the study itself takes.
    """
    members = [member for name in generators for member in name.split("+")]
    classes = {name: names.load("generator", name, GENERATORS) for name in members} | {**models}
    owners: dict[str, list[Any]] = {name: [] for name in others}
    for name, kind in classes.items():
        for setting in settings_of(kind):
            owners[f"{name}.{setting}"] = [kind]
            if name in models:
                owners.setdefault(setting, []).append(kind)
    for name, value in given:
        if name not in owners:
            raise unknown("setting of these models and generators named", name, owners)
        for kind in owners[name]:
            check_setting(kind, name.rpartition(".")[2], value)


def check_setting(kind: Any, name: str, value: Any) -> None:
    """Refuse a setting unless the class takes it, and its annotation allows the value."""
    if name not in settings_of(kind):
        raise unknown(f"setting of {kind.__name__} named", name, settings_of(kind))
    hints = get_type_hints(kind, include_extras=True) if dataclasses.is_dataclass(kind) else {}
    try:
        TypeAdapter(hints.get(name, Any)).validate_python(value, strict=True)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Input ")
        raise UserError(f"The {name} of {kind.__name__} {problem}, but is {value!r}.") from None
