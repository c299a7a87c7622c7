"""An incident from its first sign to its end. tests/benchmarks/incidents.py measures it on many seeds."""

from datetime import UTC, datetime

import numpy as np
import pytest

from recallwatch.config.monitor import Monitor
from recallwatch.model.time import DAY, HOUR, MINUTE, SECOND
from tests.simulation import tallies
from tests.simulation.fraud import SETTINGS
from tests.simulation.incidents import GUILTY, ONSET, Story, day_of, first_day, on, state
from tests.simulation.replay import START, Replay, World
from tests.simulation.worlds import traffic

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FAST = {"horizon": "1d", "unlabelled": "negative", "windows": ["2d", "14d"]}


def set_objectives(replay, settings, since=None, **limits):
    """As SIGHUP does. `since` is in days from START."""
    since = since and datetime.fromtimestamp((START + since * DAY) / SECOND, UTC)
    replay.engine.counts.monitor = Monitor.model_validate(
        settings | {"objectives": limits | {"since": since}}
    )


def gauges(scores):
    verdict = scores.verdicts[0]
    return [name for name in ("suspected", "breached", "recovering") if getattr(verdict, name)]


def bad_between(*stretches, days=30):
    """Labels come at once. Recall is 0.9, and 0.6 in these stretches of days."""

    def recall(time):
        return np.where(np.searchsorted(np.ravel(stretches), time / DAY) % 2, 0.6, 0.9)

    return traffic(np.random.default_rng(1), days * DAY, 1500 * days, recall=recall).label("labels", True)


def test_a_drop_is_suspected_pages_and_ends_after_an_unnamed_fix_through_restarts():
    with Story(fixed=25).replay(0, 50) as replay:
        seen = {}
        for day in (0, 4, 16, 25, 46):
            scores = on(replay, day)
            seen[day] = gauges(scores)
            replay.restart()
    assert seen == {0: [], 4: ["suspected"], 16: ["breached"], 25: ["breached"], 46: []}
    [incident] = scores.incidents
    assert (incident.state, day_of(incident.opened_at), day_of(incident.breached_at)) == ("ended", 4, 16)
    assert (day_of(incident.onset), day_of(incident.fixed_at)) == pytest.approx((0, 25), abs=3)
    assert (incident.earlier, incident.estimate) == pytest.approx((0.8, 0.6), abs=0.04)
    assert (incident.extra_misses, incident.extra_cost) == pytest.approx((500, 500), rel=0.25)


@pytest.mark.parametrize(("fault", "versions"), [("new fraud", "rollback"), ("drop", "fix forward")])
def test_the_page_stops_when_the_version_at_fault_has_left(fault, versions):
    with Story(fault, 25, versions, 25).replay(0, 60) as replay:
        [paging] = on(replay, 25).incidents
        after = on(replay, 28 if versions == "fix forward" else 27)
        [last] = on(replay, 60).incidents
    assert (paging.state, paging.causes[0].model) == ("breached", "v1")
    assert (gauges(after), after.incidents[0].grounds) == (["recovering"], "version_left")
    assert [(one.model, one.retired) for one in after.verdicts if one.breached] == [("v1", True)]
    assert (last.state, day_of(last.fixed_at)) == ("ended", 25)


def test_a_rollback_that_mends_nothing_pages_again():
    with Story("new fraud", versions="rollback", changed=25).replay(0, 50) as replay:
        states = [on(replay, day).incidents[0] for day in (25, 27, 45, 50)]
    assert [one.grounds for one in states] == ["labels", "version_left", "fix_failed", "fix_failed"]


def test_a_version_retired_before_its_labels_came_warns_and_never_pages():
    with Story("new fraud", 6, "rollback", 6).replay(0, 40) as replay:
        looks = [on(replay, day) for day in range(8, 41, 8)]
    assert not any(scores.verdicts[0].breached for scores in looks)
    assert [(one.model, one.retired) for one in looks[-1].verdicts if one.breached] == [("v1", True)]


def test_routine_versions_do_not_silence_new_fraud():
    with Story("new fraud", versions="fortnightly").replay(0, 56) as replay:
        assert {state(on(replay, day)) for day in range(21, 57, 7)} == {"breached"}


def test_a_bad_canary_is_named_though_the_whole_is_fine():
    with Story(versions="canary", frauds=300).replay(0, 35, objectives={"recall": 0.7}) as replay:
        scores = on(replay, 35)
    assert [(one.model, one.retired) for one in scores.verdicts if one.breached] == [("v1", False)]


def test_the_true_cause_is_the_only_one_among_a_thousand_merchants():
    with Story("new fraud", merchants=1000).replay(0, 20) as replay:
        [incident] = on(replay, 20).incidents
    assert [cause.segment for cause in incident.causes] == [("merchant", GUILTY)]
    assert incident.causes[0].share > 0.8


def test_labels_that_come_twice_as_fast_only_warn():
    with Story(None, speed=2).replay(0, 40) as replay:
        assert {state(on(replay, day)) for day in (5, 8, 12, 18, 40)} == {"suspected", "fine"}


