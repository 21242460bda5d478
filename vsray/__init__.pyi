# Type checkers cannot follow the lazy loading in __init__.py, so they read this instead.

from vsray.api import *  # noqa: F403
from vsray.errors import UserError as UserError
from vsray.errors import VsrayWarning as VsrayWarning
from vsray.results.outcome import Outcome as Outcome

__version__: str
FUNCTIONS: tuple[str, ...]
