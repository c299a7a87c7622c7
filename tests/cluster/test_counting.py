"""What shards must add up to though each has its own codes, and history that a cluster starts from."""

import json
import random
from collections import Counter

from tests.cluster.replicas import Replicas, command
from tests.daemon.traffic import Traffic
from tests.services.daemon import Daemon
from tests.store import oracle

TAGS = [f"tag-{number}" for number in range(70)]  # more than one column holds


def test_tags_classes_and_capped_segments_add_up(broker):
    rng, (predictions, labels) = random.Random(1), (broker.create_topic(3), broker.create_topic(2))
    items = [
        {
            "id": number,
            "tags": rng.sample(TAGS, rng.randrange(4)),
            "true_tags": rng.sample(TAGS, rng.randrange(4)),
            "animal": rng.choice(["cat", "dog", "eel"]),
            "true_animal": rng.choice(["cat", "dog", "eel"]),
            "shop": "big" if number < 100 or number % 2 else f"shop-{rng.randrange(40)}",
        }
        for number in range(600)
    ]
    broker.produce(predictions, items, partition=0)
    broker.produce(labels, items)

    def monitor(task, field):
        return {
            "task": task,
            "predictions": {"topic": predictions, "fields": {"prediction": field}},
            "labels": {"topic": labels, "fields": {"label": f"true_{field}"}},
            "horizon": "1d",
            "unlabelled": "unknown",
            "segments": ["shop"],
            "limits": {"segment_values": 12},
        }

    def by_class(scrape, name):
        found = scrape.all("class_outcomes", monitor=name, window="all")
        return +Counter({(one.labels["class"], one.labels["outcome"]): one.value for one in found})

    def by_shop(scrape):
        shops = Counter()
        for one in scrape.all("segment_outcomes", monitor="cats", window="all"):
            shops[one.labels["value"]] += one.value
        return shops

    expected = {
        "tags": Counter(
            (tag, oracle.outcome(tag in one["tags"], tag in one["true_tags"]))
            for one in items
            for tag in TAGS
        ),
        "animals": Counter(
            (name, oracle.outcome(name == one["animal"], name == one["true_animal"]))
            for one in items
            for name in ("cat", "dog", "eel")
        ),
    }
    binary = monitor("binary", "flag")
    for stream, field in (("predictions", "prediction"), ("labels", "label")):
        binary[stream] |= {"fields": {field: "animal"}, "values": {"cat": 1, "dog": 0, "eel": 0}}
    monitors = {
        "tags": monitor("multilabel", "tags"),
        "animals": monitor("multiclass", "animal"),
        "cats": binary,
    }
    with Replicas(broker, monitors) as replicas:
        replicas.scale_to(1)[0].wait_until_ready()
        _, replica = replicas.scale_to(2)  # half the shards are built again from their records
        for name in expected:
            replica.wait_for(lambda one=name: by_class(replica.scrape(), one) == expected[one], what=name)
        replica.wait_for(lambda: by_shop(replica.scrape()).total() == len(items), what="segments")
        shops = by_shop(replica.scrape())
    del shops["(other)"]
    assert "big" in shops and len(shops) <= 12
    assert shops.items() <= Counter(one["shop"] for one in items).items()


def test_a_single_daemons_state_is_brought_into_a_cluster(broker):
    traffic = Traffic(broker, seed=1)
    traffic.send(600)
    monitors = {"fraud": traffic.monitor()}
    with Daemon(broker, monitors) as single, Replicas(broker, monitors) as replicas:
        traffic.check(single)
        assert single.stop() == 0
        single.settings |= replicas.options
        assert "recallwatch seed" in command(single, "run").stderr
        assert command(single, "seed").returncode == 0
        assert "has already started" in command(single, "seed").stderr
        traffic.send(600)  # with labels for predictions that were brought in, and the other way round
        single.start()
        assert single.scrape().value("caught_up") == 1, "it was ready before it had caught up"
        traffic.check(single)
        single.wait_for_outcomes(traffic.expected("US"), name="segment_outcomes", value="US")


def test_history_in_files_is_brought_into_a_cluster(broker, tmp_path):
    traffic = Traffic(broker, seed=2)
    traffic.predictions, traffic.reviews, traffic.chargebacks = streams = traffic.make(400)
    files = [tmp_path / f"{name}.jsonl" for name in ("predictions", "reviews", "chargebacks")]
    for file, events in zip(files, streams, strict=True):
        file.write_text("\n".join(map(json.dumps, events)))
    with Replicas(broker, {"fraud": traffic.monitor()}) as replicas:
        loader = replicas.make()
        imported = command(loader, "import", *files)
        assert "recallwatch seed" in imported.stdout, imported.stderr
        assert command(loader, "seed").returncode == 0
        traffic.send(400)
        traffic.check(replicas.add())
