"""A function's signature and docstring, from its spec's fields."""

import inspect
import re
import textwrap
from functools import cache
from inspect import Parameter, Signature
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from vsray import specs
from vsray.sources.options import Accepts, ReadOptions
from vsray.specs import Spec

RUN_OPTIONS = ("run", "runs", "plan", "start_from")
"""The options that name runs. In Python they also take a study's outcome."""
TABLE_OPTIONS = ("files", "stations", "sites", "counts")
"""The options that name files of tables. In Python they also take DataFrames."""
FRAME_OR_FILE = (specs.Predict, specs.Export, specs.Sql)
"""The commands that return a DataFrame, unless they write it to `output`."""
_ALWAYS_FRAME = (specs.Runs, specs.Compare, specs.History)
_ALSO_POSITIONAL: dict[type[Spec], tuple[str, ...]] = {
    specs.Edge: ("output",),
    specs.Restore: ("version",),
}
_READING_OPTIONS = ("stations", "crs", *ReadOptions.model_fields)
_STORE_HELP = "A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store."
_WIDTH = 88


def positional_of(spec: type[Spec]) -> tuple[str, ...]:
    """Return the options that may be given without their names, in their order."""
    return spec.positional + _ALSO_POSITIONAL.get(spec, ())


def returns_frame(spec: type[Spec]) -> bool:
    """Tell whether the function returns the outcome's table instead of the outcome."""
    return spec in FRAME_OR_FILE or spec in _ALWAYS_FRAME


def signature_of(spec: type[Spec]) -> Signature:
    """Return the signature. Its annotations are text, made of the names in `vsray.api.types`."""
    parameters = [_parameter(spec, name) for name in _options(spec)]
    parameters += [_parameter(specs.Ingest, name) for name in _reading_options(spec)]
    store = Parameter("store", Parameter.KEYWORD_ONLY, default=None, annotation="FilePath | None")
    returned = "DataFrame" if returns_frame(spec) else "Outcome"
    if spec in FRAME_OR_FILE:
        returned += " | Outcome"
    return Signature([*parameters, store], return_annotation=returned)


def docstring_of(spec: type[Spec]) -> str:
    """Return the command's help, with the options spelled as in Python."""
    purpose = inspect.cleandoc(spec.__doc__ or "").partition("Example:")[0].strip()
    arguments = [f"{name}: {_help(spec, name)}" for name in _options(spec)]
    arguments.append(f"store: {_STORE_HELP}")
    sections = [
        _in_python(purpose),
        _section("Args", arguments),
        _section("Returns", [_returned(spec)]),
        _section("Raises", ["UserError: A file, an option or the set-up has a mistake."]),
    ]
    return "\n\n".join(sections)


def _options(spec: type[Spec]) -> list[str]:
    """Return the spec's fields: the positional ones, then its own, then those that it inherits."""
    fields = spec.model_fields
    declared = [name for name in inspect.get_annotations(spec) if name in fields]
    return list(dict.fromkeys([*positional_of(spec), *declared, *fields]))


def _reading_options(spec: type[Spec]) -> list[str]:
    """Return the options of `ingest` with which a study reads a DataFrame."""
    if not issubclass(spec, specs.Study):
        return []
    return [name for name in _READING_OPTIONS if name not in spec.model_fields]


def _parameter(spec: type[Spec], name: str) -> Parameter:
    annotation = _annotation(spec, name)
    if name == "runs":
        return Parameter(name, Parameter.VAR_POSITIONAL, annotation=annotation)
    field = spec.model_fields[name]
    default = field.get_default(call_default_factory=True)
    return Parameter(
        name,
        Parameter.POSITIONAL_OR_KEYWORD if name in positional_of(spec) else Parameter.KEYWORD_ONLY,
        default=Parameter.empty if field.is_required() else default,
        annotation=annotation,
    )


def _annotation(spec: type[Spec], name: str) -> str:
    """Return the types that an option takes in Python, which are more than its field holds."""
    if name in RUN_OPTIONS:
        is_optional = spec.model_fields[name].default is None
        return "str | Outcome | None" if is_optional else "str | Outcome"
    if name == "dataset" and issubclass(spec, specs.Study):
        return "str | DataFrame"
    accepted = _accepted(_hints(spec)[name])
    return accepted.replace("FilePath", "Table") if name in TABLE_OPTIONS else accepted


@cache
def _hints(spec: type[Spec]) -> dict[str, Any]:
    return get_type_hints(spec, include_extras=True)


def _accepted(hint: Any) -> str:
    """Spell out a field's type, or what it `Accepts` if it says so."""
    origin = get_origin(hint)
    arguments = get_args(hint)
    if origin is Annotated:
        stated = [mark.types for mark in arguments if isinstance(mark, Accepts)]
        return stated[-1] if stated else _accepted(arguments[0])
    if origin in (Union, UnionType):
        return " | ".join(map(_accepted, arguments))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin is tuple:
        return f"Iterable[{_accepted(arguments[0])}]"
    if origin is dict:
        return f"Mapping[{', '.join(map(_accepted, arguments))}]"
    return "None" if hint is NoneType else str(hint.__name__)


def _help(spec: type[Spec], name: str) -> str:
    text = _in_python(spec.model_fields[name].description or "")
    if name in RUN_OPTIONS:
        return f"{text} A study's outcome can stand for its name."
    if name in TABLE_OPTIONS:
        return f"{text} A DataFrame can stand for a file."
    if name == "dataset" and issubclass(spec, specs.Study):
        return (
            f"{text} Or a DataFrame, which is first stored as a dataset. It is read with the "
            "keywords from `stations` on, which `help(vsray.ingest)` describes."
        )
    return text


def _returned(spec: type[Spec]) -> str:
    if spec in FRAME_OR_FILE:
        return "A DataFrame, or an outcome if the table was written to `output`."
    if returns_frame(spec):
        return "A DataFrame."
    if issubclass(spec, specs.Stored | specs.Show | specs.Monitor):
        return "An outcome, with the keys of the JSON as attributes, `table(name)` and `plot()`."
    return "An outcome, with the keys of the JSON as attributes."


def _in_python(text: str) -> str:
    """Spell `--max-error` as `max_error`."""
    return re.sub(r"(?<!\S)--([a-z-]+)", lambda flag: f"`{flag[1].replace('-', '_')}`", text)


def _section(title: str, entries: list[str]) -> str:
    wrapper = textwrap.TextWrapper(
        _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False
    )
    return "\n".join([f"{title}:", *map(wrapper.fill, entries)])
