"""From a pool's anomalies to a table of series, and from windows of that table to features.

It is written in torch, so that the same lines serve training, `predict` and a device's graph. On a
device arithmetic need not carry a NaN, so gaps are passed on only by `where`.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from vsray.methods.harmonics import harmonics
from vsray.methods.sequence import Shape
from vsray.modelling.forecasts.layout import Layout
from vsray.modelling.framing import carried, differences

_CLIP = 6  # standard deviations, beyond which one odd reading would decide a mean
_CLOCK_FEATURES = 7
_LATEST_CHANGES = 4


class Series(NamedTuple):
    """The columns of a table, each of shape (stations or windows, steps, columns)."""

    own: Tensor
    """The station's anomalies. These and all other anomalies have NaN in their gaps."""
    usual: Tensor
    """Its profile less its mean, in the same units."""
    earlier: Tensor
    """Its anomalies at each of the layout's `lags`."""
    level: Tensor
    """Its mean anomaly over the longest of those lags."""
    observed: Tensor
    ahead: Tensor
    """The mixes of other stations and variables: those known so far, and those known ahead."""
    clock: Tensor
    traits: Tensor

    @classmethod
    def of(cls, layout: Layout, table: Tensor) -> "Series":
        spans = pairwise(accumulate(layout.widths, initial=0))
        return cls(*(table[..., start:stop] for start, stop in spans))


class Mixed(NamedTuple):
    """A `Mix` with its channels' anomalies, shape (channels, steps, columns)."""

    anomalies: Tensor
    weights: Tensor
    known_ahead: bool


def table(
    layout: Layout,
    own: Tensor,
    usual: Tensor,
    mixes: Sequence[Mixed],
    clock: Tensor,
    traits: Tensor,
) -> Tensor:
    """Return all the `Series` side by side, shape (stations, steps, columns)."""
    stations, steps, _ = own.shape
    parts = [own, usual]
    parts += [
        functional.pad(own, (0, 0, lag, 0), value=torch.nan)[:, :steps] for lag in layout.lags
    ]
    if layout.lags:
        parts.append(_trailing_mean(own, max(layout.lags)))
    parts += [_mean(mix) for ahead in (False, True) for mix in mixes if mix.known_ahead == ahead]
    parts += [clock.expand(stations, -1, -1), traits[:, None].expand(-1, steps, -1)]
    return torch.cat(parts, 2)


def _present(values: Tensor) -> Tensor:
    return values == values  # LiteRT has no isnan


def _sums(values: Tensor) -> Tensor:
    """Return the clipped values and their counts of one, both zero in a gap, on a first axis."""
    present = _present(values)
    return torch.stack([torch.where(present, values, 0).clamp(-_CLIP, _CLIP), present.float()])


def _mean(mix: Mixed) -> Tensor:
    total, weight = mix.weights @ _sums(mix.anomalies).flatten(2)
    mean = torch.where(weight > 0, total / weight.clamp(min=1e-9), torch.nan)
    return mean.unflatten(1, mix.anomalies.shape[1:])


def _trailing_mean(values: Tensor, steps: int) -> Tensor:
    padded = functional.pad(_sums(values).mT.flatten(0, 1), (steps - 1, 0))
    total, count = functional.avg_pool1d(padded, steps, 1).unflatten(0, (2, -1)).mT
    return torch.where(count > 0, total / count.clamp(min=1e-9), torch.nan)


class Recent(NamedTuple):
    """Windows of anomalies, less their mean over the last day. None has a gap."""

    base: Tensor
    """That mean, or else the last anomaly before that day. Its shape is (windows, 1, columns)."""
    departures: Tensor
    """A gap has the last departure before it."""
    present: Tensor

    @classmethod
    def of(cls, values: Tensor, day: int) -> "Recent":
        present = _present(values)
        known = torch.where(present, values, 0)
        count = present[:, -day:].float().sum(1, keepdim=True)
        base = known[:, -day:].sum(1, keepdim=True) / count.clamp(min=1)
        base = torch.where(count > 0, base, carried(known, present)[:, -1:])
        return cls(base, carried(torch.where(present, known - base, 0), present), present.float())


def _less(values: Tensor, base: Tensor) -> tuple[Tensor, Tensor]:
    """Return the values less a base with zero in the gaps, and where they are present."""
    present = _present(values)
    return torch.where(present, values - base, 0), present.float()


def anchor_of(layout: Layout, past: Series) -> Tensor:
    """Return the first guess of the anomalies, shape (windows, leads, columns)."""
    own = Recent.of(past.own, layout.day)
    on_last, on_day = own.base.new_tensor(layout.anchor)[..., None]
    return on_last * own.departures[:, -1:] + on_day * own.base


