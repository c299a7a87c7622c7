"""Which value is which class: the right figures, or a refusal whose advice leads to them."""

import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.files.support import CELLS, PAIRS, as_table, report, spelt


def refusal_then(file, options, said, advised):
    """The first run must name `said` and the advised options. The second follows the advice."""
    options, advised = shlex.split(options), shlex.split(advised)
    refusal = report(file, *options).refusal
    assert [part for part in [*said, advised[0]] if part not in refusal] == [], refusal
    assert not any(f"give {option} " in refusal for option in options if option.startswith("--"))
    return report(file, *options, *advised)


@pytest.mark.parametrize(
    ("predictions", "labels", "options"),
    [
        (("-1", "1"), None, "--positive -1"),
        (("-1", "1"), None, "--negative 1"),
        (("2", "1"), None, "--positive 2"),
        (("4", "2"), None, "--positive 4.0"),
        (("F", "N"), None, "--positive F"),
        (("N", "Y"), None, "--positive N"),
        (("T", "Y"), None, "--negative Y"),
        (("no", "yes"), ("0", "1"), "--positive no"),
        (("1", "0"), ("F", "N"), "--positive F"),
        (("1", "0"), ("fraud", "ok"), "--positive fraud"),
        (("True", "False"), ("fraud", "ok"), "--positive fraud --negative '*'"),
        (("toxic", "clean"), ("Toxic", "safe"), "--positive toxic"),
        (("toxic", "None"), None, "--positive toxic --negative None"),
        (("x", ""), None, "--positive x --negative ''"),
        (("-1", "1"), ("1", "0"), "--prediction-positive -1"),
        ((">50K", "<=50K"), None, "--value '>50K=1' --value '<=50K=0'"),
    ],
)
def test_what_the_user_names_outranks_the_built_in_spellings(write, predictions, labels, options):
    file = write("f.csv", as_table(spelt(predictions, labels), id=True))
    assert report(file, *shlex.split(options)).cells() == CELLS


@pytest.mark.parametrize(
    ("predictions", "labels", "options", "said", "advised"),
    [
        (("1", "-1"), None, "", ["'-1'"], "--positive 1"),
        (("-1", "1"), None, "", ["'-1'"], "--positive -1"),
        (("F", "N"), None, "", ["'F', 'N'"], "--positive F"),
        (("P", "N"), None, "", ["'P'"], "--positive P"),
        (
            ("LABEL_1", "LABEL_0"),
            ("spam", "ham"),
            "--positive spam",
            ["'LABEL_1'"],
            "--prediction-positive LABEL_1",
        ),
        (("-1", "1"), ("1", "0"), "--positive -1", ["never occurs"], "--label-positive 1"),
        (("1", "0"), ("2", "1"), "--positive 2", ["never occurs"], "--prediction-positive 1"),
        (("0", "1"), ("F", "T"), "--positive F", ["turned round"], "--prediction-positive 0"),
        (
            ("spam", "ham"),
            ("junk", "ham"),
            "--positive spam --negative ham",
            ["'junk'"],
            "--label-positive junk",
        ),
        (("x", ""), ("x", "o"), "--positive x", ["empty cells"], "--prediction-negative ''"),
    ],
)
def test_what_is_ambiguous_is_refused_and_the_advice_settles_it(
    write, predictions, labels, options, said, advised
):
    file = write("f.csv", as_table(spelt(predictions, labels)))
    assert refusal_then(file, options, said, advised).cells() == CELLS


def test_several_other_values_are_listed_and_each_way_out_counts_them_as_it_says(write):
    file = write("f.csv", as_table([*spelt(("toxic", "clean")), ("error", "clean"), ("refused", "toxic")]))
    said = ["'clean', 'error', 'refused'"]
    assert refusal_then(file, "--positive toxic", said, "--negative '*'").cells() == CELLS | {
        "fn": 2,
        "tn": 6,
    }
    rejected = refusal_then(file, "--positive toxic", said, "--negative clean")
    assert (rejected.cells(), rejected.json["events"]["predictions"]["rejected"]) == (CELLS, 2)
    ignored = refusal_then(file, "--positive toxic", said, "--ignore error --ignore refused")
    assert (ignored.cells(), ignored.json["events"]["predictions"]["filtered"]) == (CELLS, 2)


