from dataclasses import replace

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from recallwatch.config.quality import Cost
from recallwatch.model.estimates import Estimate
from recallwatch.model.time import HOUR
from recallwatch.present.prometheus.exposition import Exposition
from recallwatch.present.prometheus.openmetrics import render_openmetrics
from recallwatch.present.snapshot import Snapshot
from tests.present import reference
from tests.present.snapshots import AWKWARD, NOW, SETTINGS, monitor, result, snapshot
from tests.services.prometheus import Prometheus, promtool


def scrape(shown, exposition=None):
    text = (exposition or Exposition()).render(shown).decode()
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def values(samples, name, **labels):
    return [
        one.value
        for one in samples
        if one.name == f"recallwatch_{name}" and labels.items() <= one.labels.items()
    ]


def test_every_metric_is_described_even_with_no_series():
    lines = Exposition().render(Snapshot([])).decode().splitlines()
    for kind in ("HELP", "TYPE"):
        names = [line.split()[2] for line in lines if line.startswith(f"# {kind} recallwatch_")]
        assert sorted(names) == sorted(reference.GOLDEN_NAMES)


def test_every_metric_can_have_a_series_and_none_comes_twice():
    samples = scrape(snapshot(monitor("fraud"), monitor("spam")))
    only_if_crowded = {"recallwatch_names_left_out"}
    assert {one.name for one in samples} >= reference.GOLDEN_NAMES - only_if_crowded | {
        "process_cpu_seconds_total"
    }
    assert len({(one.name, frozenset(one.labels.items())) for one in samples}) == len(samples)


def test_promtool_finds_nothing_wrong():
    text = Exposition().render(snapshot(monitor("fraud"), monitor("spam"))).decode()
    assert promtool("check", "metrics", input=text) == ""


def test_values_stand_under_their_names():
    samples = scrape(snapshot())
    assert values(samples, "outcomes", window="all") == [70, 330, 30, 9570, 0, 0]
    assert values(samples, "outcomes", monitor="fraud", window="1d", outcome="pending") == [960]
    expected = {
        "recall_ratio": 0.7,
        "recall_lower_ratio": 0.6,
        "recall_upper_ratio": 0.78,
        "observed_recall_ratio": 0.97,
        "best_threshold": 0.31,
        "evidence_age_seconds": 172_800,
    }
    assert {name: values(samples, name, window="all")[0] for name in expected} == expected
    assert values(samples, "cost", currency="EUR") == [7650]
    assert values(samples, "objective", objective="recall") == [0.8]
    assert values(samples, "objective_breached") == [1, 0, 0]
    assert values(samples, "clock_timestamp_seconds") == [NOW / 1000]


def test_a_withheld_figure_has_a_reason_and_its_bound_but_no_series():
    samples = scrape(snapshot())
    assert values(samples, "recall_ratio", window="1d") == []
    assert values(samples, "recall_upper_ratio", window="1d") == [0.9]
    withheld = [one.labels for one in samples if one.name == "recallwatch_withheld"]
    assert withheld == [{"monitor": "fraud", "window": "1d", "metric": "recall", "reason": "warming_up"}]


def test_what_is_no_number_is_left_out():
    figures = {"recall": Estimate(np.nan), "cost": Estimate(np.inf), "f1": Estimate(np.float32(0.5))}
    samples = scrape(snapshot(monitor(results=[result(figures=figures)])))
    assert [values(samples, name) for name in ("recall_ratio", "cost", "f1_ratio")] == [[], [], [0.5]]


def test_names_from_events_stay_text():
    samples = scrape(snapshot())
    assert values(samples, "model_recall_ratio", model=AWKWARD) == [0.7]
    assert values(samples, "segment_recall_ratio", segment="country", value=AWKWARD) == [0.7]
    assert values(samples, "class_precision_ratio", **{"class": AWKWARD}) == [0.175]


def test_known_counters_start_at_zero():
    samples = scrape(snapshot())
    assert values(samples, "rejected_events_total", reason="malformed") == [2, 0, 1]
    assert values(samples, "skipped_records_total", reason="retention") == [0, 0, 0]
    assert values(samples, "events_total", fate="expired") == [0, 0, 0]


def test_curves_have_few_points():
    samples = scrape(snapshot())
    assert len(values(samples, "labels_arrived_ratio")) == 10
    assert values(samples, "labels_arrived_ratio", within="90d") == [1]
    assert values(samples, "curve_threshold") == [0.5] * 5 + [0.31] + [0] * 3
    assert values(samples, "curve_precision_ratio", recall="0.7") == [0.175]


def test_only_what_changed_is_rendered_again():
    exposition, first = Exposition(), monitor()
    scrape(snapshot(first), exposition)
    # A real analysis never changes, so this shows whether it is read again.
    first.scores.analysis.segments.clear()
    later = replace(first, scores=replace(first.scores, now=NOW + 1000))
    samples = scrape(snapshot(later), exposition)
    assert values(samples, "clock_timestamp_seconds") == [NOW / 1000 + 1]
    assert values(samples, "segment_cost", currency="EUR", value="DE") == [7650]

    refreshed = monitor(segment_values=["FR"])
    assert values(scrape(snapshot(refreshed), exposition), "segment_cost", value="FR") == [7650]
    reloaded = replace(refreshed, settings=SETTINGS.model_copy(update={"cost": Cost(currency="USD")}))
    assert values(scrape(snapshot(reloaded), exposition), "segment_cost", currency="USD") == [7650]
    assert values(scrape(snapshot(monitor("spam")), exposition), "outcomes", monitor="fraud") == []


def test_prometheus_loads_history(tmp_path):
    recalls = {NOW + HOUR: 0.6, NOW: 0.8, NOW + 2 * HOUR: None}
    history = [
        (time, snapshot(monitor(results=[result(figures={"recall": Estimate(recall)})]), monitor("spam")))
        for time, recall in recalls.items()
    ]
    (tmp_path / "past.om").write_text(render_openmetrics(history))
    promtool(
        "tsdb",
        "create-blocks-from",
        "openmetrics",
        "--max-block-duration=168h",
        "past.om",
        "blocks",
        cwd=tmp_path,
    )
    prometheus = Prometheus()
    (tmp_path / "blocks").rename(prometheus.data)
    with prometheus:
        for time, recall in recalls.items():
            found = prometheus.query('recallwatch_recall_ratio{monitor="fraud"}', time=time / 1000)
            assert [value for _, value in found] == ([recall] if recall else [])
        segments = prometheus.query('recallwatch_segment_recall_ratio{monitor="spam"}', time=NOW / 1000)
        assert {labels["value"] for labels, _ in segments} == {"DE", AWKWARD}


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "run python -m tests.present.reference"


def test_rules_dashboards_and_docs_name_only_metrics_that_exist():
    root = reference.ROOT
    files = [root / "README.md", *root.glob("docs/**/*.md"), *root.glob("deploy/prometheus/*.yml")]
    files += root.glob("deploy/grafana/dashboards/*.json")
    # An annotation adds endings to these. The rules' own tests show that they resolve.
    stems = {f"recallwatch_{part}verdict" for part in ("", "class_", "model_", "segment_")}
    unknown = {
        file.name: reference.names_in(file.read_text()) - reference.GOLDEN_NAMES - stems for file in files
    }
    assert unknown == {file.name: set() for file in files}
    assert reference.names_in(reference.PAGE.read_text()) == reference.GOLDEN_NAMES
