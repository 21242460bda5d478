"""The vocabulary: variables, the clock, readings, panels and stations."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
