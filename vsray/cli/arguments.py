"""A subcommand for each spec, with an option for each of its fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import Parameter as Argument
from inspect import Signature
from typing import Annotated, Any, Literal, get_args, get_origin

from cyclopts import App, CycloptsError, Group, Parameter
from pydantic.fields import FieldInfo

import vsray
from vsray.errors import UserError
from vsray.sources.options import ReadOptions
from vsray.specs import COMMANDS, Spec

_OPTIONS = Group("Options", sort_key=1)
_READING = Group("How files are read", sort_key=2)
_COMMON = Group("Every command", sort_key=3)


@dataclass(frozen=True)
class Request:
    spec: Spec
    store: str | None
    json: bool


def parse(arguments: Sequence[str]) -> Request | None:
    """Return the request, or None after printing the help or the version that was asked for."""
    app = App(
        name="vsray",
        help="Virtual sensing at city scale: which sensors to keep, and models for the rest.",
        version=vsray.__version__,
        help_format="plaintext",
        result_action="return_value",
        default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
    )
    # Only the general help, and the message on a misspelt command, need every command.
    named = [spec for spec in COMMANDS if spec.command in arguments[:1]]
    for order, spec in enumerate(named or COMMANDS):
        app.command(_command(spec), name=spec.command, sort_key=order, show=not spec.hidden)
    try:
        request: Request | None = app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        raise UserError(f"{' '.join(str(error).split())} See --help.") from None
    return request


def _command(spec: type[Spec]) -> Callable[..., Request]:
    """Return a function with the spec's fields as its signature. The spec converts its text."""

    def command(
        *positional: str, store: str | None = None, json: bool = False, **options: Any
    ) -> Request:
        values = {name: value for name, value in options.items() if value is not None}
        for number, name in enumerate(spec.positional):
            values[name] = (
                positional[number:] if _is_list(spec.model_fields[name]) else positional[number]
            )
        for name, value in values.items():
            # `--missing a --missing b` is `--missing a,b`. A path may hold commas of its own.
            if isinstance(value, list) and name not in spec.reads:
                values[name] = ",".join(value)
        request = Request(spec.of(values, dashes=True), store, json)
        request.spec.check_output()
        return request

    fields = spec.model_fields
    # The spec's own options first, then those that it inherits.
    declared = [name for name in fields if name in vars(spec).get("__annotations__", fields)]
    ordered = dict.fromkeys([*spec.positional, *declared, *fields])
    parameters = [_parameter(spec, name, fields[name]) for name in ordered]
    store_help = "A folder or s3://bucket/prefix. Else VSRAY_STORE, else ./vsray-store."
    parameters += [
        _keyword("store", str | None, group=_COMMON, help=store_help),
        _keyword("json", bool, False, group=_COMMON, help="Print one JSON object instead of text."),
    ]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    command.__doc__ = spec.__doc__
    return command


def _is_list(field: FieldInfo) -> bool:
    return get_origin(field.annotation) in (tuple, dict)


def _parameter(spec: type[Spec], name: str, field: FieldInfo) -> Argument:
    if name in spec.positional:
        kind = Argument.VAR_POSITIONAL if _is_list(field) else Argument.POSITIONAL_ONLY
        return Argument(name, kind, annotation=Annotated[str, Parameter(help=field.description)])
    types = (field.annotation, *get_args(field.annotation))
    choices = [choice for each in types if get_origin(each) is Literal for choice in get_args(each)]
    help_text = field.description or ""
    if choices:
        help_text += f" One of: {', '.join(choices)}."
    if isinstance(field.default, str | int | float) and not isinstance(field.default, bool):
        help_text += f" Default: {field.default}."
    settings: dict[str, Any] = {"help": help_text, "required": field.is_required()}
    is_reading = issubclass(spec, ReadOptions) and name in ReadOptions.model_fields
    settings["group"] = _READING if is_reading else _OPTIONS
    if name == "output":
        settings["name"] = ("--output", "-o")
    if bool in types:
        if field.default is not False:
            settings["negative"] = f"--no-{name.replace('_', '-')}"
        return _keyword(name, bool | None, **settings)
    settings["allow_leading_hyphen"] = name in ("missing", "offset")
    return _keyword(name, list[str] | None if _is_list(field) else str | None, **settings)


def _keyword(name: str, kind: Any, default: Any = None, /, **settings: Any) -> Argument:
    annotation = Annotated[kind, Parameter(show_default=False, **settings)]
    return Argument(name, Argument.KEYWORD_ONLY, default=default, annotation=annotation)
