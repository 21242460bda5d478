import pkgutil

import vsray


def test_no_module_hides_a_function_of_the_same_name():
    modules = {module.name for module in pkgutil.iter_modules(vsray.__path__)}
    assert modules.isdisjoint(vsray.__all__)
