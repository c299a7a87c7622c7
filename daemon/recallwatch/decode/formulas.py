"""JMESPath over columns.

The paths in an expression are read as columns, and the interpreter, which is slow, runs once for
each different combination of their values. A filter on an event's type thus costs next to nothing.
"""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
from jmespath.visitor import Options, TreeInterpreter

from recallwatch.decode.columns import Column
from recallwatch.decode.functions import MappingFunctions
from recallwatch.decode.scalars import FAILED, MISSING, text_of
from recallwatch.settings.expressions import VARIABLES, Node, Steps, syntax_tree

# In these, only the first child reads the event; the others read what it gave.
_CHAINS = {"subexpression", "index_expression", "pipe", "projection", "value_projection", "filter_projection"}
_QUESTIONS = {"comparator", "and_expression", "not_expression"}


class _Interpreter(TreeInterpreter):
    """Finds each node's method at once. The library's own way takes a quarter of an expression's time."""

    def __init__(self, tree: Node) -> None:
        super().__init__(Options(custom_functions=MappingFunctions()))
        self._methods = {node["type"]: getattr(self, f"visit_{node['type']}") for node in _nodes(tree)}

    def visit(self, node: Any, value: Any) -> Any:
        return self._methods[node["type"]](node, value)


class Formula:
    def __init__(self, text: str, *, is_condition: bool) -> None:
        tree = syntax_tree(text)
        self.is_path = _path_of(tree) is not None
        self.inputs: list[Steps] = []
        self._tree: Any = self._with_inputs(tree)
        operands = [child["type"] for child in self._tree["children"]] if len(self.inputs) == 2 else []
        self._is_fallback = tree["type"] == "or_expression" and operands == ["field", "field"]
        self._needs_an_input = not is_condition and tree["type"] in _QUESTIONS
        self._interpreter = _Interpreter(self._tree)
        for node in _nodes(self._tree):
            _require_valid(node, text)

    def apply(self, columns: list[Column], length: int) -> Column:
        if self._is_fallback:
            return _first_or_second(*columns)
        distinct = [column.distinct() for column in columns]
        combination = np.zeros(length, np.int64)
        for codes, values in distinct:
            combination = combination * len(values) + codes
            if combination.max(initial=0) >= 2**31:
                combination = np.unique(combination, return_inverse=True)[1]
        _, rows, codes_of_results = np.unique(combination, return_index=True, return_inverse=True)
        arguments = [Column(values, codes[rows]).objects() for codes, values in distinct]
        results = map(self._evaluate, zip(*arguments, strict=True) if arguments else [()])
        return Column(list(results), codes_of_results)

    def _evaluate(self, arguments: tuple[object, ...]) -> object:
        """Null means that nothing was found, so only a path can give the null that withdraws a label."""
        given = dict(enumerate(map(_as_json, arguments)))
        nothing_given = bool(given) and all(value is None for value in given.values())
        if nothing_given and self._needs_an_input:
            return MISSING  # `verdict == 'fraud'` must not make a negative of an event with no verdict
        try:
            result = self._interpreter.visit(self._tree, given)
        except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
            return MISSING if nothing_given else FAILED
        return MISSING if result is None else result

    def _with_inputs(self, node: Node) -> Node:
        """The tree, with each path into the event replaced by the number of an input."""
        if (path := _path_of(node)) is not None:
            if path not in self.inputs:
                self.inputs.append(path)
            return {"type": "field", "children": [], "value": self.inputs.index(path)}
        children = node["children"]
        if node["type"] == "expref":
            return node
        if node["type"] not in _CHAINS:
            return {**node, "children": [self._with_inputs(child) for child in children]}
        if node["type"] == "subexpression":
            for taken in range(len(children) - 1, 1, -1):
                if _path_of(start := {**node, "children": children[:taken]}) is not None:
                    return {**node, "children": [self._with_inputs(start), *children[taken:]]}
        return {**node, "children": [self._with_inputs(children[0]), *children[1:]]}


def _first_or_second(first: Column, second: Column) -> Column:
    """`a || b` mostly reads ids, which all differ. Unlike Python, JMESPath takes 0 for true."""
    return Column(
        [
            one if one or (one == 0 and one is not False) else MISSING if other is None else other
            for one, other in zip(first.objects(), second.objects(), strict=True)
        ]
    )


def _as_json(value: object) -> object:
    if type(value) in (str, list, dict):
        return value
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, (UUID, date, bytes)):
        return text_of(value)
    return None if value is MISSING else value


def _path_of(node: Node) -> Steps | None:
    if node["type"] in ("field", "index"):
        return (node["value"],)
    if node["type"] in ("current", "identity"):
        return ()
    if node["type"] not in ("subexpression", "index_expression"):
        return None
    parts = [_path_of(child) for child in node["children"]]
    return None if None in parts else tuple(step for part in parts for step in part or ())


def _nodes(node: Node) -> Iterator[Node]:
    yield node
    for child in node["children"]:
        if isinstance(child, dict):
            yield from _nodes(child)


def _require_valid(node: Node, text: str) -> None:
    """JMESPath would notice these only as it met an event."""
    if node["type"] == "field" and node["value"] in VARIABLES:
        raise ValueError(f"in {text!r}, {node['value']} cannot follow a pipe or stand inside a projection")
    if node["type"] != "function_expression":
        return
    if (function := MappingFunctions.FUNCTION_TABLE.get(node["value"])) is None:
        raise ValueError(f"in {text!r}, there is no function {node['value']}()")
    wanted, given = function["signature"], len(node["children"])
    if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
        raise ValueError(f"in {text!r}, {node['value']}() takes {len(wanted)} argument(s), not {given}")
