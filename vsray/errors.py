"""The error that a user can mend, the warning that they should heed, and wording for both."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class UserError(Exception):
    """A mistake in a file, an option or the set-up. The message names it and the remedy."""


class Damaged(UserError):
    """A file in the store is missing, or is not as it was written."""


class VsrayWarning(UserWarning):
    """Something that may make a result less sure, such as a stuck input or an assumed unit."""


class Caution(str):
    """A line of an outcome that warns of something, rather than reporting what was done.

    The command line prints it as any other line, and a Python function gives it as a warning.
    """

    def format(self, *args: object, **kwargs: object) -> "Caution":
        """Fill in a template, whose line is then a caution too."""
        return Caution(super().format(*args, **kwargs))


def listing(names: Iterable[object], most: int = 8) -> str:
    """Return the names as `a, b, c and 4 more`."""
    shown = [str(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """Return the error for a name that is not among `known`, with the nearest one if any is."""
    names = sorted(known)
    near = get_close_matches(name, names, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    choice = f"Choose from: {listing(names, 20)}." if names else "There is none yet."
    return UserError(f"There is no {kind} {name!r}.{hint} {choice}")


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Refuse a purpose whose module, which comes with an extra of vsray's, is not installed."""
    if find_spec(module) is None:
        raise UserError(f"{purpose} needs the extra `{extra}`: pip install '.[{extra}]'")
