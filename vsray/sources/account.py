"""The account of a file: what became of every row, and whether its values make sense."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from vsray.errors import Caution, UserError, listing, unknown
from vsray.network import Array, units
from vsray.network.variables import Variable, folded, is_known, variable
from vsray.sources.options import ReadOptions

SENTINELS = (-999.0, -999.9, -999.99, -9999.0, -9999.9, -99999.0, -32768.0)
"""Numbers that mean "missing" wherever they occur."""
_MAYBE_SENTINELS = (-200.0, -100.0, -99.9, -99.0)
_CONTRADICTION = 0.25


@dataclass
class Account:
    rows: int = 0
    other_lines: Counter[str] = field(default_factory=Counter)
    """Lines that hold no readings, by what they are."""
    readings: int = 0
    """Cells with a value, whatever becomes of them."""
    blank: int = 0
    """Cells without a value."""
    set_aside: Counter[str] = field(default_factory=Counter)
    """Readings that cannot be stored, by reason."""
    units: dict[str, set[str]] = field(default_factory=dict)
    """The units that each variable came in. An empty one stands for none."""
    names: set[str] = field(default_factory=set)
    """The folded names of the columns and variables that were met."""
    offsets: set[int] = field(default_factory=set)
    """The offsets from UTC that times state."""
    places: dict[str, dict[str, str]] = field(default_factory=dict)
    """Positions and names that the file gives its stations."""
    notes: set[str] = field(default_factory=set)
    """What the reader took to be so, and the user should know."""

    def add(self, other: "Account") -> None:
        self.rows += other.rows
        self.readings += other.readings
        self.blank += other.blank
        self.other_lines += other.other_lines
        self.set_aside += other.set_aside
        for name, stated in other.units.items():
            self.units[name] = self.units.get(name, set()) | stated
        self.names |= other.names
        self.offsets |= other.offsets
        self.places |= other.places
        self.notes |= other.notes

    def unit(self, name: str) -> str:
        """Return the unit of a variable's values once they have been read."""
        return variable(name).unit or max(self.units.get(name, ()), default="")

    def unit_notes(self) -> list[str]:
        known = {name: variable(name).unit for name in sorted(self.units) if is_known(name)}
        other = sorted(set(self.units) - set(known))
        remarks = {
            Caution("No unit was stated, so these are taken to be: {}."): [
                f"{name} in {unit}" for name, unit in known.items() if "" in self.units[name]
            ],
            "Converted: {}.": [
                f"{name} from {given} to {unit}"
                for name, unit in known.items()
                for given in sorted(self.units[name])
                if units.differ(given, unit)
            ],
            Caution("Not in the catalogue, so taken as they are and not range-checked: {}."): other,
        }
        said = [text.format(listing(items, 12)) for text, items in remarks.items() if items]
        return said + sorted(map(Caution, self.notes))

    def check_options(self, options: ReadOptions) -> None:
        """A mistyped name in an option would leave its column misread."""
        met = {"", *self.names, *map(folded, self.units)}
        named = {
            "--unit": options.unit,
            "--columns": [name for name in options.columns if "*" not in name],
            "--running-total": set(options.running_total) - {"none"},
            "--ending-variables": options.ending_variables,
        }
        for option, names in named.items():
            for name in names:
                if met.isdisjoint((folded(name), folded(variable(name).name))):
                    raise unknown(f"column or variable for {option} named", name, met - {""})


@dataclass
class _Seen:
    count: int = 0
    least: float = np.inf
    most: float = -np.inf
    outside: int = 0
    examples: set[float] = field(default_factory=set)
    odd: Counter[float] = field(default_factory=Counter)


class Audit:
    """Watches a whole file's values for the two mistakes that would otherwise pass in silence."""

    def __init__(self, label: str, trust_odd_numbers: bool) -> None:
        self.label = label
        self.trust_odd_numbers = trust_odd_numbers
        self.seen: defaultdict[Variable, _Seen] = defaultdict(_Seen)

    def watch(self, kind: Variable, values: Array) -> None:
        """Count values without gaps, whose unit the file does not state or vsray not know."""
        seen = self.seen[kind]
        if values.min(initial=0) <= max(_MAYBE_SENTINELS):
            odd = np.isin(values, _MAYBE_SENTINELS)
            seen.odd.update(values[odd].tolist())
            values = values[~odd]
        seen.count += len(values)
        seen.least = min(seen.least, values.min(initial=np.inf))
        seen.most = max(seen.most, values.max(initial=-np.inf))
        # No other unit would make a concentration negative: that is a raw signal's offset.
        outside = values[~kind.possible(values) & ~((values >= kind.raw_low) & (values < kind.low))]
        seen.outside += len(outside)
        seen.examples.update(np.unique(outside[:1000])[:5].tolist())

    def conclude(self) -> None:
        for kind, seen in self.seen.items():
            if is_known(kind.name):
                self._check_unit(kind, seen)
            elif not self.trust_odd_numbers:
                self._check_sentinels(kind, seen)

    def _check_unit(self, kind: Variable, seen: _Seen) -> None:
        # A few repeated values outside the range are a broken sensor's, and are only flagged.
        outside = seen.outside > _CONTRADICTION * seen.count and len(seen.examples) > 3
        fractions = kind.name == "humidity" and seen.count > 3 and seen.least < seen.most <= 1
        if outside or fractions:
            likely = {"temperature": "K" if seen.most > 200 else "F", "humidity": "fraction"}
            raise UserError(
                f"{self.label}: {kind.name} runs from {seen.least:g} to {seen.most:g}, which is "
                f"not in {kind.unit}. Give its unit, as --unit "
                f"{kind.name}={likely.get(kind.name, 'UNIT')}; or, if the values are simply "
                f"wrong, --unit {kind.name}={kind.unit}."
            )

    def _check_sentinels(self, kind: Variable, seen: _Seen) -> None:
        for value, count in seen.odd.items():
            if seen.least > value / 2:
                raise UserError(
                    f"{self.label}: {kind.name} is {value:g} in {count:,} readings, far from all "
                    f"its others. If that means missing, add --missing={value:g}; if it is real, "
                    "--missing none."
                )
