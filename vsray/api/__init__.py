"""The commands as Python functions, each made from its spec.

Type checkers cannot follow that, so they read `__init__.pyi`, which `make stubs` writes.
"""

import vsray
from vsray.api.functions import function_of
from vsray.specs import COMMANDS

_SPECS = {spec.command: spec for spec in COMMANDS}

__all__ = list(vsray.FUNCTIONS)
globals().update({name: function_of(_SPECS[name]) for name in __all__})