def test_a_built_in_yes_among_named_values_is_asked_about(write):
    file = write("f.csv", as_table([*spelt(("bad", "ok")), ("on", "ok")]))
    result = refusal_then(file, "--positive bad --negative '*'", ["'on'"], "--prediction-value on=0")
    assert result.cells() == CELLS | {"tn": 6}


VALUES = [
    "1",
    "0",
    "-1",
    "2",
    "1.0",
    "T",
    "F",
    "Y",
    "N",
    "yes",
    "no",
    "True",
    "off",
    "fraud",
    "ok",
    "None",
    "é",
]
MEANT = {"1": 1, "0": 0, "1.0": 1, "T": 1, "F": 0, "Y": 1, "N": 0, "yes": 1, "no": 0, "True": 1, "off": 0}
ALIKE = {"1": 1, "1.0": 1, "yes": 1, "True": 1, "0": 0, "no": 0, "off": 0}  # these are never two classes
TWO_CLASSES = st.lists(st.sampled_from(VALUES), min_size=2, max_size=2, unique_by=lambda v: ALIKE.get(v, v))


@settings(max_examples=40)
@given(TWO_CLASSES, st.none() | TWO_CLASSES, st.booleans(), st.booleans())
def test_any_spelling_gives_the_same_counts_with_the_options_that_are_asked_for(
    tmp_path_factory, predictions, labels, volunteers, apart
):
    """The user names a positive unasked where it usually means the opposite, and else only when asked."""
    classes = {"prediction": predictions, "label": labels or predictions}
    folder, rows = tmp_path_factory.getbasetemp(), spelt(predictions, labels)
    files = (
        {"f.csv": ("prediction", "label")} if not apart else {"p.csv": ("prediction",), "l.csv": ("label",)}
    )
    for name, fields in files.items():
        (folder / name).write_text(as_table(rows, *fields, id=True))
    options = [
        part
        for field, (yes, no) in classes.items()
        if MEANT.get(yes) == 0 or MEANT.get(no) == 1 or volunteers
        for part in (f"--{field}-positive" if labels else "--positive", yes)
    ]
    for _ in range(5):
        result = report(*(folder / name for name in files), *options)
        if result.status == 0 and result.cells() == CELLS:
            return
        assert result.status, (options, result.cells())
        assert "give --" in result.err, (options, result.err)
        option, field, kind = re.search(
            r"give (--(?:(prediction|label)-)?(positive|negative|value))", result.refusal
        ).groups()
        assert kind == "value" or option not in options, (options, result.err)
        yes, no = classes[field or ("label" if "labels hold" in result.refusal else "prediction")]
        if "None" in (yes, no) and field:
            options += [f"--{field}-value", f"{yes}=1", f"--{field}-value", f"{no}=0"]
        else:
            options += [option, {"positive": yes, "negative": no}[kind]]
    raise AssertionError(f"{options} still give: {result.err}")


@pytest.mark.parametrize("marker", ["nan", "<NA>", "NULL", "#DIV/0!", "?", float("nan")])
@pytest.mark.parametrize(
    "task", ["--positive a", "--task multiclass --negative-class b", "--task multilabel"]
)
def test_a_missing_value_is_no_label(write, marker, task):
    rows = [{"prediction": one, "label": other} for one, other in [*spelt(("a", "b")), ("a", marker)]]
    counts = report(write("f.jsonl", rows), *task.split(), "--unlabelled", "unknown").cells()
    assert (counts.pop("unknown"), sum(counts.values())) == (1, len(PAIRS))


@pytest.mark.parametrize("apart", [False, True])
def test_an_ignored_label_takes_its_item_with_it(write, apart):
    rows = [*spelt(("1", "0")), *[("1", "-100")] * 30]
    files = {"p.csv": ["prediction"], "l.csv": ["label"]} if apart else {"f.csv": []}
    paths = [write(name, as_table(rows, *fields, id=True)) for name, fields in files.items()]
    assert "--ignore VALUE" in report(*paths).refusal
    assert report(*paths, "--ignore", "-100").cells() == CELLS


def test_probabilities_as_predictions_are_no_result(write):
    scores = ["1.0", "0.8", "0.7", "0.6", "0.3", "0.4", "0.2", "0.1", "0.0", "0.0"]
    file = write("f.csv", as_table([(score, label) for score, (_, label) in zip(scores, PAIRS, strict=True)]))
    for options in "", "--positive 1":
        assert refusal_then(file, options, ["'0.1'"], "--score prediction").cells() == CELLS


