import ast
from collections import Counter
from pathlib import Path

import recallwatch


def test_no_two_public_classes_have_one_name():
    names = Counter(
        node.name
        for file in Path(recallwatch.__file__).parent.rglob("*.py")
        for node in ast.parse(file.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []
