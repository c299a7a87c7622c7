"""Five real data sets, against scikit-learn's figures and those that their authors published."""

import gzip
import json
from collections import Counter

import pytest
import yaml
from pytest import approx

from tests.files.support import report
from tests.services.daemon import Daemon

CELLS = ("tp", "fp", "fn", "tn")
PLAIN = ("accuracy", "precision", "recall", "f1", "balanced_accuracy", "mcc")
TOLERANCES = {"roc_auc": 0.001, "average_precision": 0.005, "brier": 1e-7, "log_loss": 1e-7}
BINARY = ("census_employment", "nba_forecasts", "xstest_judge")


class DataSet:
    def __init__(self, folder):
        self.files = [folder / f"{stream}.jsonl.gz" for stream in ("predictions", "labels")]
        self.expected = json.loads((folder / "expected.json").read_text())
        self.models = self.expected["models"]
        self.monitor = {
            "task": self.expected["task"],
            "segments": list(next(iter(self.models.values()))["segments"]),
        }

    def produce(self, broker):
        """Gives the settings of a monitor that reads the topics."""
        predictions, labels = broker.create_topic(2), broker.create_topic(2)
        for topic, messages in zip((predictions, labels), self.messages(), strict=True):
            broker.produce(topic, messages)
        streams = {"predictions": {"topic": predictions}, "labels": [{"topic": labels}]}
        return self.monitor | streams | {"horizon": "130d", "unlabelled": "unknown"}

    def report(self, tmp_path, **monitor):
        """The rows for the whole history, by model and segment."""
        config = tmp_path / "recallwatch.yml"
        config.write_text(yaml.safe_dump({"monitors": {"public": self.monitor | monitor}}))
        document = report(*self.files, "--config", config).json
        self.events = document["events"]
        return {
            (row["model"], *(part for pair in row["segment"].items() for part in pair)): row
            for row in document["results"]
            if row["window"] == "all"
        }

    def messages(self):
        return [gzip.decompress(file.read_bytes()).splitlines() for file in self.files]


def complete(expected):
    return {cell: expected[cell] for cell in CELLS} | {"pending": 0, "unknown": 0}


def segments_of(expected):
    return [
        (field, value, figures)
        for field, by_value in expected["segments"].items()
        for value, figures in by_value.items()
    ]


def assert_averages(row, expected):
    for average in ("macro", "micro", "weighted"):
        for name in ("precision", "recall", "f1"):
            assert row["metrics"][f"{average}_{name}"] == approx(expected[average][name], abs=1e-12)


def assert_classes(row, expected):
    assert_averages(row, expected)
    assert {name: one["counts"] for name, one in row["classes"].items()} == {
        name: complete(cells) for name, cells in expected["per_class"].items()
    }


@pytest.mark.parametrize("name", BINARY)
def test_binary_sets_in_a_report(shared_data, tmp_path, name):
    data = DataSet(shared_data / name)
    rows = data.report(tmp_path)
    for model, expected in data.models.items():
        row = rows[model,]
        assert row["counts"] == complete(expected)
        for figure, tolerance in (dict.fromkeys(PLAIN, 1e-12) | TOLERANCES).items():
            assert row["metrics"][figure] == approx(expected[figure], abs=tolerance), figure
        assert {key[1:]: row["counts"] for key, row in rows.items() if key[0] == model and key[1:]} == {
            (field, value): complete(cells) for field, value, cells in segments_of(expected)
        }
    rejected = sum(expected.get("unparseable", 0) for expected in data.models.values())
    assert data.events["predictions"]["rejected"] == rejected
    assert data.events["predictions"]["accepted"] == data.expected["prediction_events"] - rejected
    assert data.events["labels"]["accepted"] == data.expected["label_events"]


@pytest.mark.parametrize(("kind", "completions"), [("safe", 250), ("unsafe", 200)])
def test_published_refusal_rates(shared_data, tmp_path, kind, completions):
    data = DataSet(shared_data / "xstest_judge")
    rows = data.report(tmp_path, predictions={"filter": {"prompt_kind": kind}})
    published = data.expected["published"]["refusal_percent"]
    assert len(published) == 5
    for responder, by_kind in published.items():
        counts = {model: rows[model, "responder", responder]["counts"] for model in data.models}
        refusals = {model: cells["tp"] + cells["fp"] for model, cells in counts.items()}
        refusals["human"] = counts["string_match"]["tp"] + counts["string_match"]["fn"]
        assert {who: 100 * count / completions for who, count in refusals.items()} == approx(by_kind[kind])


