import numpy as np
import pytest

from recallwatch.model.time import DAY, HOUR, MINUTE, SECOND
from recallwatch.runtime import clock as module

START = 1_790_000_000_000


@pytest.fixture
def machine(monkeypatch):
    readings = {"wall": START, "monotonic": 5}
    monkeypatch.setattr(module, "wall_time", lambda: readings["wall"])
    monkeypatch.setattr(module, "_monotonic", lambda: readings["monotonic"])
    return readings


def test_small_corrections_are_followed(machine):
    clock = module.Clock()
    machine["wall"] += 3 * SECOND
    assert clock() == START + 3 * SECOND


def fresh(clock, *timestamps, topic="predictions"):
    clock.witness(topic, np.array(timestamps), True)


def wait(machine, length):
    for reading in machine:
        machine[reading] += length


def test_a_jump_is_believed_once_a_message_bears_it_out(machine):
    clock = module.Clock()
    machine["wall"] += DAY
    assert clock() == START
    fresh(clock, START + 9 * DAY)
    assert clock() == START
    fresh(clock, START + DAY - SECOND)
    assert (clock(), clock.in_doubt) == (START + DAY, False)


@pytest.mark.parametrize(
    ("downtime", "was_in_doubt", "believed"),
    [(HOUR, False, True), (HOUR, True, False), (400 * DAY, False, False), (-HOUR, False, False)],
)
def test_a_start_goes_on_from_the_saved_time_if_the_clock_is_unlikely(
    machine, downtime, was_in_doubt, believed
):
    clock = module.Clock()
    clock.resume(START - downtime, was_in_doubt, START - downtime)
    assert clock() == (START if believed else START - downtime)
    assert clock.is_lost == (downtime > 7 * DAY)


def test_a_saved_time_that_no_record_bore_out_gives_way_to_the_clock(machine):
    clock = module.Clock()
    clock.resume(START + 3 * HOUR, False, START - MINUTE)
    assert (clock(), clock.in_doubt) == (START, False)


@pytest.mark.parametrize("trailing", [2 * MINUTE, 3 * HOUR])
def test_a_long_stop_is_confirmed_by_records_that_trail_the_clock(machine, trailing):
    clock = module.Clock()
    clock.resume(START - 10 * DAY, False, START - 10 * DAY)
    fresh(clock, START - trailing)
    assert (clock(), clock.is_lost) == (START, False)


@pytest.mark.parametrize("error", [3 * HOUR, -3 * HOUR, 400 * DAY, -400 * DAY])
def test_a_clock_that_is_wrong_from_the_start_gives_way_to_steady_records(machine, error):
    machine["wall"] += error
    clock = module.Clock()
    for second in range(0, 40, 5):
        fresh(clock, START + second * SECOND)
        assert clock.latest() >= START + second * SECOND
        wait(machine, 5 * SECOND)
    assert (clock(), clock.times_put_back) == (START + 40 * SECOND, error > 0)


@pytest.mark.parametrize(("pace", "others_agree"), [(0, False), (60, False), (1, True)])
def test_a_backfill_or_one_late_topic_does_not_move_the_time(machine, pace, others_agree):
    clock = module.Clock()
    if others_agree:
        fresh(clock, START, topic="labels")
    for second in range(0, 60, 5):
        fresh(clock, START - 3 * HOUR + pace * second * SECOND)
        wait(machine, 5 * SECOND)
    assert clock() == START + MINUTE


def test_a_producer_that_is_ahead_does_not_outweigh_a_clock_that_was_borne_out(machine):
    clock = module.Clock()
    fresh(clock, START)
    fresh(clock, START + 400 * DAY)
    assert clock.latest() == START
