import numpy as np
import pytest

from recallwatch.model.time import DAY, HOUR, SECOND
from recallwatch.runtime import clock as module

START = 1_790_000_000_000


@pytest.fixture
def machine(monkeypatch):
    readings = {"wall": START, "monotonic": 5}
    monkeypatch.setattr(module, "_wall", lambda: readings["wall"])
    monkeypatch.setattr(module, "_monotonic", lambda: readings["monotonic"])
    return readings


def test_small_corrections_are_followed(machine):
    clock = module.Clock()
    machine["wall"] += 3 * SECOND
    assert clock() == START + 3 * SECOND


def test_a_jump_is_believed_once_a_message_bears_it_out(machine):
    clock = module.Clock()
    machine["wall"] += DAY
    assert clock() == START
    clock.witness(np.array([START + 9 * DAY]))
    assert clock() == START
    clock.witness(np.array([START + DAY - SECOND, START + 9 * DAY]))
    assert (clock(), clock.in_doubt) == (START + DAY, False)


@pytest.mark.parametrize(
    ("downtime", "was_in_doubt", "believed"),
    [(HOUR, False, True), (HOUR, True, False), (400 * DAY, False, False), (-HOUR, False, False)],
)
def test_a_start_goes_on_from_the_saved_time_if_the_clock_is_unlikely(
    machine, downtime, was_in_doubt, believed
):
    clock = module.Clock()
    clock.resume(START - downtime, was_in_doubt)
    assert clock() == (START if believed else START - downtime)
    assert clock.is_lost == (downtime > 7 * DAY)
