"""A regressor as the text that builds it, such as `Ridge(alpha=2.0)`, and back.

The text is parsed and never evaluated. It can name only the vocabulary, and the user's own code.
"""

import ast
import inspect
import math
from contextlib import suppress
from typing import Any

import numpy as np

from vsray import names
from vsray.errors import UserError, unknown
from vsray.methods.regressors.vocabulary import vocabulary


def expression_of(regressor: Any) -> str:
    """Return the name of a regressor or its class, with each parameter that is not the default."""
    return _spelled(regressor).removesuffix("()")


def _spelled(value: Any) -> str:
    if isinstance(value, np.generic):
        return _spelled(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value).replace("nan", "numpy.nan").replace("inf", "numpy.inf")
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if isinstance(value, np.ndarray):
        return f"numpy.array({_spelled(value.tolist())})"
    if isinstance(value, list | range):
        return f"[{', '.join(map(_spelled, value))}]"
    if isinstance(value, tuple):
        items = ", ".join(map(_spelled, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    if isinstance(value, dict):
        pairs = (f"{_spelled(key)}: {_spelled(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, slice):
        return f"slice{_spelled((value.start, value.stop, value.step))}"
    if hasattr(value, "__name__"):  # a class or a function
        return _name_of(value)
    changed = (f"{name}={text}" for name, text in _changed_parameters(value).items())
    return f"{_name_of(type(value))}({', '.join(changed)})"


def _changed_parameters(part: Any) -> dict[str, str]:
    """Return the text of each of an object's parameters that differs from its default."""
    if hasattr(part, "get_params"):
        given = part.get_params(deep=False)
    elif type(part) in vocabulary().values():  # a splitter keeps its parameters as attributes
        kept = vars(part) | getattr(part, "cvargs", {})
        given = {name: kept[name] for name in inspect.signature(type(part)).parameters}
    else:
        raise _cannot_store(type(part))
    declared = inspect.signature(type(part)).parameters
    changed = {}
    for name, value in given.items():
        default = declared[name].default if name in declared else inspect.Parameter.empty
        if value is not default and repr(value) != repr(default):
            changed[name] = _spelled(value)
    return changed


def _name_of(code: Any) -> str:
    """Return the name by which `_named` finds a class or a function again."""
    if known := [name for name, item in vocabulary().items() if item is code]:
        return known[0]
    module = getattr(code, "__module__", None) or ""
    own = f"{module}:{code.__name__}"
    with suppress(UserError):
        if names.is_users_own(own) and names.load("model", own, {}) is code:
            return f"{module}.{code.__name__}"
    raise _cannot_store(code)


def _cannot_store(code: Any) -> UserError:
    return UserError(
        f"A model with {code.__name__} in it cannot be stored. A model may hold scikit-learn's "
        "estimators, plain values, NumPy's elementwise functions, and estimators or functions of "
        "your own that are defined at the top of a module."
    )


def built(expression: str, seed: int) -> Any:
    """Return the object that an expression describes, with `seed` wherever it has none."""
    tree = names.parsed(expression)
    if not isinstance(tree, ast.Call):  # a class alone stands for its defaults
        tree = ast.Call(tree, [], [])
    try:
        return _value(tree, seed)
    except (TypeError, ValueError) as error:
        raise UserError(f"The model {expression} cannot be built: {error}.") from error


def _value(node: ast.expr, seed: int) -> Any:
    if name := names.dotted(node):
        return _named(name)
    match node:
        case ast.Call(function, arguments, keywords) if name := names.dotted(function):
            positional = [_value(argument, seed) for argument in arguments]
            named = {str(keyword.arg): _value(keyword.value, seed) for keyword in keywords}
            return settled(_named(name)(*positional, **named), seed)
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, seed)
        case ast.List(items):
            return [_value(item, seed) for item in items]
        case ast.Tuple(items):
            return tuple(_value(item, seed) for item in items)
        case ast.Dict(keys, items) if all(keys):
            pairs = zip(filter(None, keys), items, strict=True)
            return {_value(key, seed): _value(item, seed) for key, item in pairs}
    raise ValueError(f"{ast.unparse(node)} is neither a plain value nor a call of a class")


def _named(name: str) -> Any:
    module, _, last = name.rpartition(".")
    if names.is_users_own(f"{module}:{last}"):
        return names.load("model", f"{module}:{last}", {})
    known = vocabulary()
    if name in known:
        return known[name]
    if last not in known:
        raise unknown("class of scikit-learn's named", last, filter(str.isidentifier, known))
    if not f"{known[last].__module__}.".startswith(f"{module}."):
        raise UserError(f"{last} is not in {module}. Its name alone is enough: {last}.")
    return known[last]


def settled(part: Any, seed: int) -> Any:
    """Make one part of a regressor give the same result wherever it runs, and return it."""
    if getattr(part, "memory", None) is not None:
        raise UserError("A model's `memory` would load pickles from a folder. Leave it out.")
    if getattr(part, "random_state", 0) is None:
        part.random_state = seed
    if getattr(part, "n_jobs", None) is not None:  # a task has one core
        part.n_jobs = 1
    return part
