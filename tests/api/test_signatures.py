import inspect
import pickle
import pydoc
import subprocess
import sys

import pytest

import vsray
from vsray import UserError
from vsray.api import stubs, types
from vsray.specs import COMMANDS

SPECS = [spec for spec in COMMANDS if spec.command in vsray.FUNCTIONS]


def test_the_stub_is_up_to_date():
    assert stubs.STUB.read_text(encoding="utf-8") == stubs.text(), "Run `make stubs`."


def test_every_command_is_a_function_unless_it_is_only_for_a_terminal():
    assert {spec.command for spec in COMMANDS} - set(vsray.FUNCTIONS) == {"demo", "job", "accept"}


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.command)
def test_a_function_has_each_option_with_its_default_its_type_and_its_help(spec):
    function = getattr(vsray, spec.command)
    parameters = inspect.signature(function).parameters
    for name, field in spec.model_fields.items():
        assert f"\n    {name}: " in function.__doc__
        if not field.is_required() and name != "runs":
            assert parameters[name].default == field.get_default(call_default_factory=True)
    for parameter in parameters.values():
        eval(parameter.annotation, vars(types))


def test_help_shows_the_options_as_python_spells_them():
    text = pydoc.plain(pydoc.render_doc(vsray.select))
    assert "keep: 'int | None' = None" in text
    assert "survive_failure: Hold `max_error` even after" in text
    assert "timezone: 'str | None'" in text


def test_a_mistaken_call_is_named(store):
    with pytest.raises(UserError, match="Did you mean 'keep'"):
        vsray.select("town", variable="no2", kepe=3)
    with pytest.raises(UserError, match="select needs variable"):
        vsray.select("town", keep=3)
    with pytest.raises(UserError, match="files should be"):
        vsray.predict("plan", 5)
    with pytest.raises(TypeError, match="too many positional"):
        vsray.select("town", "no2")
    with pytest.raises(TypeError, match="multiple values for argument 'run'"):
        vsray.show("plan", run="other")


def test_a_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(vsray.select)) is vsray.select


def test_importing_vsray_loads_no_library():
    script = "import sys, vsray; assert not {'numpy', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
