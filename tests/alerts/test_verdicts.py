"""When an objective, a baseline or a label feed raises its alarm, and when it stops."""

import msgspec
import numpy as np
import pytest

from recallwatch import report
from recallwatch.alerts.assess import assess
from recallwatch.model.time import DAY, HOUR
from tests.simulation.fraud import SETTINGS, fraud_world
from tests.simulation.replay import START, Replay, result
from tests.simulation.worlds import traffic

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FAST = {"horizon": "1d", "unlabelled": "negative", "windows": ["1d", "2d"]}


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def judged_at_once(rng, recall, days=20):
    return traffic(rng, days * DAY, 4000 * days, recall=lambda time: recall(time / DAY)).label("labels", True)


def test_a_breach_starts_once_and_ends_once_through_restarts(rng):
    world = judged_at_once(rng, lambda day: np.where((day > 5) & (day < 14), 0.75, 0.9))
    states = []
    with Replay(world, FAST | {"objectives": {"recall": 0.8}}) as replay:
        for hour in range(24, 20 * 24, 4):
            [verdict] = replay.at(hour * HOUR).verdicts
            states.append((verdict.breached, verdict.bound < 0.8, verdict.judged))
            replay.restart()
    breached, shown, judged = np.array(states).T
    assert np.count_nonzero(np.diff(breached)) == 2 < np.count_nonzero(np.diff(shown))
    assert judged.all()
    assert not breached[-1]


def test_all_the_history_shows_a_breach_that_a_short_window_only_hints_at(rng):
    world = traffic(rng, 40 * DAY, 160_000, recall=lambda _: 0.8).label("labels", True)
    with Replay(world, FAST | {"windows": ["12h"], "objectives": {"recall": 0.87}}) as replay:
        verdicts = [replay.at(day * DAY).verdicts[0] for day in range(30, 40)]
    assert any(verdict.breached and verdict.window == "all" for verdict in verdicts)


def test_the_only_deciding_version_has_no_verdict_beside_that_on_the_whole():
    table = {"id": [*range(100)] * 2, "model": ["live", "trial"] * 50 + ["trial", "live"] * 50}
    table |= {"prediction": [0] * 200, "label": [1] * 200}
    (monitor,) = report(table, shadow="trial", objective={"recall": 0.8}).to_dict()["monitors"].values()
    assert [(one["model"], one["breached"]) for one in monitor["verdicts"]] == [(None, True)]


def test_a_few_labels_are_not_judged(rng):
    with Replay(
        traffic(rng, DAY, 50).label("labels", True), FAST | {"objectives": {"recall": 0.8}}
    ) as replay:
        [verdict] = replay.at(DAY).verdicts
    assert (verdict.breached, verdict.judged) == (False, False)


def test_a_cost_is_breached_from_above(rng):
    for limit, breached in ((0.08, True), (0.12, False)):
        settings = FAST | {"objectives": {"cost_per_prediction": limit}}
        with Replay(judged_at_once(rng, lambda _: 0.8, 2), settings) as replay:
            [verdict] = replay.at(2 * DAY).verdicts
        assert (verdict.breached, verdict.judged) == (breached, True)


def test_a_lasting_drop_does_not_become_the_baseline(rng):
    with Replay(judged_at_once(rng, lambda day: np.where(day > 8, 0.6, 0.8), 30), FAST) as replay:
        recalls = []
        for day in range(5, 31):
            recalls += [each for each in replay.at(day * DAY).verdicts if each.objective == "recall"]
            replay.restart()
    assert [verdict.breached for verdict in recalls] == [False] * 4 + [True] * 22
    assert (recalls[-1].kind, recalls[-1].limit) == ("baseline", pytest.approx(0.76, abs=0.02))


def test_being_behind_withholds_figures_and_keeps_verdicts(rng):
    with Replay(judged_at_once(rng, lambda _: 0.5, 2), FAST | {"objectives": {"recall": 0.8}}) as replay:
        assert not replay.at(DAY, behind=True).verdicts[0].judged
        before = replay.at(DAY)
        scores = replay.at(2 * DAY, behind=True)
    assert scores.verdicts == before.verdicts
    assert scores.verdicts[0].breached
    assert {figure.withheld for figure in result(scores, "all").figures.values()} == {"behind"}


def test_assessing_changes_no_argument_and_gives_the_same_again(rng):
    world, _ = fraud_world(rng, 30, 230, "dead feed")
    with Replay(world, SETTINGS | {"objectives": {"recall": 0.95}}) as replay:
        replay.at(199 * DAY)
        state, saved = replay.alert_state, msgspec.msgpack.encode(replay.alert_state)
        scores, now = replay.at(230 * DAY), START + 230 * DAY
        assert msgspec.msgpack.encode(state) == saved != msgspec.msgpack.encode(replay.alert_state)
        assert assess(replay.engine.counts, now, now, state, details=False) == (scores, replay.alert_state)
