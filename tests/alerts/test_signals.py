import msgspec
import numpy as np
import pytest

from recallwatch.alerts.state import AlertState
from recallwatch.decode.decoder import prediction_decoder
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.messages import Messages
from recallwatch.model.time import DAY, HOUR, MINUTE
from tests.simulation.traffic import MONDAY, Run, World, daily, harmless_worlds, office_hours

STOPPED, FLOODING = (None, "stopped"), (None, "flooding")


def changing(at, to, until=np.inf):
    return lambda age: np.where((age >= at) & (age < until), to, 0.02)


@pytest.mark.parametrize("age", [HOUR, 8 * HOUR])
@pytest.mark.parametrize(("rate", "alarm"), [(0, STOPPED), (0.001, STOPPED), (0.2, FLOODING), (1, FLOODING)])
def test_a_broken_model_pages_within_15_minutes(tmp_path, age, rate, alarm):
    run = Run(World(flag_rate=changing(age, rate)), tmp_path).skip(age)
    assert run.time_to(alarm, 15 * MINUTE) <= 15 * MINUTE
    monitor = run.look().traffic[0]
    assert monitor.usual_flag_rate == pytest.approx(0.02, rel=0.3)


@pytest.mark.parametrize(("rate", "kind"), [(0, "stopped"), (0.5, "flooding")])
def test_a_canary_born_broken_pages_and_its_rollback_resolves(tmp_path, rate, kind):
    def canary(age):
        return (age >= HOUR) & (age < 2 * HOUR) & (age % 4000 == 0)

    run = Run(World(lambda age: 20, lambda age: np.where(canary(age), rate, 0.02), canary), tmp_path)
    alarms = list(run.skip(HOUR).watch(80 * MINUTE))
    assert all(("v1", kind) in seen for seen in alarms[14:60])
    assert not any(("v0", kind) in seen for seen in alarms)
    assert not alarms[-1]
    assert [signal.model for signal in run.look().traffic] == [None, "v0"]


@pytest.mark.parametrize(("rate", "alarm"), [(0, STOPPED), (0.5, FLOODING)])
def test_an_incident_never_becomes_normal_and_its_end_is_no_incident(tmp_path, rate, alarm):
    run = Run(World(lambda age: 4, changing(HOUR, rate, until=9 * HOUR)), tmp_path).skip(HOUR)
    assert run.time_to(alarm, 15 * MINUTE) < np.inf
    run.alert_state = msgspec.msgpack.decode(msgspec.msgpack.encode(run.alert_state), type=AlertState)
    assert all(alarm in seen for seen in run.watch(9 * HOUR - run.age, 5 * MINUTE))
    assert not any(list(run.watch(2 * HOUR, 5 * MINUTE))[2:])

    run.world.flag_rate = lambda age: rate
    assert run.time_to(alarm, 15 * MINUTE) < np.inf


def test_thin_traffic_pages_once_there_is_evidence(tmp_path):
    run = Run(World(lambda age: 0.1, changing(3 * DAY, 0)), tmp_path).skip(3 * DAY)
    assert 2 * HOUR < run.time_to(STOPPED, DAY, 30 * MINUTE) <= 7 * HOUR


@pytest.mark.parametrize("name", harmless_worlds(1))
def test_harmless_worlds_page_nobody(tmp_path, name):
    run = Run(harmless_worlds(0.5)[name], tmp_path)
    assert not any(run.watch(8 * DAY, 131 * MINUTE))


def test_a_nightly_job_pages_only_the_first_time(tmp_path):
    world = World(lambda age: 1, lambda age: np.where(age % DAY >= 22 * HOUR + 30 * MINUTE, 0.3, 0.02))
    run = Run(world, tmp_path)
    assert any(list(run.watch(25 * HOUR, 30 * MINUTE)))
    assert not any(run.watch(2 * DAY, 30 * MINUTE))


def test_a_daily_step_inside_a_wide_bucket_is_known_as_a_habit(tmp_path):
    world = World(lambda age: 1, lambda age: np.where(age % DAY >= 17 * HOUR + 45 * MINUTE, 0.3, 0.01))
    run = Run(world, tmp_path).skip(2 * DAY + 17 * HOUR)
    assert not any(run.watch(2 * HOUR))


