"""What is said, and what is withheld, while labels are missing."""

import numpy as np
import pytest
from pydantic import ValidationError

from recallwatch.alerts.assess import assess
from recallwatch.alerts.state import AlertState
from recallwatch.config.estimation import Estimation
from recallwatch.model.time import DAY, HOUR
from tests.simulation.fraud import SETTINGS, fraud_world
from tests.simulation.replay import Replay, World, result
from tests.simulation.worlds import blocked_unseen, chargebacks, traffic

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SAMPLED = {"horizon": "90d", "unlabelled": "unknown"}


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def scored(world, at, settings):
    with Replay(world, settings) as replay:
        return replay.at(at, details=True)


def test_slow_misses_flatter_the_plain_recall_and_not_the_estimate(rng):
    scores = scored(fraud_world(rng, 500, 200)[0], 199.5 * DAY, SETTINGS)
    found = result(scores, "14d")
    assert found.observed["recall"] > 0.95
    assert found.figures["recall"].value == pytest.approx(0.8, abs=0.03)
    precision, recall, f1 = (found.figures[name].value for name in ("precision", "recall", "f1"))
    assert f1 == pytest.approx(2 / (1 / precision + 1 / recall))

    curve = next(curve for curve in scores.delay_curves if curve.side == "passed")
    assert np.interp(20 * DAY, curve.delays, curve.arrived) == pytest.approx(0.51, abs=0.02)
    evidence = scores.evidence["28d"]
    assert (evidence.completeness, evidence.age / DAY) == pytest.approx((0.33, 20), rel=0.1)
    drops = [scores.evidence[window].detectable_drop["recall"] for window in ("14d", "28d", "56d")]
    assert drops == sorted(drops, reverse=True)
    late = [point for point in scores.history if point.recall.value and point.start > scores.now - 20 * DAY]
    assert all(point.recall.lower < 0.8 < point.recall.upper < point.observed_recall for point in late[:2])
    assert len(late) >= 2


def test_the_first_weeks_give_precision_and_an_upper_bound_on_recall(rng):
    scores = scored(fraud_world(rng, 100, 30)[0], 30 * DAY, SETTINGS)
    figures = result(scores, "28d").figures
    assert scores.warming_up
    assert figures["recall"]._replace(upper=None) == (None, None, None, "warming_up")
    assert 0.8 < figures["recall"].upper < 0.95
    assert figures["precision"].value == pytest.approx(0.5, abs=0.03)


def test_a_prior_gives_an_estimate_in_the_first_weeks(rng):
    prior = {"passed": {"3d": 0.006, "7d": 0.083, "14d": 0.32, "20d": 0.51, "30d": 0.72, "45d": 0.88}}
    scores = scored(fraud_world(rng, 300, 30)[0], 30 * DAY, SETTINGS | {"estimation": {"prior_delay": prior}})
    assert scores.warming_up
    assert result(scores, "28d").figures["recall"].value == pytest.approx(0.8, abs=0.03)
    with pytest.raises(ValidationError, match="cannot fall"):
        Estimation.model_validate({"prior_delay": {"1d": 0.5, "2d": 0.4}})


def test_a_window_younger_than_its_labels_is_withheld(rng):
    world = traffic(rng)
    world = chargebacks(rng, world, rng.uniform(20, 40, len(world)) * DAY)
    figures = result(scored(world, 200 * DAY, SETTINGS), "14d").figures
    assert (figures["recall"].withheld, figures["precision"].withheld) == ("too_early", None)


@pytest.mark.parametrize("misses_reported", [False, True])
def test_without_a_sample_of_passed_items_recall_is_withheld(rng, misses_reported):
    world = traffic(rng, 10 * DAY, 5000)
    world.label("labels", world.flagged | (world.positive & misses_reported), HOUR)
    figures = result(scored(world, 11 * DAY, SAMPLED), "all").figures
    assert (figures["recall"].value, figures["recall"].withheld) == (None, "passed_unlabelled")
    assert figures["precision"].value == pytest.approx(world.positive[world.flagged].mean())


