from tests.cluster.replicas import shards_of
from tests.faults.mixed import mixed_run
from tests.services import prometheus
from tests.services.kafka import Record
from tests.services.needs import reaches_service


def through_a_module():
    return lambda: prometheus.promtool("--version")


def without_one():
    return Record(1), shards_of, prometheus.json


USES = {mixed_run: True, prometheus.Alertmanager: True, through_a_module: True, without_one: False}


def test_a_service_is_found_through_helpers_classes_and_modules():
    assert {code: reaches_service(code) for code in USES} == USES
