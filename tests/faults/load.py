"""Traffic that keeps flowing while faults are injected."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from tests.services.kafka import encode


class Sender:
    """Stands in for a broker in `Traffic`, with one idempotent producer that outlasts a broker's restart."""

    def __init__(self, broker, closing: ExitStack):
        self.create_topic = broker.create_topic
        self._producer = closing.enter_context(broker.producer(enable_idempotence=True, linger_ms=20))

    def produce(self, topic, events):
        sent = [self._producer.send(topic, encode(event)) for event in events]
        self._producer.flush()
        for answer in sent:
            answer.get()


@contextmanager
def flowing(send, pause=0.5):
    """Calls `send` again and again until the block ends."""
    done = threading.Event()

    def run():
        while not done.wait(pause):
            send()

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(run)
        try:
            yield
        finally:
            done.set()
        sending.result()