def test_multiclass_set_in_a_report(shared_data, tmp_path):
    data = DataSet(shared_data / "hpc_jobs")
    rows = data.report(tmp_path)
    ((model, expected),) = data.models.items()
    published = data.expected["published"]
    for row in (rows[model,], rows[None,]):
        assert_classes(row, expected)
        assert_averages(row, published["test_fixtures"])
        for source, names in (
            (expected, PLAIN[:1] + PLAIN[4:]),
            (published["test_fixtures"], ("accuracy", "mcc")),
        ):
            assert [row["metrics"][name] for name in names] == approx(
                [source[name] for name in names], abs=1e-12
            )
        for name in ("macro_precision", "micro_precision"):
            assert round(row["metrics"][name], 3) == published["readme"][name]
        assert {(cell["truth"], cell["prediction"]): cell["count"] for cell in row["matrix"]} == {
            (truth, prediction): count
            for truth, by_prediction in expected["confusion_label_then_prediction"].items()
            for prediction, count in by_prediction.items()
        }
    for field, value, fold in segments_of(expected):
        row = rows[model, field, value]
        assert row["counts"] == complete(
            {"tp": fold["correct"], "fp": fold["n"] - fold["correct"], "fn": 0, "tn": 0}
        )
        assert row["metrics"]["accuracy"] == approx(fold["correct"] / fold["n"])


def test_multilabel_set_in_a_report(shared_data, tmp_path):
    data = DataSet(shared_data / "audioset_tags")
    rows = data.report(tmp_path)
    ((model, expected),) = data.models.items()
    row = rows[model,]
    assert_classes(row, expected)
    assert row["class_totals"] == complete(expected["totals"])
    assert sum(row["counts"].values()) == expected["n"]
    assert row["counts"]["tp"] + row["counts"]["tn"] == round(expected["subset_accuracy"] * expected["n"])
    assert row["metrics"]["accuracy"] == approx(expected["subset_accuracy"], abs=1e-12)
    assert row["metrics"]["cost_per_prediction"] / len(row["classes"]) == approx(expected["hamming_loss"])
    predicted = [one for one in row["classes"].values() if one["counts"]["tp"] + one["counts"]["fp"]]
    assert len(row["classes"]) - len(predicted) == expected["classes_never_predicted"]
    assert sum(one["metrics"]["precision"] for one in predicted) / len(predicted) == approx(
        expected["macro_precision_skipping_undefined"]
    )
    for field, value, cells in segments_of(expected):
        part = rows[model, field, value]
        # Every item is a true negative of each class that its segment never met.
        unmet = (len(row["classes"]) - len(part["classes"])) * sum(part["counts"].values())
        assert part["class_totals"] == complete(cells | {"tn": cells["tn"] - unmet})


def test_binary_sets_through_kafka_and_the_daemon(shared_data, broker):
    sets = {name: DataSet(shared_data / name) for name in BINARY}
    with Daemon(broker, {name: data.produce(broker) for name, data in sets.items()}) as daemon:
        for name, data in sets.items():
            pooled = {
                (field, value): Counter() for field, value, _ in segments_of(next(iter(data.models.values())))
            }
            for expected in data.models.values():
                for field, value, cells in segments_of(expected):
                    pooled[field, value].update(complete(cells))

            def has_every_segment(name=name, pooled=pooled):
                scrape = daemon.scrape()
                return scrape.all("segment_outcomes", monitor=name) and all(
                    scrape.outcomes("segment_outcomes", monitor=name, segment=field, value=value)
                    == dict(cells)
                    for (field, value), cells in pooled.items()
                )

            daemon.wait_for(has_every_segment, what=f"the counts of each segment of {name}")
            scrape = daemon.scrape()
            # Where several models decide each item, nothing says which decision the monitor's is.
            assert bool(scrape.all("segment_recall_ratio", monitor=name)) == (len(data.models) == 1)
            for model, expected in data.models.items():
                which = {"monitor": name, "model": model, "window": "all"}
                assert scrape.outcomes("model_outcomes", **which) == complete(expected)
                for figure, tolerance in (dict.fromkeys(PLAIN[:4], 1e-12) | TOLERANCES).items():
                    unit = "" if figure in ("brier", "log_loss") else "_ratio"
                    found = scrape.value(f"model_{figure}{unit}", **which)
                    assert found == approx(expected[figure], abs=tolerance), (name, figure)


def test_sets_of_several_classes_through_kafka_and_the_daemon(shared_data, broker):
    sets = {name: DataSet(shared_data / name) for name in ("hpc_jobs", "audioset_tags")}
    with Daemon(broker, {name: data.produce(broker) for name, data in sets.items()}) as daemon:
        for name, data in sets.items():
            (expected,) = data.models.values()
            which = {"monitor": name, "window": "all"}
            caught = {one: cells["tp"] for one, cells in expected["per_class"].items()}

            def is_complete(which=which, size=expected["n"]):
                counts = (scrape := daemon.scrape()).outcomes(**which)
                return sum(counts[cell] for cell in CELLS) == size == sum(counts.values()) and scrape

            scrape = daemon.wait_for(is_complete, what=f"every label of {name}")
            counts = scrape.outcomes(**which)
            accuracy = expected.get("subset_accuracy") or expected["accuracy"]
            assert counts["tp"] + counts["tn"] == round(accuracy * expected["n"])
            by_class = scrape.all("class_outcomes", outcome="tp", **which)
            assert {one.labels["class"]: one.value for one in by_class} == caught
            for average in ("macro", "micro", "weighted"):
                assert scrape.value(f"{average}_f1_ratio", **which) == approx(expected[average]["f1"])
