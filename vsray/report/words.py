"""Numbers as a reader wants them."""

import math
from collections.abc import Sequence


def figure(value: float) -> str:
    """Three significant digits, with an exponent only if they are tiny."""
    if not math.isfinite(value):
        return ""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(digits, 0)}f}" if digits <= 6 else f"{value:.2e}"


def with_unit(value: float, unit: str) -> str:
    return figure(value) + (unit if unit in ("°", "") else f" {unit}")


def joined(words: Sequence[str]) -> str:
    """Return the words as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def titled(name: str, unit: str) -> str:
    """Return a quantity's name with its unit in brackets, if it has one."""
    return f"{name} ({unit})" if unit else name


def amount(value: float) -> str:
    """A cost, in full."""
    return f"{value:,.2f}".removesuffix(".00")
