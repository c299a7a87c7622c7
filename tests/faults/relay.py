"""Three brokers that daemons reach through relays on loopback, so that their connections can be cut."""

import contextlib
import socket
import threading

from tests.services.kafka import Cluster
from tests.services.tools import free_port


class Relay:
    def __init__(self, target):
        host, port = target.split(":")
        self._target = host, int(port)
        self._server = socket.create_server(("127.0.0.1", free_port()))
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"
        self._sockets = set()
        self.passing = threading.Event()  # while it is clear, requests arrive and their answers do not
        self.passing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def hang_up(self):
        for one in list(self._sockets):
            _shut(one)

    def close(self):
        _shut(self._server)
        self._server.close()
        self.hang_up()
        self.passing.set()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._server.accept()[:1], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection(self._target) as broker:
            self._sockets |= {client, broker}
            answers = threading.Thread(target=_copy, args=(broker, client, self.passing.wait), daemon=True)
            answers.start()
            _copy(client, broker, lambda: None)
            answers.join()
            self._sockets -= {client, broker}


def _copy(source, sink, before_each):
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 18):
            before_each()
            sink.sendall(data)
    _shut(source)
    _shut(sink)


def _shut(one):
    with contextlib.suppress(OSError):
        one.shutdown(socket.SHUT_RDWR)


class RelayedCluster(Cluster):
    """`address` reaches the brokers directly, and `relayed_address` through the `relays`."""

    def __init__(self):
        safe = {"min.insync.replicas": 2, "transaction.state.log.min.isr": 2}
        # No topic here expires or needs compacting, and three brokers that look twice a second cost much.
        idle = {"log.retention.check.interval.ms": 60_000, "log.cleaner.backoff.ms": 60_000}
        super().__init__(safe | idle | {"transaction.state.log.num.partitions": 3}, {"RELAYED": "PLAINTEXT"})
        self.relays = [Relay(node.addresses["RELAYED"]) for node in self.nodes]
        for node, relay in zip(self.nodes, self.relays, strict=True):
            node.properties["advertised.listeners"] = f"PLAINTEXT://{node.address},RELAYED://{relay.address}"
        self.relayed_address = ",".join(relay.address for relay in self.relays)

    def close(self):
        for relay in self.relays:
            relay.close()
        super().close()
