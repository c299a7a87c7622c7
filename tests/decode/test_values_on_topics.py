"""Values that people really write, from a topic's messages to the daemon's figures."""

from contextlib import closing

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from recallwatch.alerts.assess import assess
from recallwatch.alerts.state import AlertState
from recallwatch.config.monitor import Monitor
from recallwatch.decode.decoder import stream_decoder
from recallwatch.store.engine import Engine
from tests.decode.support import NOW, messages
from tests.files.support import PAIRS, spelt


@pytest.fixture
def watch(tmp_path):
    def run(rows, of_both=None, of_predictions=None, batch=100, **settings):
        """The result for all predictions, and the analysis of their scores."""
        streams = {"predictions": (of_both or {}) | (of_predictions or {}), "labels": [of_both or {}]}
        monitor = Monitor(horizon="1d", unlabelled="unknown", **streams, **settings)
        with closing(Engine(monitor, tmp_path)) as engine:
            engine.advance(NOW)
            for name in monitor.streams:
                decoder = stream_decoder(monitor, name)
                for start in range(0, len(rows), batch):
                    events = [{"id": id, **row} for id, row in enumerate(rows[start : start + batch], start)]
                    engine.add(name, decoder.decode(messages(*events), NOW))
            scores, _ = assess(engine.counts, NOW, NOW, AlertState())
        return tuple(
            next((one for one in found if (one.window, one.model) == ("all", None)), None)
            for found in (scores.results, scores.analysis.scores)
        )

    return run


def as_rows(pairs):
    return [{"prediction": one, "label": other} for one, other in pairs]


@pytest.mark.parametrize(
    ("pairs", "stream"),
    [
        (spelt((-1, 1)), {"values": {-1: 1, "*": 0}}),
        (spelt(("F", "N")), {"values": {"F": 1, "*": 0}}),
        (spelt(("toxic", "None")), {"values": {"toxic": 1, "None": 0}}),
        ([*PAIRS, (-100, -100)], {"ignore": [-100]}),
    ],
)
def test_named_values_outrank_the_built_in_ones(watch, pairs, stream):
    assert watch(as_rows(pairs), stream)[0].counts == (3, 1, 1, 5, 0, 0)


@pytest.mark.parametrize("marker", ["nan", "N/A", "", "<NA>"])
def test_a_missing_value_is_not_among_all_other_values(watch, marker):
    rows = as_rows([*spelt(("bad", "ok")), ("bad", marker)])
    assert watch(rows, {"values": {"bad": 1, "*": 0}})[0].counts == (3, 1, 1, 5, 1, 0)


@pytest.mark.parametrize("odd", [{"score": "NaN"}, {"amount": None}, {"currency": "CHF"}, {"sample_rate": 7}])
def test_a_miss_with_a_bad_side_field_is_still_a_miss(watch, odd):
    rows = [
        row | {"score": 0.2 + row["prediction"] / 2, "amount": 9, "currency": "EUR"} for row in as_rows(PAIRS)
    ]
    rows[PAIRS.index((0, 1))] |= odd
    result, _ = watch(rows, None, {"amount_scale": {"EUR": 1}}, cost={"fn": {"amount": 1}, "fp": 0})
    assert result.figures["recall"].value == 0.75
    assert result.figures["cost"].value == (None if odd.keys() & {"amount", "currency"} else 9)


@pytest.mark.parametrize(
    ("said", "true", "stream"),
    [
        ([[1, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 1]], {}),
        (["['a', 'b']", "['c']"], ["['a']", "['b' 'c']"], {}),
        (["a|b", "c"], ["a", "b|c"], {"separator": "|"}),
        ([[0.9, 0.6, 0.1], [0.2, 0.3, 0.8]], [["a"], ["b", "c"]], {}),
    ],
)
def test_ways_to_write_tags(watch, said, true, stream):
    rows = as_rows(zip(said, true, strict=True))
    result, _ = watch(rows, stream, task="multilabel", classes=["a", "b", "c"], threshold=0.5)
    assert {name: each.counts[:3] for name, each in result.classes.items()} == {
        "a": (1, 0, 0),
        "b": (0, 1, 1),
        "c": (1, 0, 0),
    }


def scored(size):
    random = np.random.default_rng(3)
    truth = random.random(size) < 0.3
    return truth, 1 / (1 + np.exp(1 - 2 * truth - random.normal(size=size)))


@pytest.mark.parametrize("batch", [7, 1000])
def test_narrow_scores_that_come_a_few_at_a_time(watch, batch):
    truth, chance = scored(700 if batch < 10 else 5000)
    rows = [
        {"score": 0.8001 + 0.0008 * one, "label": other}
        for one, other in zip(chance.tolist(), truth.tolist(), strict=True)
    ]
    _, scores = watch(rows, threshold=0.8005, batch=batch)
    assert scores.figures["roc_auc"].value == approx(roc_auc_score(truth, chance), abs=0.002)


@pytest.mark.parametrize("direction", [None, "lower"])
def test_a_score_that_points_down(watch, direction):
    truth, chance = scored(300)
    rows = [
        {"prediction": one > 0.5, "score": -40 * one, "label": other}
        for one, other in zip(chance.tolist(), truth.tolist(), strict=True)
    ]
    area = watch(rows, None, {"score_direction": direction})[1].figures["roc_auc"]
    assert area.withheld == (None if direction else "score_points_down")
    assert area.value == (direction and approx(roc_auc_score(truth, chance), abs=0.002))
