"""YAML without its surprises: no key given twice, and no `0123` or `NO` turned into something else."""

import re
from pathlib import Path
from typing import Any

import yaml

from recallwatch.config.loading.keys import Place
from recallwatch.errors import UsageError

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        if node.style is None and re.search(r"(^-?|:)\xa0", node.value):
            problem = "there is a no-break space, as copied from a web page; type a plain one"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in lines:
                    problem = f"{key.value} is given twice, here and on line {lines[key.value]}"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                lines[key.value] = key.start_mark.line + 1
                if key.tag != f"{_TAG}merge":
                    key.tag = f"{_TAG}str"
        return node


def _as_written(loader: _Loader, node: yaml.ScalarNode) -> object:
    """What would not read back the same stays text. Where a number is wanted, it is parsed later."""
    value = yaml.SafeLoader.yaml_constructors[node.tag](loader, node)
    return value if str(value).lower() == node.value.lower() else node.value


for _kind in ("bool", "int", "float"):
    _Loader.add_constructor(_TAG + _kind, _as_written)
_Loader.add_constructor(f"{_TAG}timestamp", lambda loader, node: node.value)


class Document:
    def __init__(self, path: Path) -> None:
        try:
            loader = _Loader(path.read_bytes())
            self._root = loader.get_single_node()
            self.data: object = loader.construct_document(self._root) if self._root else {}
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            # The library's own message quotes the file, which may hold a password.
            problem = re.sub(r""" ?(['"])(?!<)[^'"]{3,}\1""", "", error.problem or "")
            marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
            lines = " to ".join(dict.fromkeys(str(mark.line + 1) for mark in marks))
            raise UsageError(f"{path}, line {lines}: this is not valid YAML: {problem}") from None
        except yaml.reader.ReaderError:
            raise UsageError(f"{path} is not plain text in UTF-8") from None
        except (ValueError, KeyError, RecursionError):
            raise UsageError(
                f"{path} is nested too deeply, or has a value that does not fit its tag"
            ) from None

    def line_of(self, place: Place) -> int | None:
        """Of the innermost key that the file has."""
        node, line = self._root, None
        for step in place:
            if isinstance(node, yaml.MappingNode):
                if found := [pair for pair in node.value if pair[0].value == step]:
                    key, node = found[-1]
                    line = key.start_mark.line + 1
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line + 1
        return line
