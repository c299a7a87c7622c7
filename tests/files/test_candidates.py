"""`report --not-worse-than`."""

import pytest

from tests.files.support import recallwatch


def scored(positives=200, **catches):
    """Each model catches the first so many of the positives, and passes as many negatives."""
    return [
        {"id": id, "model": model, "prediction": int(id < caught), "label": int(id < positives)}
        for model, caught in catches.items()
        for id in range(2 * positives)
    ]


def gate(write, rows, *options, baseline="current"):
    return recallwatch("report", write("f.jsonl", rows), "--not-worse-than", baseline, *options)


@pytest.mark.parametrize("options", [(), ("--shadow", "candidate"), ("--shadow", "current")])
@pytest.mark.parametrize(
    ("caught", "status", "strict"), [(152, 3, 3), (194, 0, 3), (196, 0, 0), (200, 0, 0), (260, 3, 3)]
)
def test_a_candidate_fails_once_it_is_shown_to_be_worse(write, options, caught, status, strict):
    rows = scored(current=196, candidate=caught)
    assert gate(write, rows, *options).status == status
    assert gate(write, rows, *options, "--strict").status == strict


@pytest.mark.parametrize("baseline", ["a", "b", "c"])
def test_every_other_model_is_compared_whatever_the_names(write, baseline):
    first, last = sorted({"a", "b", "c"} - {baseline})
    for weak in first, last:
        done = gate(write, scored(**{"a": 196, "b": 196, "c": 196, weak: 152}), baseline=baseline)
        assert done.status == 3
        assert f"On 400 shared items, the recall of {weak} differs by −22.0 points" in done.err


def test_nothing_to_compare(write):
    apart = [row | {"id": f"{row['model']}{row['id']}"} for row in scored(current=196, candidate=10)]
    cases = {
        "every prediction is of current": scored(current=196),
        "only of a and b": scored(a=1, b=1),
        "never scored against it": apart,
    }
    for said, rows in cases.items():
        done = gate(write, rows)
        assert (done.status, said in done.err) == (4, True), done.err


def test_a_candidate_that_was_never_compared_does_not_pass_beside_one_that_was(write):
    apart = [row | {"id": f"own{row['id']}"} for row in scored(b=10)]
    done = gate(write, scored(current=196, a=196) + apart)
    assert (done.status, "nothing to compare for b." in done.err) == (4, True), done.err


def test_models_that_decide_together_are_not_judged_on_the_items_that_each_won(write):
    rows = scored(current=200, candidate=200)
    for row in rows:
        row["prediction"] &= row["id"] % 2 == (row["model"] == "current")
    done = gate(write, rows, "--combine", "any")
    assert done.status != 3, done.err
    assert gate(write, rows, "--combine", "any", "--shadow", "candidate").status == 0


def test_a_candidate_does_not_pass_by_giving_no_answer_where_it_is_hard(write):
    rows = scored(current=196, candidate=152)
    for row in rows:
        if row["model"] == "candidate" and row["label"] > row["prediction"]:
            row["prediction"] = None
    done = gate(write, rows)
    assert (done.status, "48 rejected rows could have failed" in done.err) == (4, True), done.err


def test_a_candidate_that_skips_items_passes_only_with_a_warning(write):
    rows = scored(current=196, candidate=152)
    done = gate(write, [row for row in rows if row["model"] == "current" or not 152 <= row["id"] < 200])
    assert (done.status, "candidate has 48 predictions fewer than current" in done.err) == (0, True)
    assert "fewer" not in gate(write, scored(current=196, candidate=196)).err
