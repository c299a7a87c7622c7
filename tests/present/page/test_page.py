"""The status page in headless Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from recallwatch.config.http import HttpSettings
from recallwatch.model.signals import Signals, TrafficSignal
from recallwatch.present.page.plot import round_axis
from recallwatch.present.page.render import render_page
from recallwatch.present.snapshot import Snapshot
from recallwatch.present.words import percent
from recallwatch.runtime.http.server import Server
from tests.present.page.monitors import KINDS, LIVE, MARKUP, snapshot
from tests.services.tools import free_port, require

DESK, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}

# The lowest contrast between any text and what is behind it, as WCAG defines it.
LOWEST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const paint = colour => { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); };
  const light = () => [.2126, .7152, .0722].reduce((sum, weight, channel) => {
    const level = pen.getImageData(0, 0, 1, 1).data[channel] / 255;
    return sum + weight * (level <= .04045 ? level / 12.92 : ((level + .055) / 1.055) ** 2.4);
  }, .05);
  const paintBehind = node =>
    node && (paintBehind(node.parentElement), paint(getComputedStyle(node).backgroundColor));
  const hasText = node => [...node.childNodes].some(child => child.nodeType == 3 && child.data.trim());
  return Math.min(...[...document.body.querySelectorAll("*")].filter(hasText).map(node => {
    paintBehind(node);
    const behind = light();
    paint(getComputedStyle(node)[node instanceof SVGElement ? "fill" : "color"]);
    return Math.max(behind / light(), light() / behind);
  }));
}"""


@pytest.fixture(scope="module")
def tab():
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_page()