def test_a_source_of_positives_is_never_scaled_up(rng):
    world = traffic(rng, 10 * DAY, 5000)
    world.label("labels", world.positive & (rng.random(len(world)) < 0.3), HOUR)
    figures = result(scored(world, 11 * DAY, SAMPLED), "all").figures
    assert {figures[name].value for name in ("precision", "recall", "cost")} == {None}


@pytest.mark.parametrize("days_later", [0, 1, 100])
def test_a_backlog_labelled_at_one_sitting_is_scaled_by_its_shares(rng, days_later):
    world = traffic(rng, 10 * DAY, 20_000)
    audited = rng.random(len(world)) < np.where(world.flagged, 0.5, 0.05)
    world.label("labels", audited, 10 * DAY - world.time)
    caught, missed = (
        world.positive[side & audited].mean() * side.sum() for side in (world.flagged, ~world.flagged)
    )
    found = result(scored(world, (10 + days_later) * DAY, SAMPLED), "all").figures["recall"]
    assert found.value == pytest.approx(caught / (caught + missed), abs=0.002)
    assert found.upper - found.lower < 0.2


def test_a_sample_with_no_miss_in_it_does_not_prove_perfect_recall():
    flagged = np.arange(20_400) < 400
    world = World(np.zeros(len(flagged)), flagged, flagged)
    world.label("labels", flagged | (np.arange(len(flagged)) % 50 == 0))
    assert result(scored(world, DAY, {}), "all").figures["recall"][:3] == pytest.approx(
        (1, 0.68, 1), abs=0.02
    )


def test_slow_negatives_are_not_taken_for_high_precision_in_the_first_days(rng):
    world = traffic(rng, 5 * DAY, 20_000)
    world.label("labels", True, rng.exponential(np.where(world.positive, HOUR, 20 * DAY)))
    found = result(scored(world, 5 * DAY, SAMPLED), "all").figures["precision"]
    assert (found.value, found.withheld) == (None, "warming_up")
    assert found.lower < 0.5 < found.upper


@pytest.mark.parametrize("flagged", ["unknown", "negative"])
def test_scores_that_get_no_labels_give_bounds_and_no_point(rng, flagged):
    case = blocked_unseen(rng)
    settings = case.settings | {"unlabelled": {"flagged": flagged, "passed": "negative"}}
    figures = result(scored(case.world, case.times[0], settings), "all").figures
    for metric, worst, best in (("precision", 60 / 1000, 760 / 1000), ("recall", 60 / 230, 760 / 930)):
        assert figures[metric] == (
            None,
            pytest.approx(worst, abs=0.06),
            pytest.approx(best, abs=0.04),
            "unlabelled_scores",
        )
        assert figures[metric].lower < worst < best < figures[metric].upper


def test_items_whose_sample_rate_brings_no_labels_give_bounds(rng):
    case = blocked_unseen(rng)
    case.world.columns = {"sample_rate": np.where(case.world.columns["score"] >= 0.8, 0.1, 1)}
    precision = result(scored(case.world, case.times[0], case.settings), "all").figures["precision"]
    assert precision.withheld == "unlabelled_rate"
    assert precision.lower < 0.69 < precision.upper


@pytest.mark.parametrize(("share", "withheld"), [(0.01, None), (0.3, "unlabelled_part")])
def test_a_segment_with_no_labels_withholds_the_whole_only_if_it_is_large(rng, share, withheld):
    world = traffic(rng, 10 * DAY, 40_000)
    world.segments["shop"] = np.where(unreached := rng.random(len(world)) < share, "far", "near")
    world.label("labels", ~unreached & (rng.random(len(world)) < 0.5), HOUR)
    scores = scored(world, 11 * DAY, SAMPLED | {"segments": ["shop"]})
    assert result(scores, "all").figures["recall"].withheld == withheld


def test_stalled_reviews_do_not_lower_recall(rng):
    scores = scored(fraud_world(rng, 300, 214, "stall")[0], 213.9 * DAY, SETTINGS)
    assert result(scores, "28d").observed["recall"] < 0.9
    assert not any(verdict.breached for verdict in scores.verdicts)
    assert scores.sources["reviews"].missing