def test_nights_with_less_fraud_are_not_suspected():
    rng = np.random.default_rng(0)
    world = traffic(rng, 30 * DAY, 300_000)
    by_day = world.time % DAY > 8 * HOUR
    world.positive &= by_day
    world.label("reviews", world.flagged, MINUTE)
    world.label("chargebacks", world.positive & ~world.flagged, rng.uniform(0, 10 * DAY, len(world)))
    with Replay(world, SETTINGS | {"horizon": "10d", "windows": ["14d"]}) as replay:
        assert state(replay.at(29 * DAY + 8 * HOUR)) == "fine"


@pytest.mark.parametrize(("frauds", "cluster"), [(10, 4), (1000, 1)])
def test_a_steady_year_does_not_page(frauds, cluster):
    assert tallies.false_pages([0], frauds, cluster) == 0


def test_a_drop_pages_within_14_days_in_most_runs():
    worlds = (
        tallies.Tallies(np.random.default_rng(seed), 100, 220, catches=0.75, misses=2) for seed in range(15)
    )
    assert np.median([world.evidence(ONSET + 14) for world in worlds]) > tallies.SHOWN


@pytest.mark.parametrize(
    ("fixed", "outcome"), [(25, ("ended", "labels")), (np.inf, ("breached", "fix_failed"))]
)
def test_since_stops_the_page_until_labels_tell(fixed, outcome):
    with Story(fixed=fixed).replay(0, 60) as replay:
        set_objectives(replay, SETTINGS, ONSET + 25, recall=0.8)
        assert state(on(replay, 24)) == "breached"  # Its time has not come.
        declared = on(replay, 26)
        assert (gauges(declared), day_of(declared.verdicts[0].since)) == (["recovering"], 25)
        set_objectives(replay, SETTINGS, recall=0.8)
        assert first_day(replay, [27], "breached") == 27
        set_objectives(replay, SETTINGS, ONSET + 25, recall=0.8)
        [incident] = on(replay, 60).incidents
    assert (incident.state, incident.grounds) == outcome


@pytest.mark.parametrize("objective", [{"recall": 0.85}, {"f1": 0.62}, {"cost_per_prediction": 0.1}])
def test_a_second_incident_is_a_new_one_though_the_first_is_still_in_the_window(objective):
    with Replay(bad_between((10, 14), (20, 30)), FAST | {"objectives": objective}) as replay:
        states = [state(replay.at(day * DAY)) for day in (9, 13, 18, 27)]
    assert states == ["fine", "breached", "fine", "breached"]
    found = [(one.state, (one.onset - START) / DAY) for one in replay.alert_state.incidents]
    assert found == [("breached", pytest.approx(20, abs=0.5)), ("ended", pytest.approx(10, abs=0.5))]


def test_a_first_look_lists_an_incident_that_is_over_and_does_not_page():
    with Replay(bad_between((18, 25)), FAST | {"objectives": {"recall": 0.85}}) as replay:
        scores = replay.at(30 * DAY)
    [incident] = scores.incidents
    assert (gauges(scores), incident.state, incident.breached_at) == ([], "ended", None)


def test_a_lower_objective_ends_the_incident():
    with Replay(bad_between((5, 10), days=10), FAST | {"objectives": {"recall": 0.85}}) as replay:
        assert state(replay.at(9 * DAY)) == "breached"
        set_objectives(replay, FAST, recall=0.5)
        assert [one.grounds for one in replay.at(10 * DAY).incidents] == ["objective_changed"]


def test_the_onset_is_found_where_only_positives_are_ever_sent():
    item = np.arange(480)
    world = World(
        item * 6 * MINUTE, item % 10 < np.where(item < 240, 9, 2), item >= 0, {"model": item // 240}
    )
    settings = {"horizon": "1h", "unlabelled": "unknown", "windows": ["7d"], "objectives": {"recall": 0.7}}
    with Replay(world.label("labels", True, MINUTE), settings, written_at=72 * HOUR) as replay:
        [incident] = replay.at(73 * HOUR).incidents
    assert (incident.onset - START, incident.causes[0].model) == (DAY, "v1")
    assert incident.extra_misses == pytest.approx(240 * 0.7)


@pytest.mark.parametrize("released", [5, 44, 65, 89])  # in minutes past the start of a bucket of 90
def test_a_version_is_blamed_and_its_rollback_ends_the_page_wherever_in_a_bucket_it_came(released):
    item = np.arange(1420)
    model = item // 480 % 2
    world = World(
        (released + 3 * item) * MINUTE, item % 20 < np.where(model, 2, 9), item % 20 < 10, {"model": model}
    )
    settings = {"horizon": "1h", "unlabelled": "unknown", "windows": ["7d"], "objectives": {"recall": 0.7}}
    with Replay(world.label("labels", True, MINUTE), settings) as replay:
        [paging], [after] = (replay.at(hours * HOUR).incidents for hours in (48, 70))
    assert (paging.state, [cause.model for cause in paging.causes]) == ("breached", ["v1"])
    assert after.state != "breached" and after.causes[0].model == "v1"
