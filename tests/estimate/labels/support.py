from pytest import approx

from recallwatch.model.estimates import Estimate


def figure(outcome, metric="recall", **which):
    row = outcome.row(**which)
    ends = row["intervals"].get(metric) or (None, None)
    return Estimate(row["metrics"][metric], *ends, row["withheld"].get(metric))


def monitor(outcome):
    (found,) = outcome.json["monitors"].values()
    return found


def breaches(outcome):
    return [verdict for verdict in monitor(outcome)["verdicts"] if verdict["breached"]]


def text(outcome):
    return " ".join(outcome.out.split())


def assert_right(found, truth, within):
    assert found.value == approx(truth, abs=within), found
    assert found.lower <= truth <= found.upper, (found, truth)
