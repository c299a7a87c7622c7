"""Any mix of topics, sends, retries, replacements and kills gives the counts of a plain dict join."""

import http.client
import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import recallwatch
from recallwatch.errors import RecallwatchError
from recallwatch.runtime.send import client
from tests.cluster.replicas import Replicas, command, first_offsets
from tests.daemon.traffic import DAY, Traffic, now
from tests.send.support import TOKEN, InProcess, between, fates, json_lines, post
from tests.services.daemon import Daemon
from tests.services.tools import wait_for
from tests.store import oracle

ADMIN = "a-token-for-replacing"
ENVIRONMENT = {"RECALLWATCH_HTTP__INGEST_TOKEN": TOKEN, "RECALLWATCH_HTTP__ADMIN_TOKEN": ADMIN}
STREAMS = ("predictions", "reviews", "chargebacks")


@pytest.fixture(autouse=True)
def impatient_sender(monkeypatch):
    monkeypatch.setattr(client, "_SECONDS_TO_FIND_IT", 2)
    monkeypatch.setattr(client, "_SECONDS_OF_RETRIES", 2)


class Mix:
    """Predictions and reviews come by their topics, by posts and by `send`. Chargebacks have no topic."""

    def __init__(self, broker, seed, folder):
        self.traffic, self.random, self.daemons = Traffic(broker, seed), random.Random(seed), []
        topics = self.traffic.topics
        labels = [{"name": "reviews", "topic": topics[1]}, {"name": "chargebacks"}]
        self.monitors = {"fraud": self.traffic.monitor(labels=labels)}
        self.answered = self.sent = self.replacements = self.attempts = 0
        self.taken_back, self.taken_again = 0, 0  # of predictions; the second is at most so many
        self.config = InProcess(folder, self.monitors).config

    def post(self, stream, events, **options):
        """Repeated until one answer is a success, and never after that."""

        def attempt():
            self.attempts += 1
            try:
                status, answer = post(random.choice(self.daemons).address, stream, events, **options)
            except (OSError, http.client.HTTPException):
                return None
            return status != 503 and (status, answer)

        counts = fates(wait_for(attempt, 90, "a success"))
        self.replacements += counts.pop("taken_back", 0) > 0
        assert sum(counts.values()) == len(events)
        self.answered += 1
        return counts

    def send(self, stream, events):
        """As a file with `recallwatch.send`, which repeats its own requests. A lost replica stays lost."""
        (file := self.config.with_name(f"{uuid.uuid4()}.jsonl")).write_bytes(json_lines(events))

        def attempt():
            with suppress(RecallwatchError):
                return recallwatch.send(
                    file, config=self.config, stream=stream, url=random.choice(self.daemons).url
                )

        sent = wait_for(attempt, 90, "a success")
        assert sent.accepted + sent.duplicate + sent.queued == len(events), sent
        self.sent += 1

    def round(self, pool, count):
        traffic, rng, posts = self.traffic, self.random, []
        known = traffic.predictions, traffic.reviews, traffic.chargebacks
        for stream, topic, earlier, events in zip(
            STREAMS, traffic.topics, known, traffic.make(count), strict=True
        ):
            earlier += events
            if stream != "chargebacks":
                traffic.broker.produce(topic, events[: len(events) // 2])
                events = events[len(events) // 3 :]
            events = events + rng.sample(earlier, 3)
            size = rng.choice([1, 7, len(events)]) if count < 100 else len(events)
            way = rng.choice([self.post, self.send]) if size > 7 else self.post
            posts += [pool.submit(way, stream, events[at : at + size]) for at in range(0, len(events), size)]
        for one in posts:
            one.result()

    def replace(self):
        """Some days of one stream give way to half of their events, with the opposite verdict."""
        stream, start = self.random.choice(STREAMS), now() - self.random.randrange(5, 20) * DAY
        known, field = getattr(self.traffic, stream), "prediction" if stream == "predictions" else "label"
        bad = [one for one in known if start <= one["time"] < start + 6 * DAY]
        known[:] = [one for one in known if not start <= one["time"] < start + 6 * DAY]
        known += (right := [one | {field: int(not one[field])} for one in bad[::2]])
        first_attempt = self.attempts + 1
        self.post(stream, right, query=f"?replace={between(start, start + 6 * DAY)}", token=ADMIN)
        if stream == "predictions":
            self.taken_back += len(oracle.standing_predictions(bad))
            self.taken_again += (self.attempts - first_attempt) * len(right)

    def run(self, faults):
        """Each fault strikes while posts are under way."""
        done = threading.Event()

        def load():
            with ThreadPoolExecutor(8) as pool:
                while not done.is_set():
                    self.round(pool, self.random.choice([20, 20, 1200]))
                    if self.random.random() < 0.5 or not self.replacements:
                        self.replace()
                    time.sleep(0.05)

        with ThreadPoolExecutor(1) as background:
            loading = background.submit(load)
            try:
                for fault in faults:
                    enough = self.answered + self.random.randrange(10, 60)
                    wait_for(lambda enough=enough: self.answered > enough or loading.done(), 90, "answers")
                    fault()
            finally:
                done.set()
            loading.result()

    def check(self, daemon):
        assert self.sent
        daemon.wait_until_ready()
        scrape = daemon.wait_for_outcomes(self.traffic.expected())
        assert self.replacements
        once = len(oracle.standing_predictions(self.traffic.predictions)) + self.taken_back
        accepted = scrape.value("events_total", stream="predictions", fate="accepted")
        assert once <= accepted <= once + self.taken_again
        daemon.wait_for_outcomes(self.traffic.expected("DE"), name="segment_outcomes", value="DE")


def test_a_single_daemon(broker, tmp_path):
    mix = Mix(broker, seed=1, folder=tmp_path)
    with Daemon(broker, mix.monitors, env=ENVIRONMENT, checkpoint_interval="300ms") as daemon:
        mix.daemons = [daemon]

        def kill(checkpoint_interval):
            daemon.kill()
            daemon.settings["checkpoint_interval"] = checkpoint_interval
            daemon.launch()

        mix.run([lambda: kill("1h"), lambda: kill("100ms"), lambda: kill("1h")])
        kill("1h")
        mix.check(daemon)


def test_a_cluster(broker, tmp_path):
    mix = Mix(broker, seed=2, folder=tmp_path)
    with Replicas(broker, mix.monitors, env=ENVIRONMENT) as replicas:
        mix.daemons = replicas.running
        replicas.scale_to(2)

        def lose_a_replica():
            replicas.add()
            replicas.remove(replicas.running[0])

        mix.run([lose_a_replica])
        replicas.wait_until_shared()

        # This is several Kafka messages long, and its replica is lost as soon as it has answered.
        many = [
            {"id": f"many-{number}", "time": now() - DAY, "prediction": 0, "score": 0.5, "country": "FR"}
            for number in range(70_000)
        ]
        assert mix.post("predictions", [*many, *many[:5]]) == {"accepted": len(many), "duplicate": 5}
        label = {"id": "many-1", "time": now(), "label": 1}
        assert fates(post(replicas.running[0].address, "chargebacks", [label])) == {"queued": 1}
        replicas.remove(replicas.running[0])
        mix.traffic.predictions += many
        mix.traffic.chargebacks.append(label)
        mix.check(replicas.running[0])
        wait_for(lambda: any(first_offsets(broker, f"{replicas.name}.inbox")), 60, "the inbox to be trimmed")


def test_what_no_checkpoint_holds_is_in_a_backup_and_a_seed(broker, tmp_path):
    monitors = {"fraud": {"horizon": "10d", "unlabelled": "negative"}}
    midnight = now() // DAY * DAY / 1000
    through = "?complete_through=" + time.strftime("%Y-%m-%d", time.gmtime(midnight))
    with Daemon(broker, monitors, env=ENVIRONMENT, checkpoint_interval="1h") as daemon:
        post(daemon.address, "predictions", [{"id": id, "prediction": 0} for id in range(9)])
        post(daemon.address, "labels", [{"id": 1, "label": 1}], query=through)
        daemon.settings["http"]["ingest_token"] = TOKEN
        assert command(daemon, "backup", tmp_path / "copy").returncode == 0
    with Replicas(broker, monitors, shards=2, env=ENVIRONMENT, state_dir=str(tmp_path / "copy")) as replicas:
        seeder = replicas.make(http={"ingest_token": TOKEN})
        assert (done := command(seeder, "seed")).returncode == 0, done.stderr
        (replica,) = replicas.scale_to(1)
        replica.wait_until_ready()
        assert fates(post(replica.address, "labels", [{"id": 2, "label": 1}], query=through)) == {
            "accepted": 1
        }
        scrape = replica.wait_for_outcomes({"fn": 2, "pending": 7})
        assert scrape.value("complete_through_timestamp_seconds") == midnight