def flags_at(days):
    """Every other prediction is flagged, and none is positive."""
    return World(np.array(days) * DAY, np.arange(len(days)) % 2 == 1, np.zeros(len(days), bool))


WATCHING_PRECISION = {"horizon": "7d", "unlabelled": "negative", "objectives": {"precision": 0.5}}


@pytest.mark.parametrize(("stray_day", "fresh"), [(-2000, 300), (-8, 300), (-8, 10)])
def test_a_stray_old_prediction_does_not_end_the_warm_up(stray_day, fresh):
    with Replay(flags_at([stray_day] + [0] * fresh), WATCHING_PRECISION, written_at=0) as replay:
        scores = replay.at(HOUR)
    assert scores.warming_up
    assert [result(scores, window).figures["precision"].value for window in ("1d", "all")] == [None, None]
    assert not scores.verdicts[0].breached


def test_a_breach_never_rests_on_pending_items_alone():
    world = flags_at([-8] * 100 + [0] * 300)
    world.positive[:100] = world.flagged[:100]
    [verdict] = scored(world.label("labels", world.positive), HOUR, WATCHING_PRECISION).verdicts
    assert not verdict.breached


def test_one_prediction_after_a_pause_hides_nothing_that_has_settled():
    world = flags_at([-40] * 200 + [0])
    world.positive[:50] = True
    scores = scored(world.label("labels", world.positive), HOUR, WATCHING_PRECISION)
    assert result(scores, "settled").counts == (25, 75, 25, 75, 0, 0)
    assert result(scores, "all").figures["recall"].value == pytest.approx(0.5, abs=0.01)


def test_long_windows_hold_the_truth_during_a_drop(rng):
    world = fraud_world(rng, 500, 220, "drop to 0.6")[0]
    scores = scored(world, 220 * DAY, SETTINGS)
    for window, days in (("56d", 56), ("all", 220)):
        truth = world.flagged[world.positive & (world.time >= (220 - days) * DAY)].mean()
        recall = result(scores, window).figures["recall"]
        assert recall.lower < truth < recall.upper < recall.lower + 0.15


def test_a_daemon_that_is_behind_finds_no_feed_missing(rng):
    with Replay(fraud_world(rng, 100, 210, "dead feed")[0], SETTINGS) as replay:
        now = replay.at(210 * DAY).now
        for alert_state, missing in ((AlertState(), False), (replay.alert_state, True)):
            scores = assess(replay.engine.counts, now, now, alert_state, behind=True)[0]
            assert scores.sources["chargebacks"].missing == missing


def test_nothing_is_due_between_two_batches_of_reports(rng):
    world = traffic(rng)
    statement = (np.ceil(world.time / (30 * DAY)) * 30 + 5) * DAY
    world.label("labels", world.positive, np.where(world.flagged, HOUR, statement - world.time))
    with Replay(world, {"horizon": "90d", "unlabelled": "negative"}) as replay:
        just_after, long_after = (replay.at(day * DAY) for day in (185.5, 200))
    assert result(just_after, "28d").figures["recall"].value == pytest.approx(0.8, abs=0.04)
    assert result(long_after, "14d").figures["recall"].withheld == "too_early"


@pytest.mark.parametrize("prior", [{"25d": 0.5, "50d": 1}, {"passed": {"25d": 0.5, "50d": 1}}])
def test_a_prior_leaves_catches_that_are_confirmed_at_once_alone(rng, prior):
    world = traffic(rng, 25 * DAY, 20_000)
    world.label("labels", world.positive, np.where(world.flagged, HOUR, rng.uniform(0, 50 * DAY, len(world))))
    settings = {"horizon": "60d", "unlabelled": "negative", "estimation": {"prior_delay": prior}}
    figures = result(scored(world, 25 * DAY, settings), "all").figures
    assert figures["precision"].value == pytest.approx(world.positive[world.flagged].mean(), abs=0.01)
    assert figures["recall"].value == pytest.approx(0.8, abs=0.05)
