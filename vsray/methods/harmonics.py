"""The waves by which a model knows the time of day or of the year."""

import math
from typing import Any, TypeVar

import numpy as np

DAYS_PER_YEAR = 365.2425
Fractions = TypeVar("Fractions", bound=Any)


def harmonics(fraction: Fractions, count: int) -> Fractions:
    """Return the sines and then the cosines of a cycle's first harmonics, shape (..., 2 * count).

    `fraction` is how much of the cycle has passed. It is a NumPy array or a torch tensor, so that
    a model on a device computes just what it was trained on.
    """
    library: Any = np
    if not isinstance(fraction, np.ndarray):
        import torch

        library = torch
    angles = [2 * math.pi * number * fraction for number in range(1, count + 1)]
    waves: Fractions = library.stack([*map(library.sin, angles), *map(library.cos, angles)], -1)
    return waves
