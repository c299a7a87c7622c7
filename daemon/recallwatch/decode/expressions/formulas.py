"""JMESPath over columns.

The paths in an expression are read as columns, and the rest runs once for each different
combination of their values. A filter on an event's type thus costs next to nothing.
"""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from recallwatch.config.expressions import VARIABLES, Node, Steps, syntax_tree
from recallwatch.decode.columns import Column, as_objects
from recallwatch.decode.expressions.attributes import UNLISTED, AttributeIndex, AttributesPath
from recallwatch.decode.expressions.compiler import compiled
from recallwatch.decode.expressions.functions import MappingFunctions
from recallwatch.decode.frames import Frame
from recallwatch.decode.scalars import FAILED, MISSING, text_of
from recallwatch.model.arrays import Ints

# In these, only the first child reads the event; the others read what it gave.
_CHAINS = {"subexpression", "index_expression", "pipe", "projection", "value_projection", "filter_projection"}
_STEPS_THROUGH_LISTS = {"field", "identity", "subexpression", "flatten", "projection"}
_QUESTIONS = {"comparator", "and_expression", "not_expression"}
_JSON_TYPES = {str, list, dict, int, float, bool, type(None)}


class _Input(NamedTuple):
    path: Steps
    attribute: str | None = None  # the key to look up, where the path leads to a list of attributes

    def read(self, frame: Frame) -> Column:
        if self.attribute is None:
            return frame.column(self.path)
        if self.path not in frame.indexes:
            frame.indexes[self.path] = AttributeIndex.of(frame.column(self.path))
        return frame.indexes[self.path].find(self.attribute)


class Formula:
    def __init__(self, text: str, *, is_condition: bool) -> None:
        tree = syntax_tree(text)
        self.is_path = _path_of(tree) is not None
        self.fields_passed = _fields_passed(tree)
        self._inputs: list[_Input] = []
        tree_of_inputs = self._with_inputs(tree)
        self.inputs = [one.path for one in self._inputs]
        operands = [child["type"] for child in tree_of_inputs["children"]] if len(self._inputs) == 2 else []
        self._is_fallback = (
            tree["type"] == "or_expression" and bool(operands) and {"input", "attribute"}.issuperset(operands)
        )
        self._needs_an_input = not is_condition and tree["type"] in _QUESTIONS
        for node in _nodes(tree_of_inputs):
            _require_valid(node, text)
        self._run = compiled(tree_of_inputs)
        self._nothing = (None,) * len(self._inputs) or None

    def apply(self, frame: Frame) -> Column:
        columns, length = [one.read(frame) for one in self._inputs], len(frame)
        if self._is_fallback:
            return _first_or_second(*columns)
        if not columns:
            return Column.constant(self._evaluate(()), length)
        codes = None
        if not any(column.codes is None and _holds_collections(column) for column in columns):
            columns, codes = _combinations(columns, length)
        arguments = [_as_json(column) for column in columns]
        return Column(list(map(self._evaluate, zip(*arguments, strict=True))), codes)

    def _evaluate(self, arguments: tuple[object, ...]) -> object:
        """Null means that nothing was found, so only a path can give the null that withdraws a label."""
        if self._needs_an_input and arguments == self._nothing:
            return MISSING  # `verdict == 'fraud'` must not make a negative of an event with no verdict
        try:
            result = self._run(arguments)
        except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
            return MISSING if arguments == self._nothing else FAILED
        return MISSING if result is None else result

    def _with_inputs(self, node: Node) -> Node:
        """The tree, with each path into the event replaced by the number of an input."""
        if (path := _path_of(node)) is not None:
            return self._numbered("input", _Input(path))
        children = node["children"]
        if node["type"] == "function_expression" and node["value"] == "attribute" and len(children) == 2:
            path, key = _path_of(children[0]), children[1].get("value")
            if path is not None and children[1]["type"] == "literal" and type(key) is str:
                return self._numbered("attribute", _Input(AttributesPath(path), key))
        if node["type"] == "expref":
            return node
        if node["type"] not in _CHAINS:
            return {**node, "children": [self._with_inputs(child) for child in children]}
        if node["type"] == "subexpression":
            for taken in range(len(children) - 1, 1, -1):
                if _path_of(start := {**node, "children": children[:taken]}) is not None:
                    return {**node, "children": [self._with_inputs(start), *children[taken:]]}
        return {**node, "children": [self._with_inputs(children[0]), *children[1:]]}

    def _numbered(self, kind: str, given: _Input) -> Node:
        if given not in self._inputs:
            self._inputs.append(given)
        return {"type": kind, "children": [], "value": self._inputs.index(given)}


def _holds_collections(column: Column) -> bool:
    """Telling lists or objects apart takes longer than running an expression on each."""
    return not {list, dict}.isdisjoint(map(type, as_objects(column.values[:16])))


def _combinations(columns: list[Column], length: int) -> tuple[list[Column], Ints]:
    """The different rows, and which of them each row is."""
    distinct = [
        (column.codes, column.values)
        if column.codes is not None and _holds_collections(column)
        else column.distinct()
        for column in columns
    ]
    combination = np.zeros(length, np.int64)
    for codes, values in distinct:
        combination = combination * len(values) + codes
        if combination.max(initial=0) >= 2**31:
            combination = np.unique(combination, return_inverse=True)[1]
    _, rows, inverse = np.unique(combination, return_index=True, return_inverse=True)
    return [Column(values, codes[rows]) for codes, values in distinct], inverse


def _first_or_second(first: Column, second: Column) -> Column:
    """`a || b` mostly reads ids, which all differ. Unlike Python, JMESPath takes 0 for true."""
    return Column(
        [
            one
            if one or (one == 0 and one is not False)
            else MISSING
            if other is None or other is UNLISTED
            else other
            for one, other in zip(first.objects(), second.objects(), strict=True)
        ]
    )


def _as_json(column: Column) -> list[Any]:
    values = column.objects()
    if _JSON_TYPES.issuperset(map(type, values)):
        return values
    return [value if type(value) in _JSON_TYPES else _json_value(value) for value in values]


def _json_value(value: object) -> object:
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


def _fields_passed(tree: Node) -> Steps | None:
    """For an expression such as `a[].b[].c`, which only steps through fields and lists, those fields."""
    nodes = list(_nodes(tree))
    if all(node["type"] in _STEPS_THROUGH_LISTS for node in nodes):
        return tuple(node["value"] for node in nodes if node["type"] == "field")
    return None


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
