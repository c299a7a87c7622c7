"""Writes the tables of docs/reference/metrics.md from the catalogue: `python -m tests.present.reference`."""

import re
from pathlib import Path

from recallwatch.model.reasons import REASONS
from recallwatch.present.prometheus.catalogue.health import DAEMON_METRICS
from recallwatch.present.prometheus.catalogue.metrics import TOPICS

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/reference/metrics.md"
MARK = "<!-- From here on, written by `python -m tests.present.reference`. -->\n"
# Users' queries depend on these names, so the list changes by hand only.
GOLDEN_NAMES = set(Path(__file__).with_name("metric_names.txt").read_text().split())


def names_in(text):
    """The daemon's metrics that a text names. Recorded series and prefixes do not count."""
    return set(re.findall(r"(?<![\w:])recallwatch_\w*[a-z0-9](?![\w:])", text))


def _table(title, metrics):
    yield f"\n## {title}\n\n| metric | labels | meaning |\n| --- | --- | --- |\n"
    for metric in metrics:
        labels = ", ".join((*metric.labels, *["currency"] * metric.priced))
        yield f"| `{metric.name}` | {labels} | {metric.help} |\n"


def page():
    parts = [PAGE.read_text().partition(MARK)[0], MARK]
    parts += ["\n## Why a figure is withheld\n\n| reason | meaning |\n| --- | --- |\n"]
    parts += [f"| `{reason}` | {meaning} |\n" for reason, meaning in REASONS.items()]
    for topic in TOPICS:
        parts += _table(topic.title, topic)
    return "".join([*parts, *_table("The daemon", DAEMON_METRICS)])


if __name__ == "__main__":
    PAGE.write_text(page())
