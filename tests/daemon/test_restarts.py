"""Crashes, restarts and changed settings on a real broker."""

import random
import shutil
import subprocess
import sys
import time

from kafka import TopicPartition

from tests.daemon.traffic import DAY, Traffic, now
from tests.services.daemon import RECALLWATCH, Daemon
from tests.services.forks import run_forked


def command(*words):
    return run_forked([*RECALLWATCH, *words])


def lose_seven(broker, topic):
    lost = broker.produce(topic, [{"id": f"lost-{n}", "prediction": 1} for n in range(7)])
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): lost[-1].offset + 1})


def test_twenty_kills_at_random_moments(broker):
    traffic, rng = Traffic(broker, seed=1), random.Random(1)
    with Daemon(broker, {"fraud": traffic.monitor()}, checkpoint_interval="10ms") as daemon:
        for _ in range(20):
            traffic.send(400)
            time.sleep(rng.uniform(0, 0.15))
            daemon.kill()
            traffic.send(200)
            daemon.launch()
            daemon.wait_for(lambda: daemon.status("/-/healthy"))
        scrape = traffic.check(daemon)
        assert scrape.total("events_total", fate="duplicate") >= 20 * 30
        assert daemon.stop() == 0


def test_a_second_process_is_locked_out(broker):
    with Daemon(broker, {"fraud": Traffic(broker).monitor()}) as daemon:
        second = command("run", "--config", daemon.config)
        assert second.returncode == 1
        assert "is locked" in second.stderr
        assert daemon.status("/-/ready") == 200


def test_a_new_source_and_a_new_monitor_read_from_the_start(broker):
    traffic = Traffic(broker, seed=2)
    traffic.send(500)
    with Daemon(broker, {"fraud": traffic.monitor(labels=[{"topic": traffic.topics[2]}])}) as daemon:
        assert daemon.stop() == 0
        traffic.send(500)
        daemon.settings["monitors"] = {"fraud": traffic.monitor(windows=["10d"]), "second": traffic.monitor()}
        daemon.start()
        for monitor in ("fraud", "second"):
            scrape = daemon.wait_for_outcomes(traffic.expected(), monitor=monitor)
            assert scrape.total("events_total", monitor=monitor) == traffic.events


def test_offsets_lost_to_retention_are_counted(broker):
    traffic = Traffic(broker, partitions=(1, 1, 1))
    traffic.send(100)
    with Daemon(broker, {"fraud": traffic.monitor()}) as daemon:
        traffic.check(daemon)
        daemon.stop()
        lose_seven(broker, traffic.topics[0])
        traffic.send(100)
        daemon.start()
        assert (
            traffic.check(daemon).value("skipped_records_total", stream="predictions", reason="retention")
            == 7
        )
        assert "7 offsets" in daemon.log()


def test_a_topic_that_is_made_again_is_read_from_its_start(broker):
    traffic = Traffic(broker, partitions=(1, 1, 1))
    traffic.send(100)
    with Daemon(broker, {"fraud": traffic.monitor()}) as daemon:
        traffic.check(daemon)
        daemon.stop()
        with broker.admin() as admin:
            admin.delete_topics([traffic.topics[0]])
            while traffic.topics[0] in admin.list_topics():
                time.sleep(0.1)
        broker.create_topic(name=traffic.topics[0])
        traffic.send(300)  # past the saved offset, so that only the topic's id tells
        daemon.start()
        assert traffic.check(daemon).total("skipped_records_total", reason="recreated") >= 1


def test_a_backup_of_a_running_daemon_restores(broker, tmp_path):
    traffic = Traffic(broker, seed=3)
    with Daemon(broker, {"fraud": traffic.monitor()}, checkpoint_interval="10ms") as daemon:
        traffic.send(2000)
        traffic.check(daemon)
        ends = {topic: broker.end_offsets(topic) for topic in traffic.topics}
        backup = subprocess.Popen([*RECALLWATCH, "backup", tmp_path / "copy", "--config", daemon.config])
        while backup.poll() is None:
            traffic.send(100)
        assert backup.returncode == 0
        traffic.send(500)
        daemon.kill()
        shutil.rmtree(daemon.state_dir)
        with broker.admin() as admin:  # from now on the backup is the only copy of the first events
            admin.delete_records({TopicPartition(t, n): end for t in ends for n, end in enumerate(ends[t])})
        shutil.move(tmp_path / "copy", daemon.state_dir)
        daemon.start()
        assert traffic.check(daemon).total("skipped_records_total") == 0


