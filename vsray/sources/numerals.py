"""Numbers as people write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vsray.errors import UserError
from vsray.network import Array
from vsray.sources.sheets import as_text

MISSING = frozenset(
    [
        *("", "-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "?", "*", "/", "\\n"),
        *("na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "nil", "null", "none"),
        *("nd", "n/d", "n.d.", "s/d", "m", "mq", "missing", "no data", "nodata", "not available"),
        *("#n/a", "#n/d", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#null!"),
    ]
)
_COMPASS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw".split()
COMPASS = {point: 22.5 * number for number, point in enumerate(_COMPASS)}
COMPASS |= {point.replace("w", "o"): angle for point, angle in COMPASS.items() if len(point) > 1}
COMPASS |= {"north": 0, "east": 90, "south": 180, "west": 270}
COMPASS |= {"northeast": 45, "southeast": 135, "southwest": 225, "northwest": 315}
COMPASS |= dict.fromkeys(("calm", "vrb", "var", "variable", "cv"), np.nan)

_GROUPED = r"[1-9]\d{{0,2}}(?:[{0} '\u2019]\d{{3}})+"
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:{_GROUPED.format(other)}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|[-+]?inf"
    )
    for mark, other in (".,", ",.")
}


def _tidy(text: str) -> str:
    """Remove what spreadsheets wrap around a number."""
    text = unicodedata.normalize("NFKC", text).strip().casefold().replace("\u2212", "-")
    return re.sub(r"""^(?:'|="(?=.*"$))|"$|\s*%$""", "", text)


def is_blank(text: str) -> bool:
    return text.strip().casefold() in MISSING


def is_number(text: str) -> bool:
    return bool(marks_of(text))


def number(text: str, mark: str) -> float | None:
    """The value of `text` if `mark` is the decimal mark; None if it is no number."""
    text = _tidy(text)
    if not _NUMBER[mark].fullmatch(text):
        return None
    return float(re.sub(rf"[^-+\dinfe{mark}]", "", text).replace(",", "."))


def marks_of(text: str) -> list[str]:
    """The decimal marks under which `text` is a number."""
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(_tidy(text))]


def decimal_mark(columns: Iterable[pa.Array], delimiter: str, label: str) -> str:
    """The file's decimal mark, by its first number that reads only one way."""
    ambiguous = ""
    plain_thousands = False
    whole_numbers = False
    for column in columns:
        for text in pc.unique(as_text(column)).to_pylist():
            marks = marks_of(text)
            if len(marks) == 1:
                return marks[0]
            if marks and re.search("[.,]", text):
                ambiguous = ambiguous or text
            elif marks:
                whole_numbers = True
                plain_thousands |= bool(re.search(r"\d{4}", text))
    if plain_thousands:  # 1234 beside 1,234: thousands are not grouped here
        return "," if "," in ambiguous else "."
    # Where commas do not separate cells they may be the decimal mark, and the point may group.
    if "," in ambiguous or (
        ambiguous and (delimiter == ";" or (delimiter in ("\t", "|") and whole_numbers))
    ):
        raise UserError(
            f"{label}: {ambiguous} could be about one, or over a thousand. Say which mark is the "
            "decimal one with --decimal point or --decimal comma."
        )
    return "."


@dataclass(frozen=True)
class Numerals:
    """Reads one file's columns of values."""

    mark: Callable[[], str]
    """The decimal mark. It is asked for only if a cell has one, since finding it may take a
    scan."""
    missing: tuple[str, ...] = ()

    def read(self, column: pa.Array, compass: bool = False) -> tuple[Array, Array]:
        """The values, NaN where missing, and the rows that are neither a number nor missing."""
        values, unreadable = self._values(column, compass)
        for text in self.missing:
            if (sentinel := number(text, ".")) is not None:
                values = np.where(values == sentinel, np.nan, values)
        return values, unreadable

    def _values(self, column: pa.Array, compass: bool) -> tuple[Array, Array]:
        if pa.types.is_float32(column.type):  # by way of text, 0.1 stays 0.1
            return _floats(column.cast(pa.string())), np.empty(0, int)
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            return _floats(column), np.empty(0, int)
        encoded = as_text(column).dictionary_encode()
        texts = encoded.dictionary
        rows = encoded.indices.to_numpy()
        has_mark = pc.any(pc.match_substring_regex(texts, r"\d[.,]|[.,]\d")).as_py()
        mark = self.mark() if has_mark else "."
        # Plain numbers are converted in bulk, and only the rest one by one.
        plain = pc.match_substring_regex(texts, rf"^-?[0-9]+(?:[{mark}][0-9]+)?$")
        values = _floats(pc.replace_substring(pc.if_else(plain, texts, None), ",", ".")).copy()
        unreadable = np.zeros(len(texts), bool)
        missing = MISSING | {text.casefold() for text in self.missing}
        odd = np.flatnonzero(~plain.to_numpy(zero_copy_only=False))
        for index, text in zip(odd, texts.take(odd).to_pylist(), strict=True):
            word = text.strip().casefold()
            value = COMPASS.get(word) if compass and word in COMPASS else number(text, mark)
            values[index] = np.nan if value is None else value
            unreadable[index] = value is None and word not in missing
        return values[rows], np.flatnonzero(unreadable[rows]) if unreadable.any() else odd[:0]


def _floats(column: pa.Array) -> Array:
    values: Array = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values
