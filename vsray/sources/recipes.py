"""Recipes: a format as the plain-table options that read it, and the signs by which it is known."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, field_validator

from vsray.errors import UserError, unknown
from vsray.locations import Location
from vsray.network.holidays import checked_region
from vsray.network.variables import folded
from vsray.sources.headers import Header, bare
from vsray.sources.options import Names, Options, ReadOptions, Renames, is_like, pairs, read_recipe
from vsray.sources.sheets import Row, Sheet

_FOLDER = Path(__file__).with_name("publishers")
_SEARCHED_ROWS = 50
_SEARCHED_LINES = 20
_MERGED = ("columns", "unit", "flags", "rows")
_OWN_RULES = ("timezone", "date_order")
# These describe one file rather than a format.
_NOT_SAVED = {"format", "station"}


class Recipe(Options):
    """One layout of a format. With no signs, it fits any table."""

    name: str = "table"
    headings: Names = ()
    """The header has all of these. A * stands for any text."""
    line: str | None = None
    """A regular expression that the first lines fit, with a semicolon between cells."""
    any_row: Renames = Field(default_factory=dict)
    """By column, a regular expression that a cell somewhere in it fits."""
    holidays: str | None = None
    """The region of a format that only one city publishes."""
    rounded: bool = False
    """Whether the publisher rounds this form of a file, and also issues an exact one."""
    note: str | None = None
    """What to tell the user of every such file."""
    options: ReadOptions = ReadOptions()

    @field_validator("line", "any_row")
    @classmethod
    def _compiles(cls, value: Any) -> Any:
        for pattern in value.values() if isinstance(value, dict) else [value or ""]:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"is no regular expression ({error})") from None
        return value

    @classmethod
    def of(cls, name: str, settings: dict[str, Any]) -> Self:
        known = {*cls.model_fields, *ReadOptions.model_fields} - {"name", "options", "format"}
        for key in settings.keys() - known:
            raise unknown("option of a recipe named", key, known)
        signs = {key: value for key, value in settings.items() if key in cls.model_fields}
        options = {key: value for key, value in settings.items() if key not in signs}
        try:
            return cls(name=name, **signs, options=ReadOptions(**options))
        except ValidationError as error:
            first = error.errors()[0]
            problem = re.sub("^(Value error,|Input) ", "", first["msg"])
            raise UserError(f"In the recipe, {first['loc'][0]} {problem}.") from None

    def under(self, typed: ReadOptions) -> ReadOptions:
        """Return the user's options over the recipe's.

        The recipe's zone and order of dates stay apart, since they yield to what a file states.
        """
        settings = self.options.model_dump(exclude_defaults=True)
        settings = {key: value for key, value in settings.items() if key not in _OWN_RULES}
        if "" in typed.unit:
            settings.pop("unit", None)
        if "missing" in settings:
            settings["missing"] += typed.missing
        given = {key: getattr(typed, key) for key in settings if key != "missing"}
        given = {key: value for key, value in given.items() if value != _default(key)}
        return typed.model_copy(update=_over(settings, given))


PLAIN = Recipe()


def for_opening(options: ReadOptions) -> ReadOptions:
    """Return the options with the encoding and the sheet that a user's recipe may give."""
    if not isinstance(options.format, dict):
        return options
    return users_own(options.format)[0].under(options)


def _default(option: str) -> Any:
    return ReadOptions.model_fields[option].get_default(call_default_factory=True)


