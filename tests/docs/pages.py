import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, *languages):
    """The (language, text) of its fenced blocks."""
    found = re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text())
    return [(language, text) for language, text in found if language in languages]


def shows(output, shown):
    """Whether a program's output has the lines of a `text` block, in order.

    In the block, `…` stands for whatever was left out. Numbers may differ, since they follow the clock.
    """
    rest = _without_numbers(output)
    for part in filter(None, map(str.strip, re.split("[…\n]", _without_numbers(shown)))):
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return True


def _without_numbers(text):
    return re.sub(r"\d+([.,]\d+)*", "0", text)
