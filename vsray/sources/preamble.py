"""What the lines above a header state: a zone, that times end their intervals, places and units."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from vsray.network import units
from vsray.network.readings import Reason
from vsray.network.variables import CATALOGUE, folded, is_known, variable
from vsray.sources import flags, numerals, zones
from vsray.sources.sheets import Row

_ENDING = re.compile(
    r"(?i)(?:hour|period|interval|time)[- _]ending(?! *(?:on |at |in )?(?:\d|[a-z]+ \d))"
    r"|\bend of (?:the |each |its |their )?(?:\w+ ){0,2}?(?:hour|period|interval)"
    r"|hora final|fin(?:al)? de(?:l| la| l') ?(?:hora|heure|p[eé]r[ií]od|interval)"
    r"|(?:stunden|intervall)ende|\bende de[sr] \w*(?:intervall|stunde)"
)
# The zone of a single moment, such as that of the download, says nothing of the table's times.
_MOMENT = re.compile(
    r"(?i)\d:\d\d(?::\d\d)? ?(?:[ap]m)? ?\(?[a-z]{3,4}\b(?:[-+][\d:]+)?"
    r"|^.*\b(?:generated|created|downloaded|exported|retrieved|updated|erstellt)\b.*\d\d:\d\d.*$"
)
_ABOUT_TIME = re.compile(r"(?i)time|zone|hour|\bdat[ae]|zeit|stunde|hora|heure|\btz")
_DEFINITION = re.compile(r"(?m)^[#\s]*([\w.]+)\s*[=:]\s*(.+)$")
_CODE = re.compile(r"(?<![\w=])([^\s,;=]{1,2}) ?= ?(.+?)(?= +[^\s,;=]{1,2} ?=|[,;(\[\n]|$)")
_GENERAL_UNIT = re.compile(
    r"(?im)\b(?:(?:units?|unidad(?:es)?|einheit|unité)\b[^:=,\n]*[:=,]|(?:values|concentrations|data|"
    r"readings|werte|units?) (?:\w+ ){0,2}?in) *([^,;\n]+?)[. ]*(?=[,;]| except\b|$)"
)
_NAMED_UNIT = re.compile(r"(?i)(?:\bin |[(\[])(.+?)(?=[,;)\]]|\.? *$|\. | (?:and|except)\b)")
_EXCEPTIONS = re.compile(r"(?i)\bexcept\b(.*)")
# The unit in such a line need not be that of the variables that it names.
_OTHER_UNIT = re.compile(r"(?i)conver|limit|threshold")
_ALL_BUT = re.compile(r"(?i)\ball [\w ]*except\b")
_TABLE_HEADINGS = {"latitude", "utcoffsetseconds"}


@dataclass(frozen=True)
class Preamble:
    rows: list[Row]

    @cached_property
    def text(self) -> str:
        return "\n".join(", ".join(filter(None, row[:50])) for row in self.rows)

    @property
    def says_ending(self) -> bool:
        return bool(_ENDING.search(self.text))

    @cached_property
    def zones(self) -> list[str]:
        """The zones that it names for the table's times."""
        named = (
            zone
            for line in self.text.splitlines()
            for zone in zones.named_in(_MOMENT.sub("", line))
            # WET may be a bulb, and UTC urban traffic control.
            if zone not in (*zones.CHANGING, "UTC") or _ABOUT_TIME.search(line) or len(line) < 8
        )
        return list(dict.fromkeys(named))

    @cached_property
    def _table(self) -> list[dict[str, str]]:
        """Its rows by their folded headings, if it is a small table, as Open-Meteo's is."""
        for number, row in enumerate(self.rows):
            names = list(map(folded, row))
            is_header = _TABLE_HEADINGS.intersection(names) and len(set(names) - {""}) > 1
            if is_header and not any(map(numerals.is_number, row)):
                below = (each for each in self.rows[number:] if any(map(numerals.is_number, each)))
                return [dict(zip(names, each, strict=False)) for each in below]
        return []

    @cached_property
    def records(self) -> list[dict[str, str]]:
        """Its facts by their folded names: those of each row of its table, or else one record of
        all lines such as `Latitude: 52.1`."""
        facts: dict[str, str] = {}
        for row in filter(any, self.rows):
            cells = [cell for cell in row if cell]
            name, *values = cells if cells[1:] else re.split(r"\s*[:=]\s*", cells[0], maxsplit=1)
            if len(values) == 1:
                facts.setdefault(folded(name), values[0])
        return self._table or [facts]

    def fact(self, names: tuple[str, ...], record: int = 0) -> str:
        facts = self.records[record]
        return next((facts[name] for name in names if name in facts), "")

    def by_column(self, names: tuple[str, ...]) -> dict[int, str]:
        """Return the cells after the first of a row that starts with one of these names."""
        for row in [] if self._table else self.rows:
            filled = [(column, cell) for column, cell in enumerate(row) if cell]
            if filled and folded(filled[0][1]) in names:
                return dict(filled[1:])
        return {}

    def unit_of(self, heading: str) -> str:
        """Return the unit in a line such as `TG = mean temperature (in 0.1 degrees Celsius)`."""
        return self._units.get(heading, "")

    @cached_property
    def variable_units(self) -> dict[str, str]:
        """The unit of each variable, from lines such as `Units: ppb, except CO in ppm`."""
        excepted = _variables_in(" ".join(_EXCEPTIONS.findall(self.text)))
        general = [
            (kind.name, unit)
            for unit in _GENERAL_UNIT.findall(self.text)
            for kind in CATALOGUE
            if kind.name not in excepted
        ]
        named = [pair for line in self.text.splitlines() for pair in _named_units(line)]
        stated: dict[str, str] = {}
        for name, unit in named + general:
            if units.fits(unit, variable(name)):
                stated.setdefault(name, unit)
        return stated

    @cached_property
    def _units(self) -> dict[str, str]:
        stated = {}
        for name, words in _DEFINITION.findall(self.text):
            candidates = [
                *re.findall(r"[(\[]([^()\[\]]+)[)\]]", words),
                words.rpartition(" in ")[2],
            ]
            stated[name] = next((text for text in candidates if units.parse(text)), "")
        return stated

    @property
    def legend(self) -> dict[str, Reason]:
        """The flags that it explains, as in `V=Verified S=Suspect`."""
        meanings = ((code, flags.meaning_of(words)) for code, words in _CODE.findall(self.text))
        return {code: reason for code, reason in meanings if reason is not None}


def _named_units(line: str) -> Iterator[tuple[str, str]]:
    """Yield each variable with its unit, from a line such as `NO2 and O3 in ppb, CO (ppm)`."""
    start = 0
    for match in _NAMED_UNIT.finditer(line):
        subject = line[start : match.start()]
        if units.parse(match[1]):
            is_other = _OTHER_UNIT.search(line) or (not start and _ALL_BUT.search(subject))
            yield from ((name, match[1]) for name in _variables_in(subject) if not is_other)
            start = match.end()


def _variables_in(text: str) -> set[str]:
    """Return the catalogue's variables that a text names, each in up to three words."""
    words = re.findall(r"[\w.]+", text)
    phrases = (" ".join(words[n : n + length]) for n in range(len(words)) for length in (1, 2, 3))
    # NO is a gas, but `no` is a word, and a single letter may be anything.
    names = (each for each in phrases if len(each) > 2 or (len(each) == 2 and each.isupper()))
    return {variable(name).name for name in names if is_known(name)}
