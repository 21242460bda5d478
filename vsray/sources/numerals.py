"""Numbers as people write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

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

TRACES = dict.fromkeys(("t", "tr", "trace", "ip", "spur"), 0.0)
"""Words for too little rain to measure."""

_MARKED = re.compile(r"([<>]?) ?([-+\u2212]?(?:\d[\d.,]*|[.,]\d+))\s*(\D.*)?")
_FORMATTED = re.compile(r"-?(\d+([.,]0)?|[1-9]\d{0,2}([., ]\d{3})+|\d([.,]\d+)?e\+?\d\d?)")
_MOST_MARKS = 50
_GROUPED = r"[1-9]\d{{0,2}}(?:[{0} '\u2019]\d{{3}})+"
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:{_GROUPED.format(other)}(?:[{mark}]\d*)?"
        rf"|(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf)"
    )
    for mark, other in (".,", ",.")
}


def _tidy(text: str) -> str:
    """Remove what spreadsheets wrap around a number."""
    text = unicodedata.normalize("NFKC", text).strip().casefold().replace("\u2212", "-")
    text = text.replace("infinity", "inf")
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


def as_digits(text: str) -> str:
    """Return a code or a part of a date without a number's format: 2019.0 and 2,019 are 2019."""
    if (text.isascii() and text.isdigit()) or not _FORMATTED.fullmatch(tidy := _tidy(text)):
        return text
    if "e" in tidy:
        value = float(tidy.replace(",", "."))
        return f"{value:.0f}" if value.is_integer() else text
    return re.sub(r"[.,]0$|[^-\d]", "", tidy)


def without_mark(text: str) -> tuple[str, str]:
    """Split `41 µg/m³`, `12*` or `<5` into the number and what stands beside it."""
    if is_number(text) or not (match := _MARKED.fullmatch(text.strip())):
        return text, ""
    return match[2], f"{match[1]} {match[3] or ''}".strip()


def decimal_mark(columns: Iterable[pa.Array], delimiter: str, label: str) -> str:
    """The file's decimal mark, by its first number that reads only one way."""
    ambiguous = ""
    plain_thousands = False
    whole_numbers = False
    for column in columns:
        for text in pc.unique(as_text(column)).to_pylist():
            text = without_mark(text)[0]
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


class Numbers(NamedTuple):
    values: Array
    """NaN where missing or unreadable."""
    marked: dict[str | None, Array]
    """The rows that have each mark or unit beside their number. Under None are those that are
    neither a number nor missing."""


@dataclass(frozen=True)
class Numerals:
    """Reads one file's columns of values."""

    mark: Callable[[pa.Array], str]
    """Gives the decimal mark, from the texts at hand or else by a scan of the file. It is asked
    only if a cell has a mark."""
    missing: tuple[str, ...] = ()

    def read(self, column: pa.Array, words: Mapping[str, float]) -> Numbers:
        """Read a column in which `words` stand for numbers, as compass points do."""
        values, marked = self._values(column, words)
        for text in self.missing:
            if (sentinel := number(text, ".")) is not None:
                values = np.where(values == sentinel, np.nan, values)
        return Numbers(values, marked)

    def _values(self, column: pa.Array, words: Mapping[str, float]) -> Numbers:
        if pa.types.is_float32(column.type) or pa.types.is_decimal(column.type):
            return Numbers(_floats(column.cast(pa.string())), {})  # by way of text, 0.1 stays 0.1
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            return Numbers(_floats(column), {})
        encoded = as_text(column).dictionary_encode()
        texts = pc.ascii_trim_whitespace(encoded.dictionary)
        rows = encoded.indices.to_numpy()
        has_mark = pc.any(pc.match_substring_regex(texts, r"\d[.,]|[.,]\d")).as_py()
        mark = self.mark(texts) if has_mark else "."
        # Plain numbers are converted in bulk, and only the rest one by one.
        plain = pc.match_substring_regex(texts, rf"^-?[0-9]+(?:[{mark}][0-9]+)?$")
        values = _floats(pc.replace_substring(pc.if_else(plain, texts, None), ",", ".")).copy()
        missing = MISSING | {text.casefold() for text in self.missing}
        odd = np.flatnonzero(~plain.to_numpy(zero_copy_only=False))
        marks: dict[str | None, int] = {}
        mark_of = np.full(len(texts), -1, np.int8)
        for index, text in zip(odd, texts.take(odd).to_pylist(), strict=True):
            word = text.strip().casefold()
            if word in words or word in missing:
                values[index] = np.nan if word in missing else words[word]
                continue
            digits, beside = without_mark(text)
            value = number(digits, mark)
            values[index] = np.nan if value is None else value
            if value is None or beside:
                is_mark = value is not None and (beside in marks or len(marks) < _MOST_MARKS)
                mark_of[index] = marks.setdefault(beside if is_mark else None, len(marks))
        marked = {each: np.flatnonzero(mark_of[rows] == code) for each, code in marks.items()}
        return Numbers(values.take(rows), marked)


def _floats(column: pa.Array) -> Array:
    values: Array = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values