@pytest.fixture
def show(tab, tmp_path):
    """Opens a snapshot as a file. The page must ask for nothing else, and complain of nothing."""

    def opened(shown):
        (file := tmp_path / "page.html").write_text(render_page(shown), encoding="utf-8")
        requests, complaints = [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        tab.set_viewport_size(DESK)
        tab.goto(file.as_uri())
        assert (requests, complaints) == ([file.as_uri()], [])
        return tab

    return opened


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_monitor_gets_its_verdict_and_fits_a_phone(show, tmp_path, kind):
    options, tone, title = KINDS[kind]
    page = show(snapshot(tmp_path / "state", **options))
    assert (page.inner_text("h1"), page.get_attribute(".verdict", "class").split()[-1]) == (title, tone)
    assert not {"None", "nan", "nan%", "inf"} & set(page.inner_text("body").split())
    if tone == "unknown":
        assert page.locator(".good").count() == 0
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.locator("h1").bounding_box()["y"] < PHONE["height"] / 4


@pytest.mark.parametrize("kind", ["markup", "markup in classes"])
def test_markup_in_names_stays_text(show, tmp_path, kind):
    page = show(snapshot(tmp_path / "state", **KINDS[kind][0]))
    cards = ["Models", "Worst segments", "Feeds"] if kind == "markup" else ["Classes", "Outcomes so far"]
    for card in cards:
        assert MARKUP in page.inner_text(f".card:has(h2:has-text('{card}'))")
    assert page.locator("img, script").count() == 0


def test_the_figures_shown_are_those_of_the_snapshot(show, tmp_path):
    shown = snapshot(tmp_path / "state")
    result = next(each for each in shown.monitors[0].scores.results if each.window == "1d")
    page, recall = show(shown), result.figures["recall"]
    assert page.inner_text(".tile .value") == f"{recall.value:.1%}"
    assert f"{recall.lower:.1%} to {recall.upper:.1%}" in page.inner_text(".tile")
    cells = [text.split()[0] for text in page.locator(".matrix td[class]").all_inner_texts()]
    assert cells == [f"{getattr(result.counts, cell):,}" for cell in ("tp", "fn", "fp", "tn")]
    assert "This assumes costs of a false alarm" in page.inner_text(".card:has-text('Cost by threshold')")
    assert [chart.get_attribute("aria-label") for chart in page.locator("svg:visible").all()] == [
        "Recall over time",
        "Cost against threshold",
        "Precision against recall",
        "Recall against false positive rate",
        "Share of labels that is in after each delay",
    ]
    # The objective's line lies midway between the grid lines around it.
    chart = page.locator("svg:visible").first
    heights = [
        chart.locator(mark).evaluate("node => node.getBBox().y")
        for mark in (".limit", ".tick:has-text('60%') line", ".tick:has-text('100%') line")
    ]
    assert heights[0] == pytest.approx(0.75 * heights[1] + 0.25 * heights[2], abs=0.2)


def test_a_baseline_is_not_passed_off_as_the_earlier_level(show, tmp_path):
    shown = snapshot(tmp_path / "state", objectives={})
    limit = next(each.limit for each in shown.monitors[0].scores.verdicts if each.objective == "recall")
    assert f"against a baseline of {limit:.1%}" in show(shown).inner_text(".verdict")


@pytest.mark.parametrize(
    ("threshold", "marked"), [({"x": 0.5, "*": 0.5}, True), ({"x": 0.5, "*": 0.6}, False)]
)
def test_the_threshold_in_use_is_marked_where_the_models_share_it(tmp_path, threshold, marked):
    page = render_page(snapshot(tmp_path, models="xy", threshold=threshold))
    assert ("threshold in use, 0.5" in page) == marked


@pytest.mark.parametrize(
    ("recent", "unmatched", "told"), [(90, 10, True), (100, 10, False), (9, 9, False), (10, 10, True)]
)
def test_unmatched_labels_are_told_of_when_their_alert_would_fire(tmp_path, recent, unmatched, told):
    (monitor,) = snapshot(tmp_path, size=2000).monitors
    sources = {"labels": replace(monitor.scores.sources["labels"], recent=recent, recent_unmatched=unmatched)}
    monitor = replace(monitor, scores=replace(monitor.scores, sources=sources))
    assert ("do not match" in render_page(Snapshot([monitor], LIVE))) == told


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_a_prediction_counts_once_however_many_classes_there_are(show, tmp_path, task):
    classes = [] if task == "binary" else ["a", "b", "c"]
    page = show(snapshot(tmp_path / "state", task=task, class_names=classes, models="xy", daemon=None))
    assert "Of 20,000 predictions" in page.inner_text("body")
    by_model = page.locator(".card:has(h2:has-text('Models')) td:last-child").all_inner_texts()
    assert sum(int(count.replace(",", "")) for count in by_model) == 20_000


def test_a_withheld_figure_reads_unknown_with_its_reason(show, tmp_path):
    page = show(snapshot(tmp_path / "state", **KINDS["only flags are labelled"][0]))
    assert page.inner_text(".tile.unknown .value") == "unknown"
    assert "No passed item has a label" in page.inner_text(".tile.unknown")
    assert "Label a random sample of the passed items" in page.inner_text(".verdict")


def test_the_monitor_in_trouble_comes_first(show, tmp_path):
    (healthy,) = snapshot(tmp_path / "state").monitors
    signals = Signals([TrafficSignal(model, 0, 0.02, "stopped", None) for model in (None, "v1")])
    broken = replace(healthy, name="spam", scores=replace(healthy.scores, signals=signals))
    page = show(Snapshot([healthy, broken], LIVE))
    assert page.locator("h1").all_inner_texts() == ["Model v1 has stopped flagging", "Every objective is met"]
    assert page.title().startswith("Alert: spam")


def test_text_is_legible_by_day_and_by_night(show, tmp_path):
    kinds = ("healthy", "breached", "a dead feed")
    page = show(Snapshot([snapshot(tmp_path / kind, **KINDS[kind][0]).monitors[0] for kind in kinds], LIVE))
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    assert len(backgrounds) == 2


def test_the_server_serves_it_with_working_links(tab, tmp_path):
    server = Server(HttpSettings(listen=f"127.0.0.1:{free_port()}"))
    try:
        tab.goto(server.url)
        assert tab.inner_text("h1") == "Starting up"
        server.publish(snapshot(tmp_path))
        tab.reload()
        assert tab.inner_text("h1") == "Every objective is met"
        tab.click("text=JSON")
        assert '"results"' in tab.inner_text("body")
    finally:
        server.close()


@pytest.mark.parametrize("ends", [(0, 1), (0, 0), (-7, -7), (1 - 1e-12, 1), (1e-20, 3e-18), (-1e300, 1e300)])
def test_an_axis_holds_any_range_of_scores(ends):
    axis = round_axis(*ends, str)
    assert axis.low <= ends[0] <= ends[1] <= axis.high
    assert 2 <= len(set(axis.ticks)) <= 8


def test_rounding_never_reads_as_none_or_all():
    assert [percent(share) for share in (0, 1e-5, 0.99999, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]
