import time

from tests.daemon.traffic import Traffic
from tests.services.daemon import Daemon
from tests.services.kafka import Broker


def test_a_broker_that_is_away_is_waited_for_and_settles_nothing():
    with Broker() as broker:
        traffic = Traffic(broker)
        with Daemon(broker, {"fraud": traffic.monitor(horizon="12s", grace="1s")}) as daemon:
            broker.produce(traffic.topics[0], {"id": 1, "prediction": 0})
            past_its_horizon = time.monotonic() + 12 + 3
            daemon.wait_for_outcomes({"pending": 1})
            broker.kill()
            daemon.wait_for(lambda: daemon.scrape().value("kafka_connected") == 0)
            time.sleep(max(past_its_horizon - time.monotonic(), 2))
            assert daemon.scrape().outcomes()["pending"] == 1
            assert daemon.stop() == 0

            daemon.launch()
            daemon.wait_for_outcomes({"pending": 1})
            assert (daemon.status("/-/ready"), daemon.status("/-/healthy")) == (503, 200)
            daemon.wait_for(lambda: daemon.log().count("Waiting for Kafka at") >= 2)
            broker.start()
            daemon.wait_until_ready()
            daemon.wait_for_outcomes({"tn": 1})
