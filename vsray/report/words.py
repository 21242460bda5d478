"""Numbers as a reader wants them."""

import math


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    if not math.isfinite(value):
        return ""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(digits, 0), 6)}f}"


def with_unit(value: float, unit: str) -> str:
    return figure(value) + (unit if unit in ("°", "") else f" {unit}")
