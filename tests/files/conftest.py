from pathlib import Path

import pytest

from tests.files.support import json_lines


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes bytes, text, or rows as JSON Lines, into the working directory."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        content = json_lines(content) if isinstance(content, list) else content
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write