@pytest.mark.parametrize(
    ("rejected", "objective", "check", "strict"),
    [
        ([("?!", 1)] * 30, "recall=0.9", 4, 4),
        ([(0, "?!")] * 30, "recall=0.9", 4, 4),
        ([("?!", 1)] * 7, "recall=0.9", 0, 4),
        ([("?!", 1)] * 2, "recall=0.9", 0, 0),
        ([("?!", 0)] * 30, "recall=0.9", 0, 0),
        ([("?!", 0)] * 30, "precision=0.9", 4, 4),
        ([("?!", 1)] * 30, "f1=0.93", 4, 4),
        ([("?!", 1)] * 30, "cost_per_prediction=0.05", 4, 4),
    ],
)
@pytest.mark.parametrize("apart", [False, True])
def test_a_gate_that_the_rejected_rows_could_have_failed_is_not_passed(
    write, rejected, objective, check, strict, apart
):
    rows = [(1, 1)] * 95 + [(0, 1)] * 5 + [(1, 0)] * 2 + [(0, 0)] * 100 + rejected
    files = {"p.csv": ["prediction"], "l.csv": ["label"]} if apart else {"f.csv": []}
    paths = [write(name, as_table(rows, *fields, id=True)) for name, fields in files.items()]
    options = *paths, "--objective", objective, "--unlabelled", "negative"
    checked = report(*options, "--check")
    assert (checked.status, report(*options, "--strict").status) == (check, strict)
    assert '"tp":95' in checked.out
    assert ("could have failed" in checked.err) == bool(check)


def accuracy(result):
    return result.row()["metrics"]["accuracy"]


@pytest.mark.parametrize(
    ("labels", "said", "advised"),
    [
        (["A", "B", "C", "B"], ["'A', 'a'"], "--class-case ignore"),
        (["a", "B", "c", "b"], ["'B', 'b'"], "--class-case ignore"),
        ([0, 1, 2, 1], ["share no class"], "--label-value 0=a --label-value 1=b --label-value 2=c"),
    ],
)
def test_classes_that_are_spelt_differently(write, labels, said, advised):
    file = write("f.csv", as_table(zip("abca", labels, strict=True)))
    assert accuracy(refusal_then(file, "--task multiclass", said, advised)) == 0.75


def test_case_may_tell_classes_apart_and_listed_classes_match_in_any_case(write):
    file = write("f.csv", as_table(zip("aabA", "aAbb", strict=True)))
    assert accuracy(report(file, "--task", "multiclass")) == 0.5
    assert accuracy(report(file, "--task", "multiclass", "--classes", "a,b")) == 0.75
    file = write("f.csv", as_table(zip("aab", "aAb", strict=True)))
    assert accuracy(refusal_then(file, "--task multiclass", [], "--class-case keep")) == pytest.approx(2 / 3)


def test_classes_numbered_from_0_and_from_1(write):
    file = write("f.csv", as_table([(0, 1), (1, 2), (2, 3), (0, 2)]))
    advised = "--label-value 1=0 --label-value 2=1 --label-value 3=2"
    assert accuracy(refusal_then(file, "--task multiclass", ["from 1"], advised)) == 0.75


def tag_counts(result):
    totals = result.row()["class_totals"]
    return totals["tp"], totals["fp"], totals["fn"]


@pytest.mark.parametrize("separator", [",", "; ", "|", " "])
def test_joined_tags_need_their_separator(write, separator):
    rows = [(f"a{separator}b", "a"), ("b", f"b{separator}c"), ("", "c"), ("c", "c")]
    file = write("f.csv", as_table(rows))
    result = refusal_then(file, "--task multilabel", [], f"--separator '{separator[0]}'")
    assert tag_counts(result) == (3, 1, 2)


def test_a_tag_may_hold_a_comma(write):
    file = write("f.csv", as_table([("hen, cock", "hen, cock"), ("dog", "cat")]))
    assert tag_counts(refusal_then(file, "--task multilabel", [], "--separator ''")) == (1, 1, 1)


