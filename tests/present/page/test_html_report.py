"""`report --format html`, from files to paper."""

import json
import re

import pypdfium2
import pytest

from tests.files.support import recallwatch


@pytest.fixture
def report(tab, tmp_path):
    def opened(rows, *options, labels=None):
        files = {"decisions.jsonl": rows} | ({} if labels is None else {"truths.jsonl": labels})
        for name, content in files.items():
            (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in content))
        paths = [str(tmp_path / name) for name in files]
        result = recallwatch("report", *paths, "--format", "html", *options)
        assert result.status == 0, result.err
        tab.set_content(result.out)
        assert tab.locator("script").count() == 0
        return tab

    return opened


def matrix(tp=0, fp=0, fn=0, tn=0, **more):
    cells = [(1, 1)] * tp + [(1, 0)] * fp + [(0, 1)] * fn + [(0, 0)] * tn
    return [{"prediction": said, "label": truth, **more} for said, truth in cells]


def rows_of(page, title):
    table = page.locator(f".table:has(h3:has-text('{title}'))")
    return table.evaluate("""table => [...table.querySelectorAll("tbody tr")].map(row => Object.fromEntries(
        [...row.children].map(cell => [cell.dataset.label ?? "name", cell.firstChild.data])))""")


UNLABELLED = [{"id": number, "prediction": number % 2} for number in range(1000)]


@pytest.mark.parametrize(
    ("rows", "labels", "options", "title"),
    [
        (matrix(fp=1000), None, [], "No flag was right"),
        (UNLABELLED, [{"id": "x", "label": 1}], ["--unlabelled", "unknown"], "unknown"),
        (
            UNLABELLED,
            [{"id": f"x{number}", "label": 1} for number in range(50)],
            ["--unlabelled", "negative"],
            "",
        ),
    ],
    ids=["only false alarms", "no labels", "no id matches"],
)
def test_it_does_not_reassure_without_evidence(report, rows, labels, options, title):
    page = report(rows, *options, labels=labels)
    assert title in page.inner_text("h1")
    assert "Nothing needs doing" not in page.inner_text("body")
    assert page.locator(".good").count() == 0


def test_segments_that_are_wholly_under_the_objective_are_named(report):
    rows = [row for shop in range(40) for row in matrix(tp=48, fn=2, shop=f"fine-{shop}")]
    rows += [row for shop in range(5) for row in matrix(tp=6, fn=5, tn=1, shop=f"weak-{shop}")]
    page = report(rows, "--segment", "shop", "--objective", "recall=0.85")
    assert page.inner_text("h1") == "5 segments may miss an objective"
    shops = rows_of(page, "By shop")
    assert len(shops) == 45
    assert shops[0].items() >= {"name": "weak-0", "Caught": "6", "Missed": "5", "Predictions": "12"}.items()


def test_periods_are_in_order_with_their_cost(report):
    rows = [row for month in range(12, 0, -1) for row in matrix(tp=9, fn=month, time=f"2025-{month:02}-05")]
    periods = rows_of(report(rows, "--period", "month"), "By period")
    assert [(row["name"], row["Cost"]) for row in periods] == [
        (f"2025-{at:02}", str(at)) for at in range(1, 13)
    ]


def test_the_tag_behind_every_false_alarm_comes_first_and_averages_are_marked(report):
    rows = [{"prediction": [tag, "noisy"], "label": [tag]} for tag in "abc" for _ in range(30)]
    rows += [{"prediction": [], "label": [tag]} for tag in "abc"]
    page = report(rows, "--task", "multilabel")
    assert rows_of(page, "Classes")[0]["name"] == "noisy"
    assert page.locator(".tile h3").all_inner_texts()[:3] == ["Micro recall", "Micro precision", "Micro F1"]


def test_it_names_its_files_and_model_in_whole_sentences(report):
    rows = [{"id": number, "prediction": number < 2, "model": "v7"} for number in range(4)]
    labels = [{"id": 0, "label": 1}, {"id": 1, "label": 0}, {"id": 2, "label": 0}]
    page = report(rows, "--unlabelled", "unknown", labels=labels)
    assert (
        page.inner_text(".origin") == "4 predictions by model v7. Read from decisions.jsonl and truths.jsonl."
    )
    assert page.inner_text(".matrix tr:last-child td").split() == ["1", "false", "alarm"]
    assert "Of 4 predictions, 1 has no label and will get none." in page.inner_text("body")


def test_a_threshold_is_not_recommended_over_better_decisions(report):
    rows = matrix(tp=10, score=0.8) + matrix(tp=3, score=0.2) + matrix(tn=20, score=0.3) + matrix(tn=7)
    card = report(rows, "--threshold", "0.5").inner_text("#threshold-advice")
    assert "No threshold would have beaten the decisions that were made, which cost 0." in card
    assert "would have cost 3." in card and "have a score: 33 of 40" in card
    assert "in use" not in card


def test_the_cheapest_threshold_comes_with_its_cost(report):
    rows = [
        {"score": score, "label": label} for score, label in [(0.8, 1), (0.4, 1), (0.1, 0)] * 5 + [(0.9, 0)]
    ]
    card = report(rows, "--threshold", "0.5").inner_text("#threshold-advice")
    assert "A threshold of 0.4 would have cost 1, where the decisions that were made cost 6." in card
    assert "threshold in use, 0.5" in card


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_largest_scores_are_drawn(report):
    rows = matrix(tp=5, fp=1, score=1e308) + matrix(tn=5, fn=1, score=-1e308) + matrix(tp=1, score=0.5)
    page = report(rows)
    assert not re.search("nan|inf", page.inner_html("[aria-label='Cost against threshold']"))


def test_paper_has_every_row_and_column(report):
    rows = [
        {
            "prediction": f"class-{(number + (at > 2)) % 527}",
            "label": f"class-{number}",
            "shop": f"shop-{number % 30}",
        }
        for number in range(527)
        for at in range(4)
    ]
    page = report(rows, "--task", "multiclass", "--segment", "shop")
    paper = pypdfium2.PdfDocument(page.pdf(prefer_css_page_size=True))
    assert paper[0].get_size() == pytest.approx((595, 842), abs=1)
    text = " ".join(word for sheet in paper for word in sheet.get_textpage().get_text_bounded().split())
    figure = r"\S+ \S+ to \S+"  # with its interval
    assert len(set(re.findall(rf"(class-\d+) {figure} {figure} 3 ?1 ?1 ", text))) == 527
    for shop in rows_of(page, "By shop"):
        cells = r"(?: \S+ to \S+)? ?".join(map(re.escape, shop.values()))
        assert len(shop) == 8 and re.search(cells, text)
    assert len(rows_of(page, "By shop")) == 30
