"""The monitor's record of its own estimates."""

import msgspec
import numpy as np
import pytest

from recallwatch.alerts.self_check import Ledger, self_check, with_settled, with_statements
from recallwatch.config.monitor import Monitor
from recallwatch.model.estimates import Estimate, Outcomes, Result
from recallwatch.model.time import DAY
from recallwatch.store.counts.spans import prediction_spans
from recallwatch.store.counts.timeline import Timeline
from tests.simulation.replay import START

MONITOR = Monitor.model_validate({"horizon": "30d", "windows": ["7d"]})


def ledgers(errors):
    """A monitor is off by these on its days, and claims a standard error of 0.01. Recall is always 0.8."""
    ledger = Ledger()
    for day, error in enumerate(errors):
        now = START + day * DAY
        timeline = Timeline.at(now, prediction_spans(MONITOR))
        ledger = with_settled(ledger, now - 30 * DAY, timeline, lambda *_: {"recall": Estimate(0.8)})
        value, margin = 0.8 + error, 0.0196 * ledger.widening
        figures = {"recall": Estimate(value, value - margin, value + margin)}
        said = Result("7d", None, Outcomes(1, 1, 1, 1, 1, 0), figures, {})
        ledger = with_statements(ledger, [said], MONITOR, timeline, now)
        yield ledger


def test_the_record_is_that_of_the_settled_statements():
    *_, ledger = ledgers([0.03, -0.01, 0.01, 0.01] * 5 + [0.5] * 30)
    check = self_check(ledger, MONITOR)
    [record] = check.records
    assert (record.checks, check.waiting) == (20, 30)
    assert (record.bias, record.error, record.coverage) == pytest.approx((0.01, 0.015, 0.75))
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(ledger), type=Ledger) == ledger


def test_a_poor_record_widens_until_the_intervals_hold_and_a_better_one_ends_that():
    rng = np.random.default_rng(5)
    history = list(ledgers(np.r_[rng.normal(0, 0.025, 200), rng.normal(0, 0.002, 100)]))
    assert 1.8 < history[200].widening < 3.2
    assert self_check(history[200], MONITOR).records[0].coverage >= 0.88
    assert history[-1].widening == 1  # Intervals that are far too wide are never narrowed.
    assert len(history[-1].checked) == 60


def test_honest_intervals_are_rarely_widened():
    noise = np.random.default_rng(6).normal(0, 0.01, 606)
    errors = np.convolve(noise, np.ones(7) / np.sqrt(7), "valid")  # Overlapping windows err together.
    assert np.mean([ledger.widening > 1 for ledger in ledgers(errors)]) < 0.05
