"""A fitted regressor as an array of bytes, in the format of skops, which needs no pickle.

Reading one builds only what the vocabulary has, and the user's own code that its name has.
"""

import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any
from zipfile import ZIP_DEFLATED

import numpy as np
import skops.io

from vsray import names
from vsray.methods.regressors.vocabulary import FITTED_PARTS, vocabulary
from vsray.network import Array


def to_array(fitted: Any) -> Array:
    content = skops.io.dumps(fitted, compression=ZIP_DEFLATED, compresslevel=1)
    return np.frombuffer(content, np.uint8)


def from_array(array: Array, own_code: Sequence[str]) -> Any:
    """Return the regressor. It may use each `module:Class` in `own_code`, and no other."""
    content = array.tobytes()
    return skops.io.loads(content, trusted=[*_always_trusted(), *_own_types(content, own_code)])


@cache
def _always_trusted() -> list[str]:
    is_code = (item for item in vocabulary().values() if callable(item))
    return [*FITTED_PARTS, *(_path_of(item) for item in is_code if not isinstance(item, np.ufunc))]


def _own_types(content: bytes, own_code: Sequence[str]) -> list[str]:
    """Return the user's code, and the other classes of its packages that the content has."""
    if not own_code:
        return []
    named = [names.load("model", name, {}) for name in own_code]
    for code in named:
        _make_importable(code)
    packages = {code.__module__.partition(".")[0] for code in named}
    trusted = list(map(_path_of, named))
    for path in skops.io.get_untrusted_types(data=content):
        module, _, name = path.rpartition(".")
        kind = getattr(sys.modules.get(module), name, None)
        if isinstance(kind, type) and kind.__module__.partition(".")[0] in packages:
            trusted.append(path)
    return trusted


def _make_importable(code: Any) -> None:
    """Let skops find a class by its name, also in a worker that was sent it without its module."""
    try:
        module = import_module(code.__module__)
    except ImportError:
        module = sys.modules[code.__module__] = ModuleType(code.__module__)
    setattr(module, code.__name__, code)


def _path_of(code: Any) -> str:
    return f"{code.__module__}.{code.__name__}"
