"""The search space: its dimensions, and the trials that are drawn from it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import cycle, islice, product
from math import prod
from typing import Any, Self

import numpy as np

from vsray import names
from vsray.engine.tuning import Dimension, Point, Range
from vsray.errors import UserError, unknown
from vsray.methods.generators import GENERATORS
from vsray.modelling.windowed import READERS
from vsray.specs import Sweep
from vsray.studies.settings import checked, converted, settings_of
from vsray.studies.virtual_training_data import PHYSICAL

NONE = "none"
MOST_TRIALS = 10_000
_CHOICES = ("model", "train_from", "generator")
_DEFAULTS: dict[str, Dimension] = {
    "hidden": (32, 16, 48),
    "rate": Range(0.002, 0.012),
    "dropout": (0.05, 0.0, 0.15),
    "share": (0.5, 0.25, 0.75),
}


@dataclass(frozen=True)
class Config:
    """One trial, without the settings that do not apply to it."""

    model: str
    train_from: str = PHYSICAL
    generator: str = NONE
    share: float = 0.0
    window: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    generator_settings: dict[str, Any] = field(default_factory=dict)

    def flat(self) -> dict[str, Any]:
        own = {f"{self.generator}.{name}": value for name, value in self.generator_settings.items()}
        sizes = {"window": self.window, "share": self.share}
        return {name: value for name, value in sizes.items() if value} | self.settings | own


@dataclass(frozen=True)
class Space:
    dimensions: dict[str, Dimension]
    takes: dict[str, set[str]]
    """The names of each model's settings."""

    @classmethod
    def of(cls, spec: Sweep, window: int, estimators: Mapping[str, str]) -> Self:
        """`estimators` names each model's. Every value is tried on its class here, before any
        trial."""
        kinds = {model: names.load("model", each, READERS) for model, each in estimators.items()}
        takes = {model: settings_of(kind) for model, kind in kinds.items()}
        makers = {
            name: names.load("generator", name, GENERATORS) for name in spec.augment if name != NONE
        }
        owners: dict[str, list[Any]] = {"window": [], "share": []}
        for name, kind in (makers | kinds).items():
            for setting in settings_of(kind):
                owners.setdefault(f"{name}.{setting}", []).append(kind)
                if name in kinds:
                    owners.setdefault(setting, []).append(kind)
        given = {name: _dimension(name, value) for name, value in spec.space.items()}
        for name, dimension in given.items():
            if name not in owners:
                raise unknown("setting of these models and generators named", name, owners)
            for value, kind in product(_ends(dimension), owners[name]):
                checked(kind, {name.rpartition(".")[2]: value})
        neural = any("epoch_rows" in each for each in takes.values())
        varied = {} if spec.search == "grid" or not neural else _DEFAULTS
        lists = dict(zip(_CHOICES, (spec.models, spec.train_from, spec.augment), strict=True))
        dimensions = {"window": (window,), "share": (0.5,), **varied, **given, **lists}
        if not all(isinstance(each, int) and each > 0 for each in _ends(dimensions["window"])):
            raise UserError("In the space, window must be a whole number of steps, from 1 up.")
        if not all(
            isinstance(each, float) and 0 < each <= 0.95 for each in _ends(dimensions["share"])
        ):
            raise UserError("In the space, share must lie above 0 and at most at 0.95.")
        # The default dimensions are the networks' own, whatever another model calls its settings.
        takes = {
            model: own if "epoch_rows" in own else own & {n.rpartition(".")[2] for n in given}
            for model, own in takes.items()
        }
        return cls(dimensions, takes)

    @property
    def longest_window(self) -> int:
        return max(_ends(self.dimensions["window"]))

    def config(self, point: Point) -> Config:
        model, generator = point["model"], point["generator"]

        def own(prefix: str) -> dict[str, Any]:
            return {n.removeprefix(prefix): v for n, v in point.items() if n.startswith(prefix)}

        settings = {
            name: point[name]
            for name in sorted(self.takes[model] & set(point) - {"window", "share"})
        }
        share = point["share"] * (generator != NONE)
        return Config(
            model,
            point["train_from"],
            generator,
            share,
            point["window"],
            settings | own(f"{model}."),
            own(f"{generator}.") if generator != model else {},
        )

    def points(self, search: str, count: int | None, seed: int) -> list[Point]:
        """Up to `count` different trials. Every model, source and generator has one before any has
        a second, and the first has each list's first value and each range's middle."""
        found: dict[str, Point] = {}
        for point in self._grid() if search == "grid" else self._random(seed, 20 * (count or 0)):
            found.setdefault(repr(self.config(point)), point)
            if len(found) == count:
                break
        return list(found.values())

    @property
    def combinations(self) -> int:
        return prod(len(_ends(self.dimensions[name])) for name in _CHOICES)

    def _grid(self) -> Iterator[Point]:
        values = {
            name: [_within(each, share) for share in (0.5, 0, 1)]
            if isinstance(each, Range)
            else each
            for name, each in self.dimensions.items()
        }
        if prod(map(len, values.values())) > 10 * MOST_TRIALS:
            raise UserError(f"The grid has over {MOST_TRIALS:,} trials. Use --search random.")
        return (dict(zip(values, point, strict=True)) for point in product(*values.values()))

    def _random(self, seed: int, count: int) -> Iterator[Point]:
        random = np.random.default_rng(seed)
        choices = cycle(product(*(_ends(self.dimensions[name]) for name in _CHOICES)))
        for number, choice in enumerate(islice(choices, count)):
            first = number < self.combinations
            yield {
                name: _within(each, 0.5 if first else random.random())
                if isinstance(each, Range)
                else each[0 if first else random.integers(len(each))]
                for name, each in self.dimensions.items()
            } | dict(zip(_CHOICES, choice, strict=True))


def _dimension(name: str, given: tuple[str, ...]) -> Dimension:
    if not given:
        raise UserError(f"In the space, {name} has no value to try. Give some, or leave it out.")
    if not (ends := re.fullmatch(r"(.+?)\s*\.\.\s*(.+)", given[0]) if len(given) == 1 else None):
        return tuple(dict.fromkeys(map(converted, given)))
    low, high = map(converted, ends.groups())
    if isinstance(low, str) or isinstance(high, str) or not low < high:
        raise UserError(
            f"In the space, {name} has the empty range {given[0]}. Write it as 0.001..0.01."
        )
    return Range(low, high)


def _ends(dimension: Dimension) -> tuple[Any, ...]:
    return (dimension.low, dimension.high) if isinstance(dimension, Range) else dimension


def _within(span: Range, share: float) -> float:
    value = (
        span.low * (span.high / span.low) ** share
        if span.logarithmic
        else span.low + (span.high - span.low) * share
    )
    return round(value) if span.whole else min(max(float(f"{value:.3g}"), span.low), span.high)
