import pkgutil
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

import vsray

ROOT = Path(__file__).parents[1]


def test_no_module_hides_a_function_of_the_same_name():
    modules = {module.name for module in pkgutil.iter_modules(vsray.__path__)}
    assert modules.isdisjoint(vsray.__all__)


def requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return {each.name: each for each in map(Requirement, project["dependencies"])}


def test_ctgan_is_left_out_only_where_it_cannot_be_installed():
    marker = requirements()["ctgan"].marker
    assert marker.evaluate({"python_version": "3.13"})
    assert not marker.evaluate({"python_version": "3.14"})


def test_every_dependency_has_a_lower_bound_that_admits_the_tested_version():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    tested = dict(line.split("==") for line in lines if not line.startswith("#"))
    for name, requirement in requirements().items():
        assert ">=" in {bound.operator for bound in requirement.specifier}, name
        assert tested[name] in requirement.specifier, name
