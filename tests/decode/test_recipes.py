from collections import Counter

import pytest

from recallwatch.config.loading.file import load_settings, require_daemon_settings
from recallwatch.decode.decoder import label_decoder, prediction_decoder
from tests.decode.recipes import DIRECTORY, RECIPES
from tests.decode.support import NOW, STAMP, messages, rows


def decoded(name, monitor_name):
    settings = load_settings(DIRECTORY / f"{name}.yml")
    require_daemon_settings(settings)
    monitor, topics = settings.monitors[monitor_name], RECIPES[name](STAMP).topics
    streams = [(prediction_decoder(monitor), monitor.predictions)]
    streams += [(label_decoder(monitor, source), source) for source in monitor.labels]
    return [decoder.decode(messages(*topics[stream.topic]), NOW) for decoder, stream in streams]


@pytest.mark.parametrize("name", sorted(path.stem for path in DIRECTORY.iterdir()))
def test_outcomes(name):
    case = RECIPES[name](STAMP)
    for monitor in case.monitors:
        predictions, *sources = streams = decoded(name, monitor)
        truth = {row["key"]: row for source in sources for row in rows(source)}
        predicted = {row["key"]: row for row in rows(predictions)}
        cells = Counter()
        for key, row in predicted.items():
            if key not in truth or truth[key]["label"] is None:
                cells[None] += 1
            elif "classes" in row and row["flagged"]:
                cells[True, set(row["classes"]) == set(truth[key]["classes"])] += 1
            else:
                cells[row["flagged"], truth[key]["label"]] += 1
        order = [(True, True), (True, False), (False, True), (False, False), None]
        assert tuple(cells[cell] for cell in order) == case.outcomes[monitor]
        assert [r.reason for stream in streams for r in stream.rejections] == case.rejected.get(monitor, [])
        assert all(0 <= row["time"] - STAMP <= 1 for stream in streams for row in rows(stream))


@pytest.mark.parametrize(
    ("name", "monitor", "field", "expected"),
    [
        ("stripe-disputes", "fraud", "amount", pytest.approx([129.99, 12999 * 0.0065, *[129.99] * 4, None])),
        ("adyen-notifications", "fraud", "amount", pytest.approx([129.99] * 8)),
        ("debezium-rows", "fraud", "amount", [129.99] * 6),
        ("kserve-inference-logs", "fraud", "score", [0.03, 0.8, 0.6, 0.1]),
        ("kserve-inference-logs", "fraud", "model", ["fraud"] * 4),
        (
            "openai-moderation",
            "moderation-categories",
            "classes",
            [["harassment", "self-harm/intent"], [], []],
        ),
        ("llama-guard", "guard-hazards", "classes", [["S10", "S2"], [], []]),
    ],
)
def test_predicted_fields(name, monitor, field, expected):
    assert [row[field] for row in rows(decoded(name, monitor)[0])] == expected
