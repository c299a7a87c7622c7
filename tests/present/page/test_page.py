"""The status page in headless Chromium."""

import sys
from dataclasses import replace
from itertools import pairwise

import pytest

from recallwatch.model.incidents import Cause, Incident
from recallwatch.model.signals import Signals, TrafficSignal
from recallwatch.model.stoppages import Stoppage
from recallwatch.model.time import DAY
from recallwatch.present.page.plot import round_axis
from recallwatch.present.page.render import render_page
from recallwatch.present.snapshot import Snapshot
from recallwatch.present.words import percent
from tests.present.page.monitors import KINDS, LIVE, MARKUP, NOW, rescored, snapshot
from tests.present.snapshots import label_quality

PHONE = {"width": 390, "height": 800}

# The cells that reach past the screen or their own box, and the short words that are split over two lines.
OUT_OF_SIGHT = """() => {
  const cells = [...document.querySelectorAll("tbody :is(th, td)")].filter(cell => cell.offsetParent);
  const clipped = cells.filter(cell =>
    cell.getBoundingClientRect().right > innerWidth || cell.scrollWidth > cell.clientWidth + 1);
  const words = cells.map(cell => cell.firstChild).filter(text => /^\\w{1,20}$/.test(text?.data ?? ""));
  const split = words.filter(text => {
    const range = new Range();
    range.selectNode(text);
    return range.getClientRects().length > 1;
  });
  return [...clipped, ...split].map(node => node.textContent);
}"""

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
    paint(getComputedStyle(node).color);
    return Math.max(behind / light(), light() / behind);
  }));
}"""


@pytest.fixture
def show(tab):
    """Opens a snapshot. The page must ask for nothing but its script, and complain of nothing."""

    def opened(shown, *asked):
        html, requests, complaints = render_page(shown, *asked), [], []

        def answer(route):
            requests.append(route.request.url)
            is_page = route.request.is_navigation_request()
            route.fulfill(
                body=html if is_page else "", content_type="text/html" if is_page else "text/javascript"
            )

        tab.route("**", answer)
        tab.on("console", lambda message: complaints.append(message.text))
        tab.goto("http://localhost/")
        assert requests == ["http://localhost/", *["http://localhost/live.js"] * bool(shown.daemon)]
        assert complaints == []
        return tab

    return opened


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return snapshot(tmp_path_factory.mktemp("state")).monitors[0]


@pytest.fixture(scope="module")
def breached(tmp_path_factory):
    return snapshot(tmp_path_factory.mktemp("state"), **KINDS["breached"][0]).monitors[0]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_monitor_gets_its_verdict_and_fits_a_phone(show, tmp_path, kind):
    options, tone, title = KINDS[kind]
    page = show(snapshot(tmp_path / "state", **options))
    assert (page.inner_text("h1"), page.get_attribute(".verdict", "class").split()[-1]) == (title, tone)
    assert not {"None", "nan", "nan%", "inf"} & set(page.inner_text("body").split())
    if tone == "unknown":
        assert page.locator(".good").count() == 0
    assert ("Nothing needs doing" in page.inner_text("#steps")) == (
        title in ("Every objective is met", "No drop from its earlier level shows")
    )
    assert page.evaluate(OUT_OF_SIGHT) == []
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.locator("h1").bounding_box()["y"] < PHONE["height"] / 4
    assert page.evaluate(OUT_OF_SIGHT) == []
    assert page.locator("tbody tr:not(.folded) td:not(:visible)").count() == 0


@pytest.mark.parametrize("kind", ["markup", "markup in classes"])
def test_markup_in_names_stays_text(show, tmp_path, kind):
    page = show(snapshot(tmp_path / "state", **KINDS[kind][0]))
    cards = ["Models", "By country", "Streams"] if kind == "markup" else ["Classes", "Confusions"]
    for card in cards:
        assert MARKUP in page.inner_text(f".card:has(h3:has-text('{card}'))")
    assert page.locator("img, body script").count() == 0


@pytest.mark.parametrize(("asked", "window"), [(None, "1d"), ("7d", "7d"), ("no such", "1d")])
def test_the_figures_shown_are_those_of_the_window(show, healthy, asked, window):
    result = next(each for each in healthy.scores.results if each.window == window)
    page, recall = show(Snapshot([healthy], LIVE), "fraud", asked), result.figures["recall"]
    assert page.inner_text(".windows [aria-current]") == window
    assert page.inner_text(".tile .value") == f"{recall.value:.1%}"
    for place in (".tile", ".lead"):
        assert f"{recall.lower:.1%} to {recall.upper:.1%}" in page.inner_text(place)
    cells = [text.split()[0] for text in page.locator(".matrix td[class]").all_inner_texts()]
    assert cells == [f"{getattr(result.counts, cell):,}" for cell in ("tp", "fn", "fp", "tn")]


def test_the_headline_is_of_the_same_moment_as_the_details(healthy, breached):
    outrun = replace(breached, detailed=healthy.scores, settings=healthy.settings)
    assert render_page(Snapshot([outrun], LIVE)) == render_page(Snapshot([healthy], LIVE))


def test_the_charts_are_drawn_to_scale(show, healthy):
    page = show(Snapshot([healthy], LIVE))
    assert [chart.get_attribute("aria-label") for chart in page.locator(".chart").all()] == [
        "Recall over time",
        "Cost against threshold",
        "Precision against recall",
        "Recall against false positive rate",
        "Share of labels that is in after each delay",
    ]
    chart = page.locator(".chart").first
    line, grid = (
        chart.locator(mark).evaluate(
            "node => (box => (box.top + box.bottom) / 2)(node.getBoundingClientRect())"
        )
        for mark in ("path.limit", ".y:has-text('70%')")
    )
    assert line == pytest.approx(grid, abs=1)
    # Cost moves in steps, so each stretch of its line is level or upright.
    path = page.get_attribute("[aria-label='Cost against threshold'] path.estimate", "d")
    corners = [corner.split() for corner in path[1 : path.index("h")].split("L")]
    assert all(one[0] == other[0] or one[1] == other[1] for one, other in pairwise(corners))


def test_an_incident_is_told_and_marked_on_the_chart(show, breached):
    causes = Cause(0.9, model="v2"), Cause(0.4, segment=("country", "DE"))
    onset = NOW - 5 * DAY
    incident = Incident(
        "recall", "objective", 0.95, "breached", "labels", onset, NOW, causes=causes, extra_misses=1
    )
    monitor = rescored(breached, incidents=[incident], releases={"v2": NOW - 10 * DAY})
    page = show(Snapshot([monitor], LIVE))
    assert "2026-02-11 00:00 UTC" in page.inner_text("#since") and "1 extra miss." in page.inner_text(
        "#since"
    )
    assert "model v2" in page.inner_text("#why strong") and "country=DE (40%)" in page.inner_text("#why")
    assert page.inner_text("#steps li").startswith("Roll back model v2")
    assert page.get_attribute("#steps a", "href") == "runbooks#recallwatchobjectivebreached"
    plot = page.locator(".plot").first.bounding_box()
    places = [
        (page.locator(f".flag.{flag}").bounding_box()["x"] - plot["x"]) / plot["width"]
        for flag in ("version", "onset")
    ]
    assert places == pytest.approx([0.5, 0.75], abs=0.01)
    page.locator(".slice").nth(3).hover()
    assert percent(monitor.scores.history[3].recall.value) in page.inner_text(".readout:visible")


def test_a_version_that_has_left_is_not_to_be_rolled_back(breached):
    incident = Incident(
        "recall", "objective", 0.95, "breached", "labels", NOW - DAY, NOW, causes=(Cause(1, "v0"),)
    )
    gone = replace(breached.scores.verdicts[0], model="v0", retired=True)
    monitor = rescored(breached, incidents=[incident], verdicts=[*breached.scores.verdicts, gone])
    page = render_page(Snapshot([monitor], LIVE))
    assert "go back to the version from before model v0" in page and "Roll back" not in page


def test_only_the_monitor_that_is_behind_or_stopped_says_so(show, healthy):
    daemon = replace(
        LIVE,
        caught_up=False,
        monitors_caught_up={"fraud": True, "late": False, "stuck": False},
        stoppages=(Stoppage("stuck", "registry", "The registry does not answer.", "predictions"),),
    )
    late = replace(healthy, name="late", lag={"labels": 1234})
    page = show(Snapshot([healthy, late, replace(healthy, name="stuck")], daemon))
    titles = ["Catching up with the topics", "The stream predictions has stopped", "Every objective is met"]
    assert page.locator(".entry h2").all_inner_texts() == titles
    assert "1,234 records still unread" in page.inner_text(".entry")


def test_a_page_that_cannot_be_drawn_says_so(healthy):
    page = render_page(Snapshot([rescored(healthy, history=[None])], LIVE))
    assert "The figures cannot be shown" in page and "Every objective is met" not in page


def test_it_says_how_the_labels_were_understood(show, healthy):
    page = show(Snapshot([rescored(healthy, labels=label_quality())], LIVE))
    for told in (
        "The source labels is read as a sample of passed and flagged items",
        "90.0% of 200 audits agreed (Cohen's kappa 0.75)",
        "92% of its intervals held",
        "250 more labels a day of passed items",
    ):
        assert told in page.inner_text("#labels")


def test_a_working_feed_says_so_and_a_surge_is_no_good_news(show, healthy):
    sources = {"labels": replace(healthy.scores.sources["labels"], flow=2.7)}
    page = show(Snapshot([rescored(healthy, sources=sources)], LIVE))
    states = page.locator("td[data-label=State]").all_inner_texts()
    assert [state.split("\n")[0] for state in states] == ["working", "more than usual"]
    assert "2.7 times the usual number" in page.inner_text(".verdict")
    assert page.locator(".verdict .good").count() == 0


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
def test_unmatched_labels_are_told_of_when_their_alert_would_fire(healthy, recent, unmatched, told):
    monitor = healthy
    sources = {"labels": replace(monitor.scores.sources["labels"], recent=recent, recent_unmatched=unmatched)}
    monitor = rescored(monitor, sources=sources)
    assert ("do not match" in render_page(Snapshot([monitor], LIVE))) == told


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_a_prediction_counts_once_however_many_classes_there_are(show, tmp_path, task):
    classes = [] if task == "binary" else ["a", "b", "c"]
    page = show(snapshot(tmp_path / "state", task=task, class_names=classes, models="xy", daemon=None))
    assert "Of 20,000 predictions" in page.inner_text("body")
    by_model = page.locator(".card:has(h3:has-text('Models')) td:last-child").all_inner_texts()
    assert sum(int(count.replace(",", "")) for count in by_model) == 20_000


def test_a_withheld_figure_reads_unknown_with_its_reason(show, tmp_path):
    page = show(snapshot(tmp_path / "state", **KINDS["only flags are labelled"][0]))
    assert page.inner_text(".tile.unknown .value") == "unknown"
    assert "No passed item has a label" in page.inner_text(".tile.unknown")
    assert "Label a random sample of the passed items" in page.inner_text(".verdict")


def test_the_overview_puts_trouble_first_and_hides_no_monitor(show, healthy):
    signals = Signals([TrafficSignal(model, 0, 0.02, "stopped", None) for model in (None, "v1")])
    silent = replace(rescored(healthy, signals=signals), name="spam")
    unshowable = replace(rescored(healthy, results=[]), name="broken")
    daemon = replace(
        LIVE, stoppages=(Stoppage("failed", "scoring", "It failed."),), monitors_caught_up={"new": False}
    )
    page = show(Snapshot([healthy, silent, unshowable], daemon))
    assert page.locator(".entry h2").all_inner_texts() == [
        "Model v1 flags far less than usual",
        "Starting up",
        "The figures cannot be shown",
        "The monitor has stopped",
        "Every objective is met",
    ]
    assert page.title().startswith("Alert: spam")


@pytest.mark.parametrize("tone", ["good", "bad", "unknown", "watch"])
def test_text_is_legible_by_day_and_by_night(show, healthy, breached, tone):
    daemon = replace(LIVE, connected=tone != "unknown", reload_failed=tone == "watch")
    page = show(Snapshot([breached if tone == "bad" else healthy], daemon))
    assert page.locator(f".verdict.{tone}").count() == 1
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    assert len(backgrounds) == 2


LARGEST = sys.float_info.max


@pytest.mark.parametrize(
    "ends", [(0, 1), (0, 0), (-7, -7), (1 - 1e-12, 1), (1e-20, 3e-18), (-LARGEST, LARGEST)]
)
def test_an_axis_holds_any_range_of_scores(ends):
    axis = round_axis(*ends, str)
    assert 1 <= len(axis.ticks) <= 6
    assert all(0 <= axis.place(value) <= 100 for value in (*ends, *axis.ticks))


def test_rounding_never_reads_as_none_or_all():
    assert [percent(share) for share in (0, 1e-5, 0.99999, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]
