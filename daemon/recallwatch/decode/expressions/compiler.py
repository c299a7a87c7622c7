"""JMESPath's common nodes as closures, which run several times as fast as its interpreter.

The interpreter defines what an expression means, and still runs every other node.
"""

from collections.abc import Callable
from functools import partial, reduce
from operator import itemgetter
from typing import Any, TypeAlias

from jmespath.visitor import Options, TreeInterpreter

from recallwatch.config.expressions import Node
from recallwatch.decode.columns import attribute_for
from recallwatch.decode.expressions.attributes import attribute_result
from recallwatch.decode.expressions.functions import MappingFunctions
from recallwatch.decode.scalars import MISSING

Compiled: TypeAlias = Callable[[Any], Any]

_FUNCTIONS = MappingFunctions()
_NUMBERS = (int, float)


class _Interpreter(TreeInterpreter):
    def visit_input(self, node: Node, arguments: tuple[object, ...]) -> object:
        return arguments[node["value"]]

    def visit_attribute(self, node: Node, arguments: tuple[object, ...]) -> object:
        return attribute_result(arguments[node["value"]])


_INTERPRETER: Any = _Interpreter(Options(custom_functions=_FUNCTIONS))


def compiled(node: Node) -> Compiled:
    """Beside JMESPath's own nodes, an `input` stands for an item of the tuple that the result is given.

    So does an `attribute`, for an item that an `AttributeIndex` has found.
    """
    parts: tuple[str, Any, list[Node]] = node["type"], node.get("value"), node["children"]
    match parts:
        case "input", number, _:
            return itemgetter(number)
        case "attribute", number, _:
            return _then(itemgetter(number), attribute_result)
        case "literal", constant, _:
            return lambda _: constant
        case "current" | "identity", _, _:
            return _itself
        case "field", name, _:
            return _field(name)
        case "index", at, _:
            return lambda value: value[at] if type(value) is list and -len(value) <= at < len(value) else None
        case "subexpression" | "index_expression" | "pipe", _, children:
            return reduce(_then, map(compiled, children))
        case "function_expression", name, children:
            return _call(name, list(map(compiled, children)))
        case "comparator", _, _:
            return _comparison(node)
        case kind, _, children if kind in _COMBINERS:
            return _COMBINERS[kind](*map(compiled, children))
    return partial(_INTERPRETER.visit, node)


def _itself(value: object) -> object:
    return value


def _field(name: str) -> Compiled:
    """On the way to the events of `each`, an object may have been parsed as a struct."""
    attribute = attribute_for(name)

    def field(value: object) -> object:
        if type(value) is dict:
            return value.get(name)
        return None if (found := getattr(value, attribute, None)) is MISSING else found

    return field


def _is_true(value: object) -> bool:
    """Unlike Python, JMESPath takes 0 for true."""
    return value is not None and value is not False and (bool(value) or value not in ("", [], {}))


def _then(first: Compiled, second: Compiled) -> Compiled:
    return lambda value: second(first(value))


def _or(first: Compiled, second: Compiled) -> Compiled:
    return lambda value: found if _is_true(found := first(value)) else second(value)


def _and(first: Compiled, second: Compiled) -> Compiled:
    return lambda value: second(value) if _is_true(found := first(value)) else found


def _not(operand: Compiled) -> Compiled:
    return lambda value: not _is_true(operand(value))


def _list(*items: Compiled) -> Compiled:
    return lambda value: None if value is None else [item(value) for item in items]


def _flatten(source: Compiled) -> Compiled:
    def flatten(value: object) -> list[object] | None:
        if type(items := source(value)) is not list:
            return None
        flat = []
        for item in items:
            if type(item) is list:
                flat += item
            else:
                flat.append(item)
        return flat

    return flatten


def _projection(source: Compiled, each: Compiled, condition: Compiled | None = None) -> Compiled:
    def project(value: object) -> list[object] | None:
        if type(items := source(value)) is not list:
            return None
        projected = []
        for item in items:
            if (condition is None or _is_true(condition(item))) and (found := each(item)) is not None:
                projected.append(found)
        return projected

    return project


def _comparison(node: Node) -> Compiled:
    (left, right), constant = map(compiled, node["children"]), node["children"][1].get("value")
    compare = _INTERPRETER.COMPARATOR_FUNC[node["value"]]
    if node["value"] == "eq" and node["children"][1]["type"] == "literal" and type(constant) is str:
        return lambda value: left(value) == constant
    if node["value"] in ("eq", "ne"):
        return lambda value: compare(left(value), right(value))

    def order(value: object) -> object:
        if type(first := left(value)) in _NUMBERS and type(second := right(value)) in _NUMBERS:
            return compare(first, second)
        return _INTERPRETER.visit(node, value)

    return order


def _call(name: str, operands: list[Compiled]) -> Compiled:
    """The library checks each combination of types once, unless it has to look inside a list."""
    entry: Any = _FUNCTIONS.FUNCTION_TABLE[name]
    function = entry["function"].__get__(_FUNCTIONS)
    looks_inside = any("-" in kind for parameter in entry["signature"] for kind in parameter["types"])
    allowed: set[tuple[type, ...]] = set()

    def checked(*arguments: Any) -> object:
        result = _FUNCTIONS.call_function(name, arguments)
        if not looks_inside:
            allowed.add(tuple(map(type, arguments)))
        return result

    def with_one(value: object) -> object:
        one = first(value)
        return function(one) if (type(one),) in allowed else checked(one)

    def with_two(value: object) -> object:
        one, other = first(value), last(value)
        return function(one, other) if (type(one), type(other)) in allowed else checked(one, other)

    def with_more(value: object) -> object:
        arguments = [operand(value) for operand in operands]
        return (function if tuple(map(type, arguments)) in allowed else checked)(*arguments)

    first, last = operands[0], operands[-1]
    return {1: with_one, 2: with_two}.get(len(operands), with_more)


_COMBINERS: dict[str, Callable[..., Compiled]] = {
    "or_expression": _or,
    "and_expression": _and,
    "not_expression": _not,
    "multi_select_list": _list,
    "flatten": _flatten,
    "projection": _projection,
    "filter_projection": _projection,
}
