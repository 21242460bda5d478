"""The search space: its dimensions, and the trials that are drawn from it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle, islice, product
from math import prod
from typing import Any, Self

import numpy as np

from vsray import names
from vsray.engine.tuning import Dimension, Point, Range
from vsray.errors import UserError
from vsray.modelling.models import UNTRAINED, forecaster, settings_class, tunable
from vsray.specs import Sweep
from vsray.specs.learning import PHYSICAL
from vsray.studies.settings import check_settings, converted, of_generator, settings_of

NONE = "none"
MEAN = "mean"
MOST_TRIALS = 10_000
_CHOICES = ("model", "train_from", "generator")
_NETWORK_DEFAULTS: dict[str, Dimension] = {
    "hidden": (32, 16, 48),
    "rate": Range(0.002, 0.012),
    "dropout": (0.05, 0.0, 0.15),
    "epochs": (9, 5, 14),
    "share": (0.5, 0.25, 0.75),
}
_MLP_DEFAULTS: dict[str, Dimension] = {
    "hidden": (256,),
    "rate": Range(0.001, 0.004),
    "dropout": (0.2, 0.05, 0.3),
    "epochs": (9, 4, 6),
    "decay": (1.0, 0.3, 2.0),
}


@dataclass(frozen=True)
class Config:
    """One trial, without the settings that do not apply to it."""

    model: str
    train_from: str = PHYSICAL
    generator: str = NONE
    share: float = 0.0
    window: int = 0
    """Without one, the model is a `MEAN`, or a plan's baseline that is taken as it is."""
    settings: dict[str, Any] = field(default_factory=dict)
    generator_settings: dict[str, Any] = field(default_factory=dict)
    members: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Of a `MEAN`, the fields of each of its trials' configs, by the trial's id."""

    @property
    def method(self) -> str:
        """The name that its model and training data have in tables, whatever the settings."""
        name = self.model if self.train_from == PHYSICAL else f"{self.model} from {self.train_from}"
        return name if self.generator == NONE else f"{name} with {self.generator}"

    def flat(self) -> dict[str, Any]:
        """Return all its settings, named as in `--space`."""
        sizes = {"window": self.window, "share": self.share}
        flat = {name: size for name, size in sizes.items() if size} | self.settings
        if self.members:
            flat["of"] = " + ".join(Config(**each).method for each in self.members.values())
        prefix = "" if "+" in self.generator else f"{self.generator}."
        return flat | {prefix + name: value for name, value in self.generator_settings.items()}


@dataclass(frozen=True)
class Space:
    dimensions: dict[str, Dimension]
    settings: dict[str, set[str]]
    """By model, the dimensions that set it without a prefix."""

    @classmethod
    def of(cls, spec: Sweep, window: int) -> Self:
        """Read a request's space. Every value is tried on its class here, before any trial."""
        model_of = tunable if spec.plan else forecaster
        classes = {name: settings_class(model_of(name)) for name in spec.models}
        given = {name: _dimension(name, values) for name, values in spec.space.items()}
        values = [(name, value) for name in given for value in _ends(given[name])]
        generators = [name for name in spec.augment if name != NONE]
        check_settings(values, classes, generators, others=("window", "share"))
        networks = [name for name, kind in classes.items() if "epoch_rows" in settings_of(kind)]
        defaults = dict(_NETWORK_DEFAULTS) if networks and spec.search != "grid" else {}
        if defaults and "mlp" in networks:
            defaults |= {f"mlp.{k}": each for k, each in _MLP_DEFAULTS.items() if k not in given}
        choices = dict(zip(_CHOICES, (spec.models, spec.train_from, spec.augment), strict=True))
        dimensions = {"window": (window,), "share": (0.5,), **defaults, **given, **choices}
        if not all(isinstance(size, int) and size > 0 for size in _ends(dimensions["window"])):
            raise UserError("In the space, window must be a whole number of steps, from 1 up.")
        if not all(isinstance(s, float) and 0 < s <= 0.95 for s in _ends(dimensions["share"])):
            raise UserError("In the space, share must lie above 0 and at most at 0.95.")
        # The defaults are for the networks alone, whatever another model calls its settings.
        settings = {
            name: settings_of(kind) & set(dimensions if name in networks else given)
            for name, kind in classes.items()
        }
        return cls(dimensions, settings)

    @property
    def longest_window(self) -> int:
        return max(_ends(self.dimensions["window"]))

    def config(self, point: Point) -> Config:
        model = point["model"]
        generator = point["generator"]
        plain = {name: point[name] for name in sorted(self.settings[model] - {"window", "share"})}
        if model in UNTRAINED:
            return Config(model, window=1, settings=plain | names.prefixed(point, model))
        return Config(
            model=model,
            train_from=point["train_from"],
            generator=generator,
            share=0.0 if generator == NONE else point["share"],
            window=point["window"],
            settings=plain | names.prefixed(point, model),
            generator_settings=of_generator(point, generator) if generator != model else {},
        )

    def points(self, search: str, count: int | None, seed: int) -> list[Point]:
        """Return up to `count` different trials, with each method once before any has a second.

        A method's first trial has each list's first value and each range's middle.
        """
        by_config: dict[str, Point] = {}
        for point in self._grid() if search == "grid" else self._random(seed, 20 * (count or 0)):
            by_config.setdefault(repr(self.config(point)), point)
            if len(by_config) == count:
                break
        return list(by_config.values())

    @property
    def combinations(self) -> int:
        return prod(len(_ends(self.dimensions[name])) for name in _CHOICES)

    def _grid(self) -> Iterator[Point]:
        values = [
            [each.at(share) for share in (0.5, 0, 1)] if isinstance(each, Range) else each
            for each in self.dimensions.values()
        ]
        if prod(map(len, values)) > 10 * MOST_TRIALS:
            raise UserError(f"The grid has over {MOST_TRIALS:,} trials. Use --search random.")
        return (dict(zip(self.dimensions, point, strict=True)) for point in product(*values))

    def _random(self, seed: int, count: int) -> Iterator[Point]:
        random = np.random.default_rng(seed)
        methods = cycle(product(*(_ends(self.dimensions[name]) for name in _CHOICES)))
        for number, method in enumerate(islice(methods, count)):
            is_first = number < self.combinations
            point = {}
            for name, dimension in self.dimensions.items():
                if isinstance(dimension, Range):
                    point[name] = dimension.at(0.5 if is_first else random.random())
                else:
                    point[name] = dimension[0 if is_first else random.integers(len(dimension))]
            yield point | dict(zip(_CHOICES, method, strict=True))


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
