"""Which tests need a program beside Python, worked out from the code that they can reach."""

import functools
import inspect
from types import CodeType, ModuleType

from tests.services.tools import require


def needs_service(item):
    fixtures = [one.func for definitions in _fixture_definitions(item) for one in definitions]
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return any(map(reaches_service, filter(_is_test_code, [item.function, *fixtures, *parameters])))


def shares_module_fixture(item):
    return any(one.scope == "module" for definitions in _fixture_definitions(item) for one in definitions)


@functools.cache
def reaches_service(start):
    """Every such program is found through `require`."""
    seen, left = {start}, [start]
    while left:
        found = set(filter(_is_test_code, _mentioned(left.pop()))) - seen
        seen |= found
        left += found
    return require in seen


def _fixture_definitions(item):
    return item._fixtureinfo.name2fixturedefs.values()


def _is_test_code(thing):
    is_code = inspect.isclass(thing) or inspect.isfunction(thing) or thing is require
    return is_code and thing.__module__.startswith("tests.")


def _mentioned(thing):
    if inspect.isclass(thing):
        return [*thing.__bases__, *(getattr(one, "__func__", one) for one in vars(thing).values())]
    function = inspect.unwrap(thing)
    names = set(_names(function.__code__))
    named = [function.__globals__.get(name) for name in names]
    modules = [one for one in named if isinstance(one, ModuleType)]
    return named + [vars(module).get(name) for module in modules for name in names]


def _names(code):
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