def test_explain_tells_why(broker):
    traffic, made = Traffic(broker), now() - 12 * DAY
    predictions, reviews, chargebacks = traffic.topics
    broker.produce(
        predictions,
        {"id": 7, "time": made, "prediction": 0, "score": 0.25, "amount": 19.99, "country": "DE"},
        {"id": 8, "time": made, "prediction": 1},
        {"id": 9, "prediction": 1},
    )
    broker.produce(
        reviews, {"id": 7, "time": made + 1, "label": 0}, {"id": 7, "time": made + 2, "label": None}
    )
    broker.produce(chargebacks, {"id": 7, "time": made + DAY, "label": 1}, {"id": 8, "label": 1})
    with Daemon(broker, {"fraud": traffic.monitor()}, checkpoint_interval="10ms") as daemon:
        daemon.wait_for_outcomes({"fn": 1, "fp": 1, "pending": 1})
        told = {number: command("explain", number, "--config", daemon.config) for number in (7, 8, 9, 10)}
    assert "passed, score 0.25, amount 19.99, country DE" in told[7].stdout
    assert f"Label from {reviews}: withdrawal" in told[7].stdout
    assert f"a false negative (fn), by the latest label of {chargebacks}" in told[7].stdout
    assert "it is past the horizon" in told[8].stdout
    assert "counts as a false positive (fp)" in told[8].stdout
    assert "It is pending" in told[9].stdout
    assert (told[10].returncode, told[10].stdout) == (1, "")
    assert "nothing is known of '10'" in told[10].stderr


JUMPING_CLOCK = """
import os, pathlib, time
real = time.time_ns
time.time_ns = lambda: real() + int(pathlib.Path(os.environ["JUMP"]).read_text() or 0) * 86_400 * 10**9
from recallwatch.cli import main
main()
"""


def test_a_clock_that_jumps_settles_and_forgets_nothing(broker, tmp_path):
    traffic, jump = Traffic(broker, seed=4), tmp_path / "days"
    jump.write_text("0")
    monitors = {"fraud": traffic.monitor()}
    with Daemon(broker, monitors, [sys.executable, "-c", JUMPING_CLOCK], {"JUMP": str(jump)}) as daemon:
        for days in (400, -400, 3):
            jump.write_text(str(days))
            traffic.send(200)
            traffic.check(daemon)
        assert "clock is 400d ahead of" in daemon.log()
        daemon.stop()
        daemon.start()
        traffic.send(200)
        traffic.check(daemon)


LIMITED_FILES = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))
from recallwatch.cli import main
main()
"""


def test_a_full_disk_is_a_clear_stop_and_loses_nothing(broker):
    traffic = Traffic(broker, seed=5)
    traffic.send(200)
    with Daemon(broker, {"fraud": traffic.monitor()}, checkpoint_interval="10ms") as daemon:
        traffic.check(daemon)
        daemon.stop()
        traffic.send(8000)
        daemon.command = [sys.executable, "-c", LIMITED_FILES]
        daemon.launch()
        assert daemon.wait_for_exit() == 1
        assert "make room" in daemon.log()
        assert "Traceback" not in daemon.log()
        daemon.command = RECALLWATCH
        daemon.start()
        traffic.check(daemon)


def test_a_new_monitor_does_not_hide_an_old_ones_loss(broker):
    traffic = Traffic(broker, partitions=(1, 1, 1))
    traffic.send(100)
    with Daemon(broker, {"fraud": traffic.monitor()}) as daemon:
        traffic.check(daemon)
        daemon.stop()
        lose_seven(broker, traffic.topics[0])
        daemon.settings["monitors"]["new"] = traffic.monitor()
        daemon.start()
        skipped = [daemon.scrape().total("skipped_records_total", monitor=name) for name in ("fraud", "new")]
        assert skipped == [7, 0]
