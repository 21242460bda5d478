"""Short visits of a portable unit to a retired site, each of which corrects that site's level."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from vsray.network import Array
from vsray.network.clock import DAY
from vsray.network.variables import Variable

CAMPAIGN = 3 * DAY
"""With readings for that long, a site's model is retrained instead."""
_SHORTEST_VISIT = DAY // 2
_FEWEST_READINGS = 12
_PRIOR_DAYS = 4 / 3  # so that two days move a level 60% of the way, which was best in Berlin


class Correction(NamedTuple):
    """A corrected estimate is `gain * estimate + offset`."""

    gain: float = 1.0
    offset: float = 0.0

    def after(self, measured: Array, estimate: Array, step: int, kind: Variable) -> Self:
        """Return the correction after a visit, given the `estimate` that has this one already.

        A visit has weather and incidents of its own, so the level moves only part of the way, and
        further after a longer one. Medians keep a few odd hours from moving it at all.
        """
        present = ~np.isnan(measured)
        if not is_long_enough(int(present.sum()), step) or kind.circular:
            return self
        measured = measured[present]
        estimate = estimate[present]
        days = len(measured) * step / DAY
        share = days / (days + _PRIOR_DAYS)
        if kind.low != 0:
            return self._replace(offset=self.offset + share * float(np.median(measured - estimate)))
        expected = estimate > 0
        if not expected.any():
            return self
        # Weighted by the estimate, this is the factor with the least absolute error.
        ratios = measured[expected] / estimate[expected]
        ratio = np.quantile(ratios, 0.5, weights=estimate[expected], method="inverted_cdf")
        if ratio <= 0:  # a unit that mostly reads zero has more likely failed than its street
            return self
        return self._replace(gain=self.gain * (1 + share * (float(ratio) - 1)))


def is_long_enough(readings: int, step: int) -> bool:
    return readings >= _FEWEST_READINGS and readings * step >= _SHORTEST_VISIT


def in_turn(sites: int, units: int, visits: int) -> Array:
    """Return the site of each visit of each unit, shape (visits, units). Each site has its turn."""
    return np.arange(visits * units).reshape(visits, units) % sites


def visited(
    estimate: Array, truth: Array, visits: Sequence[slice], step: int, kind: Variable
) -> Array:
    """Return one site's estimates as its `visits` would have corrected them, each from its end."""
    corrected = estimate.copy()
    correction = Correction()
    for rows in visits:
        correction = correction.after(truth[rows], corrected[rows], step, kind)
        corrected[rows.stop :] = correction.gain * estimate[rows.stop :] + correction.offset
    return kind.bounded(corrected)