def test_a_shadow_pages_nobody(tmp_path):
    world = World(flag_rate=lambda age: np.where((age > HOUR) & (age % 2000 > 0), 0, 0.02))
    world.version = lambda age: age % 2000 > 0
    run = Run(world, tmp_path, shadow=["v1"]).skip(HOUR)
    assert not any(run.watch(30 * MINUTE))
    monitor, _, shadow = run.look().traffic
    assert (shadow.flag_rate, monitor.flag_rate) == (0, pytest.approx(0.02, abs=0.007))


def test_score_shift_is_the_largest_gap_between_the_distributions(tmp_path):
    run = Run(World(flag_rate=changing(HOUR, 0.32)), tmp_path).skip(HOUR)
    assert run.look().traffic[0].score_shift < 0.03
    list(run.watch(HOUR))
    assert run.look().traffic[0].score_shift == pytest.approx(0.3, abs=0.04)


def test_steady_predictions_that_stop_page_and_stay_paged(tmp_path):
    run = Run(World(lambda age: daily(age, 5) * (age < DAY)), tmp_path).skip(DAY)
    assert run.time_to("quiet", HOUR) <= 11 * MINUTE
    assert all(seen == {"quiet"} for seen in run.watch(20 * DAY, 12 * HOUR))


def test_nights_and_weekends_are_explained_but_a_silent_working_day_is_not(tmp_path):
    outage = 9 * DAY + 11 * HOUR
    run = Run(World(lambda age: 0.2 * office_hours(age) * (age < outage)), tmp_path).skip(DAY + 9 * HOUR)
    assert not any(run.watch(outage - run.age, HOUR))
    assert run.time_to("quiet", HOUR) <= 15 * MINUTE
    assert all(run.watch(5 * DAY, 3 * HOUR))


def office(closed_from, closed_until=np.inf):
    return World(lambda age: 0.2 * office_hours(age) * ((age < closed_from) | (age >= closed_until)))


@pytest.mark.parametrize(("zone", "excused"), [("Europe/Lisbon", True), ("Pacific/Auckland", False)])
def test_a_closed_day_excuses_its_own_silence_and_no_other(tmp_path, zone, excused):
    closed = {"days": ["2026-01-19"], "time_zone": zone}  # the third Monday
    run = Run(office(14 * DAY), tmp_path, closed=closed).skip(14 * DAY)
    assert any(list(run.watch(DAY + 8 * HOUR, HOUR))) != excused
    assert run.time_to("quiet", 5 * HOUR, HOUR) < np.inf


def test_a_closed_day_does_not_silence_an_outage_that_began_before_it(tmp_path):
    run = Run(office(10 * DAY), tmp_path, closed=["2026-01-16"]).skip(11 * DAY)
    assert all(run.watch(DAY, 3 * HOUR))


def test_heartbeats_excuse_a_holiday_until_they_stop(tmp_path):
    run = Run(office(14 * DAY), tmp_path).skip(14 * DAY)
    decoder = prediction_decoder(run.engine.monitor)
    for _ in range(24):
        now = np.array([MONDAY + run.age])
        beat = Messages("predictions", now * 0, now * 0, now, [b'{"heartbeat": true}'])
        run.engine.add(PREDICTIONS, decoder.decode(beat, now[0]))
        assert not any(run.watch(30 * MINUTE, 30 * MINUTE))
    assert run.engine.counts.feeds[PREDICTIONS].fates["rejected"] == 0
    assert run.time_to("quiet", HOUR) <= 31 * MINUTE


@pytest.mark.parametrize(("rate", "pages"), [(0.03, True), (0.07, False)])
def test_an_office_that_loses_seven_flags_in_ten_pages_that_day(tmp_path, rate, pages):
    world = World(lambda age: 0.25 * office_hours(age), lambda age: np.where(age > 14 * DAY, rate, 0.1))
    run = Run(world, tmp_path).skip(14 * DAY + 8 * HOUR)
    assert (run.time_to(STOPPED, 9 * HOUR, 30 * MINUTE) <= 4 * HOUR) == pages


def test_hourly_batches_are_not_a_stop(tmp_path):
    run = Run(World(lambda age: 5 * (age % HOUR < MINUTE)), tmp_path).skip(8 * DAY)
    assert not any(run.watch(4 * HOUR, 5 * MINUTE))


def test_nothing_is_said_of_an_empty_monitor(tmp_path):
    seen = Run(World(), tmp_path).look()
    assert (seen.traffic, seen.predictions_stopped) == ([], False)