def test_pairs_of_0_and_1_may_be_vectors_or_tags(write):
    rows = [{"prediction": one, "label": other} for one, other in [([0, 1], [1, 0]), ([0, 1], [0, 1])]]
    file = write("f.jsonl", rows)
    assert tag_counts(refusal_then(file, "--task multilabel", [], "--lists vectors")) == (1, 1, 1)
    assert tag_counts(refusal_then(file, "--task multilabel", [], "--lists names")) == (4, 0, 0)


@pytest.mark.parametrize("name", ["f.csv", "f.jsonl"])
def test_digits_with_no_separator_may_be_a_vector(write, name):
    pairs = [("010", "011"), ("110", "100"), ("000", "000"), ("001", "001")]
    rows = [{"prediction": one, "label": other} for one, other in pairs]
    file = write(name, as_table(pairs) if name == "f.csv" else rows)
    assert tag_counts(refusal_then(file, "--task multilabel", ["no separator"], "--lists vectors")) == (
        3,
        1,
        1,
    )
    assert tag_counts(refusal_then(file, "--task multilabel", [], "--lists names")) == (2, 2, 2)
    assert tag_counts(report(file, "--task", "multilabel", "--classes", "a,b,c")) == (3, 1, 1)


def test_vectors_that_lost_their_zeros_are_refused_and_numbered_tags_are_not(write):
    file = write("f.csv", as_table([("10", "11"), ("110", "100"), ("1", "1")]))
    refusal_then(file, "--task multilabel", ["leading zeros"], "--lists names")
    assert "leading zeros" in report(file, "--task", "multilabel", "--lists", "vectors").refusal
    file = write("g.csv", as_table([("10", "10"), ("11", "12"), ("12", "12")]))
    assert tag_counts(report(file, "--task", "multilabel")) == (2, 1, 1)


@pytest.mark.parametrize("spelling", [("+1", "-1"), ("1.000000000000000000e+00", "0.000000000000000000e+00")])
def test_a_number_is_one_value_however_a_program_writes_it(write, spelling):
    assert report(write("f.csv", as_table(spelt(spelling))), "--positive", "1").cells() == CELLS


def test_a_class_that_is_spelt_as_a_marker_is_named_in_the_advice(write):
    file = write("f.csv", as_table(spelt(("spam", "None"))))
    assert "empty" not in report(file, "--positive", "spam").refusal
    assert refusal_then(file, "--positive spam", ["'None'"], "--negative None").cells() == CELLS


def test_a_row_of_nothing_but_empty_verdicts_counts_where_those_mean_something(write):
    options = ["--positive", "x", "--negative", ""]
    assert report(write("f.csv", as_table(spelt(("x", "")))), *options).cells() == CELLS
    apart = [write(f"{name}.csv", as_table(spelt(("x", "")), name)) for name in ("prediction", "label")]
    assert report(*apart, *options).cells() == CELLS
    with_ids = write("f.csv", as_table(spelt(("x", "")), id=True) + ",,\n")
    assert report(with_ids, *options).cells() == CELLS
    tags = write("f.csv", "prediction,label\na|b,a|b\n,\n,\n")
    options = ["--task", "multilabel", "--separator", "|", "--unlabelled", "negative"]
    assert report(tags, *options).cells() == {"tp": 1, "tn": 2}


@pytest.mark.parametrize("options", ["--positive 1 --negative '*'", "--task multiclass"])
def test_probabilities_do_not_pass_for_further_classes(write, options):
    file = write("f.csv", as_table([*PAIRS, (0.9, 1), (0.8, 1)]))
    assert "'0.8', '0.9'" in report(file, *shlex.split(options)).refusal


def test_a_negative_code_among_class_numbers_is_asked_about(write):
    file = write("f.csv", as_table([*PAIRS, (1, -100)]))
    assert refusal_then(file, "--task multiclass", ["'-100'"], "--ignore -100").cells() == {"tp": 8, "fp": 2}


@pytest.mark.parametrize("separator", [" ", ",", ";"])
def test_joined_zeros_and_ones_are_a_vector(write, separator):
    pairs = [(separator.join(one), separator.join(other)) for one, other in [("100", "010"), ("011", "011")]]
    told = refusal_then(
        write("f.csv", as_table(pairs)), "--task multilabel", [], f"--separator '{separator}'"
    )
    assert told.row()["metrics"]["f1"] == pytest.approx(2 / 3)
