"""Whether a sensor has enough readings for a purpose. Every study asks here."""

from dataclasses import dataclass

import numpy as np

from vsray.network import Array
from vsray.network.clock import DAY, HOUR
from vsray.network.panel import Panel


@dataclass(frozen=True)
class Requirement:
    readings: int
    duration: int = 0
    """The least time from the first reading to the end of the last, in microseconds."""

    def met_by(self, panel: Panel) -> Array:
        """Return a mask of the channels that have enough readings, shape (channels,)."""
        present = panel.mask
        edges = panel.grid.edges
        count = present.sum(axis=0, dtype=np.int32).astype(int)
        enough: Array = count >= self.readings
        # With this many readings, even consecutive ones span the duration.
        is_plenty = count * np.diff(edges).min(initial=panel.grid.step) >= self.duration
        for column in np.flatnonzero(enough & ~is_plenty):
            rows = np.flatnonzero(present[:, column])
            enough[column] = edges[rows[-1] + 1] - edges[rows[0]] >= self.duration
        return enough


TO_EXPAND = Requirement(6, 6 * HOUR)
"""A shorter count cannot tell a site's level from the shape of its day."""
TO_LEARN = Requirement(24)
"""With fewer readings, neither a model nor an error says anything about a sensor."""
TO_REFIT = Requirement(48)
"""New measurements must be enough both to learn from and to test on."""
TO_JUDGE = Requirement(100, 3 * DAY)
"""Enough to train, validate and test on, with every hour of the day seen in training."""