def anomalies_of(layout: Layout, past: Series, outputs: Tensor) -> Tensor:
    """Turn a model's (windows, outputs, heads) into anomalies (heads, windows, leads, columns)."""
    corrections = outputs.permute(2, 0, 1).unflatten(2, (len(layout.leads), layout.columns))
    return anchor_of(layout, past) + outputs.new_tensor(layout.scale)[:, None] * corrections


def shape_of(layout: Layout) -> Shape:
    """Return the shape of the features that `sequence` makes."""
    own = layout.columns
    observed = (5 * own, *(4 * columns for columns in layout.observed))
    known = (
        _CLOCK_FEATURES,
        2 * own * (1 + len(layout.lags)),
        *(3 * each for each in layout.ahead),
    )
    leads = len(layout.leads)
    static = layout.traits + own * bool(layout.lags)
    return Shape(layout.window, observed, known, static, leads * own, ahead=True, leads=leads)


def sequence(layout: Layout, past: Series, coming: Series) -> Tensor:
    """Return a row for each window: its steps, what is known of each lead, and the station."""
    own = Recent.of(past.own, layout.day)
    others = Recent.of(past.observed, layout.day)
    anomalies = own.departures + own.base
    level = (anomalies + past.usual) * past.traits[..., :1]
    observed = [
        _by_column(own.departures, anomalies, level, _changes(layout, own), own.present),
        _by_column(
            others.departures,
            others.departures + others.base,
            _changes(layout, others),
            others.present,
        ),
    ]
    known = _known(layout, past, coming, own.base)
    steps = torch.cat([*observed, known[:, : layout.window]], 2)
    return torch.cat(
        [steps.flatten(1), known[:, layout.window :].flatten(1), _static(past, own)], 1
    )


def _known(layout: Layout, past: Series, coming: Series, base: Tensor) -> Tensor:
    """Return the features that are known ahead, for the window's steps and then for the leads."""
    both = Series(*(torch.cat(pair, 1) for pair in zip(past, coming, strict=True)))
    weekday, share_of_day, holiday = both.clock.split(1, 2)
    days = [(weekday == 5).float(), (weekday == 6).float(), holiday]
    parts = [harmonics(share_of_day[..., 0], 2), *days, both.usual * both.traits[..., :1]]
    parts += [(differences(both.usual) / layout.change).asinh()]
    parts += _less(both.earlier, base.repeat(1, 1, len(layout.lags)))
    recent = Recent.of(past.ahead, layout.day)
    departures, present = _less(both.ahead, recent.base)
    parts.append(_by_column(departures, (departures + recent.base) * present, present))
    return torch.cat(parts, 2)


def flat(layout: Layout, past: Series, coming: Series) -> Tensor:
    """Return a row for each window, with what `sequence` has but without repeating the clock."""
    own = Recent.of(past.own, layout.day)
    others = Recent.of(past.observed, layout.day)
    parts = [_static(past, own)]
    for recent in (own, others):
        changes = differences(recent.departures)[:, -_LATEST_CHANGES:] / layout.change
        parts += [recent.departures, recent.base, changes, recent.present[:, -1]]
        parts.append(recent.present.mean(1))

    bases = own.base.repeat(1, 1, len(layout.lags))
    for steps in (past, coming):
        earlier, present = _less(steps.earlier, bases)
        parts += [earlier, present.mean(1)]
    recent = Recent.of(past.ahead, layout.day)
    departures, present = _less(coming.ahead, recent.base)
    parts += [recent.departures[:, -_LATEST_CHANGES:], recent.base, departures, present.mean(1)]

    share_unusual = past.traits[:, -1:, :1]
    parts += [coming.usual * share_unusual, past.usual[:, -1:] * share_unusual]
    parts.append(((coming.usual[:, :1] - past.usual[:, -1:]) / layout.change).asinh())
    now = past.clock[:, -1]
    waves = harmonics(now[:, 1], 3)
    parts += [waves, waves[..., None] * own.departures[:, -1:], waves[..., None] * own.base]
    for clock in (now, coming.clock[:, -1]):
        parts += [(clock[:, :1] == torch.arange(7.0, device=clock.device)).float(), clock[:, 2:]]
    return torch.cat([part.flatten(1) for part in parts], 1)


def flat_width(layout: Layout) -> int:
    past = Series.of(layout, torch.zeros(1, layout.window, sum(layout.widths)))
    coming = Series.of(layout, torch.zeros(1, len(layout.leads), sum(layout.widths)))
    return flat(layout, past, coming).shape[1]


def _static(past: Series, own: Recent) -> Tensor:
    level, _ = _less(past.level[:, -1:], own.base[..., : past.level.shape[2]])
    return torch.cat([past.traits[:, -1], level[:, 0]], 1)


def _changes(layout: Layout, recent: Recent) -> Tensor:
    return (differences(recent.departures) / layout.change).asinh()


def _by_column(*features: Tensor) -> Tensor:
    """Put features side by side, so that those of each column stay together."""
    return torch.stack(features, 3).flatten(2)