def _over(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return settings with changes. Mappings are merged, with the changes' patterns first."""
    merged = {**base, **changes}
    for key in (key for key in _MERGED if key in base and key in changes):
        if not isinstance(first := pairs(changes[key]), dict):
            raise UserError(f"In the recipe, {key} should be a mapping, as {{old: new}}.")
        rest = pairs(base[key]).items()
        merged[key] = first | {name: value for name, value in rest if name not in first}
    return merged


@cache
def shipped_names() -> list[str]:
    """Return the names of vsray's own recipes, in the order in which they are tried."""
    return sorted(file.stem for file in _FOLDER.glob("*.yaml"))


@cache
def _shipped_settings(name: str) -> dict[str, Any]:
    if name not in shipped_names():
        raise unknown("recipe named", name, shipped_names())
    return read_recipe(_FOLDER / f"{name}.yaml")


@cache
def shipped(name: str) -> list[Recipe]:
    """Return the layouts of one of vsray's own recipes."""
    return list(_layouts(name, _shipped_settings(name)))


def users_own(settings: dict[str, Any]) -> list[Recipe]:
    """Return the layouts of a recipe that a user gave."""
    recipes = list(_layouts("recipe", settings))
    for recipe in recipes:
        checked_region(recipe.holidays or "none")
    return recipes


def _layouts(name: str, settings: dict[str, Any]) -> Iterator[Recipe]:
    common = _spelled(settings)
    layouts = common.pop("layouts", [{}])
    if parent := common.pop("like", None):
        inherited = _shipped_settings(str(parent)).items()
        signs = ("layouts", "like", "headings", "line", "any_row")
        common = _over({key: value for key, value in inherited if key not in signs}, common)
    if not isinstance(layouts, list) or {type(each) for each in layouts} != {dict}:
        raise UserError("In the recipe, `layouts` should be a list of mappings.")
    for layout in layouts:
        yield Recipe.of(name, _over(common, _spelled(layout)))


def _spelled(settings: dict[str, Any]) -> dict[str, Any]:
    return {str(key).replace("-", "_"): value for key, value in settings.items()}


def save(options: ReadOptions, file: Location) -> None:
    """Write the options as a recipe, over the user's recipe or publisher's that they name."""
    import yaml

    settings = options.model_dump(mode="json", exclude_defaults=True, exclude=_NOT_SAVED)
    if isinstance(options.format, dict):
        settings = _over(_spelled(options.format), settings)
    elif options.format in shipped_names():
        settings = _over(_shipped_settings(options.format), settings)
    file.write(yaml.safe_dump(settings, allow_unicode=True, sort_keys=False).encode())


class Signs:
    """The start of a sheet, prepared for comparing with many recipes."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        rows = [row for row in sheet.head[:_SEARCHED_ROWS] if any(row)][:_SEARCHED_LINES]
        self.text = "\n".join(";".join(row[:200]).rstrip(";") for row in rows)
        self.headings = {
            number: _names(row)
            for number, row in enumerate(sheet.head[:_SEARCHED_ROWS])
            if len(row) < 1000
        }

    def header_row(self, recipe: Recipe) -> int | None:
        """Return the row that has the recipe's headings, if it names any."""
        plain = {folded(name) for name in recipe.headings if "*" not in name}
        patterns = [name for name in recipe.headings if "*" in name]
        for number, names in self.headings.items():
            has_each = (any(is_like(name, pattern) for name in names) for pattern in patterns)
            if recipe.headings and plain <= names and all(has_each):
                return number
        return None

    def fit(self, recipe: Recipe) -> bool:
        if recipe.line and not re.search(recipe.line, self.text, re.MULTILINE):
            return False
        row = self.header_row(recipe)
        if row is None:
            return not recipe.headings
        return all(self._any_row(row, name, pattern) for name, pattern in recipe.any_row.items())

    def _any_row(self, row: int, name: str, pattern: str) -> bool:
        header = Header.at(self.sheet, row)
        column = header.named(name)
        texts = (
            text for cells in header.body.cells([column]) for text in cells.distinct(column)[0]
        )
        return any(map(re.compile(pattern).fullmatch, texts))


def _names(row: Row) -> set[str]:
    """Return the folded forms of a row's cells, with and without their units."""
    words = [cell for cell in row if any(map(str.isalpha, cell))]
    return {*map(folded, words), *(bare(cell) for cell in words if cell.endswith((")", "]")))}
