"""However many models, classes and segment values there are, what is served stays small."""

import json
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import pytest

from recallwatch.config.quality import AnalysisSettings
from recallwatch.model.estimates import Estimate, Outcomes
from recallwatch.model.results import Verdict
from recallwatch.present import status_json
from recallwatch.present.json import render_json
from recallwatch.present.page import tables
from recallwatch.present.page.render import render_page
from recallwatch.present.prometheus.exposition import Exposition
from recallwatch.present.status_json import Slice, render_status_json
from tests.present import snapshots
from tests.present.page import monitors
from tests.present.test_exposition import scrape, values
from tests.present.test_server import fetch, serve

NAMES = [f"n{number}" for number in range(400)]
LARGEST, WORST, BREACHED = "n300", "n301", "n302"
SMALL = snapshots.SETTINGS.model_copy(update={"analysis": AnalysisSettings(max_series=2000)})


def part(name, **where):
    counts = Outcomes(7000 if name == LARGEST else 70, 330, 30, 9570, 0, 0)
    recall = {"recall": Estimate(0.05, 0.01, 0.1)} if name == WORST else {}
    return replace(snapshots.result(figures=snapshots.FIGURES | recall, **where), counts=counts)


def crowded(breached=(BREACHED,), settings=SMALL):
    verdict = Verdict("recall", 0.8, "objective", False, True, "all", 0.7, 0.78, 100)
    monitor = snapshots.monitor(
        results=[
            snapshots.result(classes={name: part(name) for name in NAMES}),
            *(part(name, model=name) for name in NAMES),
        ],
        analysis=replace(
            snapshots.analysis([]), segments=[part(name, segment=("shop", name)) for name in NAMES]
        ),
        verdicts=[
            replace(verdict, breached=name in breached, **where)
            for name in NAMES
            for where in ({"model": name}, {"class_name": name}, {"segment": ("shop", name)})
        ],
    )
    return replace(monitor, settings=settings)


def series_of(monitor, exposition=None):
    return [
        one for one in scrape(snapshots.snapshot(monitor), exposition) if one.labels.get("monitor") == "fraud"
    ]


@pytest.mark.parametrize(("kind", "label"), [("model", "model"), ("class", "class"), ("segment", "value")])
def test_the_largest_the_worst_and_the_breached_are_exported(kind, label):
    samples = series_of(crowded())
    assert 1500 < len(samples) < 2000
    kept = {one.labels[label] for one in samples if one.name == f"recallwatch_{kind}_recall_ratio"}
    assert kept >= {LARGEST, WORST, BREACHED}
    assert values(samples, "names_left_out", kind=kind) == [len(NAMES) - len(kept)]
    assert values(samples, f"{kind}_verdict_estimate", **{label: BREACHED}) == [0.7]


def test_no_breach_is_lost_for_want_of_room():
    samples = series_of(crowded(breached=NAMES))
    assert len(samples) < 2000
    for kind in ("model", "class", "segment"):
        assert values(samples, f"{kind}_objective_breached") == [1] * len(NAMES)


def test_a_reload_lifts_the_limit_and_new_names_do_not_pass_it():
    exposition, monitor = Exposition(), crowded()
    few = replace(monitor, scores=replace(monitor.scores, results=[snapshots.result()]))
    assert len(series_of(few, exposition)) < 2000 > len(series_of(monitor, exposition))
    roomy = SMALL.model_copy(update={"analysis": AnalysisSettings(max_series=100_000)})
    samples = series_of(replace(monitor, settings=roomy), exposition)
    assert (len(values(samples, "model_recall_ratio")), values(samples, "names_left_out")) == (len(NAMES), [])


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    return monitors.snapshot(tmp_path_factory.mktemp("state"), models="abc", countries=NAMES[:30])


def key(row):
    return row["window"], row["model"] or "", row["segment"].get("country", "")


def test_the_pages_of_the_json_are_small_and_add_up_to_all_of_it(shown, monkeypatch):
    monkeypatch.setattr(status_json, "MOST_BYTES", 300_000)
    rows, following, pages = [], "status.json", 0
    while following:
        text = render_status_json(shown, Slice(**dict(parse_qsl(urlsplit(following).query))))
        assert len(text) < 300_100
        document = json.loads(text)
        rows, following, pages = rows + document["results"], document["next"], pages + 1
    assert pages > 2
    assert sorted(rows, key=key) == sorted(json.loads(render_json(shown))["results"], key=key)


def test_no_row_is_lost_or_repeated_though_the_names_change_between_pages(monkeypatch):
    def page(address, names):
        analysis = replace(
            snapshots.analysis([]), segments=[part(one, segment=("shop", one)) for one in names]
        )
        monitor = snapshots.monitor(results=[snapshots.result()], analysis=analysis)
        asked = Slice(**dict(parse_qsl(urlsplit(address).query)))
        document = json.loads(render_status_json(snapshots.snapshot(monitor), asked))
        return [row["segment"]["shop"] for row in document["results"]], document["next"]

    monkeypatch.setattr(status_json, "MOST_BYTES", 100_000)
    seen, following = page("status.json?segment=shop", NAMES)
    assert following
    later = [one for one in reversed(NAMES) if one not in seen[:5]]  # as another replica has them by now
    while following:
        more, following = page(following, later)
        seen += more
    assert sorted(seen) == sorted(NAMES)


def test_any_slice_is_served(shown):
    with serve() as server:
        server.publish(shown)

        def rows(query):
            return list(map(key, json.loads(fetch(server, f"/status.json?{query}")[1])["results"]))

        assert rows("monitor=fraud&window=7d&model=b&segment=country&value=n7") == [("7d", "b", "n7")]
        assert rows("window=all&value=n7") == [("all", "", "n7")]
        assert len(rows("window=all&model=b")) == 1 + 30
        assert rows("monitor=other") == []
        status, body, _ = fetch(server, "/status.json?start=-1")
        assert (status, body[:20]) == (400, b"start is not a place")


def test_breaches_come_first_among_too_many_verdicts(monkeypatch):
    monkeypatch.setattr(status_json, "_MOST_VERDICTS", 3)
    monitor = json.loads(render_status_json(snapshots.snapshot(crowded()), Slice()))["monitors"]["fraud"]
    assert [verdict["breached"] for verdict in monitor["verdicts"]] == [True] * 3
    assert "3 of 1,200 verdicts" in monitor["notes"][-1]


def test_a_daemons_page_has_the_weakest_values_and_a_report_has_all(shown, monkeypatch):
    monkeypatch.setattr(tables, "MOST_LIVE_ROWS", 12)
    pages = render_page(shown), render_page(replace(shown, daemon=None))
    assert [page.count('<th scope="row">n') for page in pages] == [12, 30]
    assert "These are the first 12 of 30." in pages[0]


def test_a_monitor_that_cannot_be_shown_costs_no_other_its_figures(shown):
    sound = shown.monitors[0]
    broken = replace(monitors.rescored(sound, results=[None]), name="broken")
    both = replace(shown, monitors=[broken, sound])
    assert (
        values(scrape(both), "recall_ratio", monitor="fraud") == values(scrape(shown), "recall_ratio") != []
    )
    rows = json.loads(render_status_json(both, Slice()))["results"]
    assert sum(row["monitor"] == "fraud" for row in rows) == len(json.loads(render_json(shown))["results"])
    assert "The figures cannot be shown" in render_page(both)
    assert "By country" in render_page(both, "fraud")
