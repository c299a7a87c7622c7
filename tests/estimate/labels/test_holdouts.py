import numpy as np
import pytest
from pytest import approx

from recallwatch.model.time import DAY, HOUR
from tests.estimate.labels.support import assert_right, breaches, figure
from tests.simulation.imperfect_labels import PAYMENTS, held_out_payments, payments, truth
from tests.simulation.replay import World

PRICED = {"cost": {"fn": {"amount": 1}, "fp": {"fixed": 5, "amount": 0.2}}}
REPORTED = PAYMENTS | {"unlabelled": "negative", "labels": [{"name": "chargebacks"}]}


def true_cost(world):
    amount = world.columns["amount"]
    return amount @ (world.positive & ~world.flagged) + (5 + 0.2 * amount) @ (world.flagged & ~world.positive)


def test_each_report_on_a_hold_out_of_one_percent_stands_for_a_hundred(reported):
    n = np.arange(31_000)  # 20,000 approved, 1,000 reviewed, 10,000 blocked
    positive = (n < 1000) | (n >= 20_000) & (n < 20_300) | (n >= 21_000) & (n < 30_000)
    world = World(n * 0.0, n >= 20_000, positive, {"holdout_rate": np.where(n < 21_000, np.nan, 0.01)})
    world.label("chargebacks", (n < 1000) | (n >= 21_000) & (n < 21_090))
    world.label("reviews", (n >= 20_000) & (n < 21_000))
    settings = {key: PAYMENTS[key] for key in ("unlabelled", "labels")}
    found = reported(world, settings | {"objectives": {"precision": 0.7, "recall": 0.85}})
    assert_right(figure(found, "precision"), 9300 / 11_000, 1e-6)
    assert_right(figure(found), 9300 / 10_300, 1e-6)
    assert found.cells() == {"tp": 390, "fp": 700, "fn": 1000, "tn": 19_000, "unknown": 9910}
    assert not breaches(found)

    world.columns = {"sample_rate": np.where(n < 21_000, 1, 0.01)}  # the wrong field for it
    mistaken = reported(world, settings | {"objectives": {"precision": 0.7, "recall": 0.85}})
    assert figure(mistaken, "precision").withheld == "unlabelled_rate"
    assert not breaches(mistaken)


def test_it_holds_for_cost_segments_models_and_thresholds(reported):
    rng = np.random.default_rng(1)
    world = held_out_payments(rng, 0.2, size=60_000)
    shop, model = rng.choice(["a", "b"], len(world)), rng.choice(["v1", "v2"], len(world))
    score = np.where(world.flagged, 0.5, 0) + rng.random(len(world)) / 2
    world.columns |= {"shop": shop, "model": model, "score": score}
    found = reported(world, PAYMENTS | PRICED | {"segments": ["shop"]})
    assert_right(figure(found, "cost"), true_cost(world), 0.06 * true_cost(world))
    for metric in ("recall", "precision"):
        assert_right(figure(found, metric), truth(world, metric), 0.04)
        assert_right(figure(found, metric, shop="a"), truth(world, metric, among=shop == "a"), 0.06)
        assert_right(figure(found, metric, model="v1"), truth(world, metric, among=model == "v1"), 0.06)
    assert found.row()["metrics"]["roc_auc"] == approx(0.875, abs=0.02)


def test_large_payments_may_be_let_through_less_often(reported):
    rng = np.random.default_rng(2)
    world, delay = payments(rng, size=100_000)
    amount = rng.lognormal(4 + world.positive, 0.7)
    rate = np.where(world.flagged, np.where(amount > 100, 0.1, 0.6), np.nan)
    world.columns |= {"amount": amount, "holdout_rate": rate}
    world.label("chargebacks", world.positive & ~(rng.random(len(world)) > rate), delay)
    found = reported(world, REPORTED | PRICED)
    assert_right(figure(found, "precision"), truth(world, "precision"), 0.03)
    by_amount = amount @ (world.positive & world.flagged) / (amount @ world.positive)
    assert figure(found, "recall_by_amount").value == approx(by_amount, abs=0.015)
    assert_right(figure(found, "cost"), true_cost(world), 0.1 * true_cost(world))


def test_reviews_of_the_items_let_through_are_a_sample_of_the_blocked_ones(reported):
    rng = np.random.default_rng(3)
    world, delay = payments(rng)
    rate = np.where(
        world.flagged, np.where(rng.random(len(world)) < 0.2 + 0.7 * world.positive, 0.05, 0.5), np.nan
    )
    world.columns["holdout_rate"] = rate
    world.label("reviews", rng.random(len(world)) < rate, HOUR).label(
        "chargebacks", world.positive & ~world.flagged, delay
    )
    assert_right(figure(reported(world, PAYMENTS), "precision"), truth(world, "precision"), 0.03)


def test_appeals_against_blocks_are_not_counted_twice(reported):
    rng = np.random.default_rng(4)
    world = held_out_payments(rng, 0.2)
    blocked = ~np.isnan(world.columns["holdout_rate"])
    world.label("appeals", blocked & (rng.random(len(world)) < np.where(world.positive, 0.2, 0.5)), DAY)
    found = reported(world, PAYMENTS | {"labels": [*PAYMENTS["labels"], {"name": "appeals", "audit": False}]})
    assert_right(figure(found, "precision"), truth(world, "precision"), 0.05)


@pytest.mark.parametrize("settings", [PAYMENTS, PAYMENTS | {"unlabelled": "negative"}])
def test_items_that_are_never_let_through_give_bounds(reported, settings):
    world = held_out_payments(np.random.default_rng(5), 0.0, size=10_000)
    found = reported(world, settings | {"objectives": {"precision": 0.7, "recall": 0.7}})
    for metric in ("recall", "precision"):
        assert figure(found, metric).withheld == "unlabelled_part"
        assert figure(found, metric).lower < truth(world, metric) < figure(found, metric).upper
    assert not breaches(found)


def test_a_rate_on_only_the_items_let_through_is_found_out(reported):
    rng = np.random.default_rng(6)
    world, delay = payments(rng)
    through = world.flagged & (rng.random(len(world)) < 0.05)
    world.columns["holdout_rate"] = np.where(through, 0.05, np.nan)
    world.label("chargebacks", world.positive & (through | ~world.flagged), delay)
    found = reported(world, REPORTED | {"objectives": {"precision": 0.7}})
    assert figure(found, "precision") == (None, None, None, "holdout_contradicted")
    assert not breaches(found)


def test_a_hold_out_that_lets_hardly_any_through_gives_bounds(reported):
    world = held_out_payments(np.random.default_rng(7), 0.001, size=10_000)
    found = figure(reported(world, PAYMENTS), "precision")
    assert found.withheld == "holdout_too_small"
    assert found.lower < truth(world, "precision") < found.upper


@pytest.mark.parametrize("strays", [0, 2])
def test_blocked_payments_with_no_hold_out_give_bounds_and_no_breach(reported, strays):
    world, delay = payments(np.random.default_rng(1), size=10_000)
    caught = world.positive & world.flagged
    world.label("chargebacks", (world.positive & ~caught) | (caught & (caught.cumsum() <= strays)), delay)
    settings = PAYMENTS | {"labels": [{"name": "chargebacks"}], "unlabelled": "negative"}
    found = reported(world, settings | {"objectives": {"recall": 0.7, "precision": 0.5}})
    assert not breaches(found)
    for metric in ("recall", "precision"):
        assert figure(found, metric).value is None
        assert figure(found, metric).lower <= truth(world, metric) <= figure(found, metric).upper
