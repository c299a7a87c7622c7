"""A real broker that is made to behave as managed services do."""

import uuid

import pytest
from kafka.protocol.admin.client_quotas import AlterClientQuotasRequest
from kafka.protocol.broker_version_data import BrokerVersionData

from recallwatch.sources.kafka.newest import newest_messages
from tests.sources.kafka.helpers import Reading, settings_for, stock_rows

FETCH, LIST_OFFSETS, METADATA = 1, 2, 3


def offer_only(monkeypatch, newest_versions):
    """Clients see these as the newest version of each request. None means that it is not offered."""
    build = BrokerVersionData.__init__

    def narrowed(self, *given, api_versions=None, **more):
        api_versions = api_versions and {
            key: (oldest, newest_versions.get(key, newest))
            for key, (oldest, newest) in api_versions.items()
            if newest_versions.get(key, newest) is not None
        }
        build(self, *given, api_versions=api_versions, **more)

    monkeypatch.setattr(BrokerVersionData, "__init__", narrowed)


@pytest.mark.parametrize(
    "versions",
    [{FETCH: 6, METADATA: 5}, {FETCH: 4, LIST_OFFSETS: 2, METADATA: 4}],
    ids=["Azure Event Hubs", "Kafka 0.11"],
)
def test_old_versions_of_the_protocol_give_the_committed_records(broker, monkeypatch, versions):
    topic = broker.create_topic(2)
    broker.produce(topic, list(range(20)), compression="gzip", headers=[("kind", b"score")])
    with broker.producer(transactional_id=topic) as producer:
        producer.init_transactions()
        for value, end in (b"aborted", producer.abort_transaction), (b"kept", producer.commit_transaction):
            producer.begin_transaction()
            producer.send(topic, value, partition=0).get()
            end()
    expected = stock_rows(broker, topic)
    offer_only(monkeypatch, versions)
    with Reading(settings_for(broker), topic) as reader:
        assert sorted(reader.catch_up().rows) == expected
        assert len(expected) == 21
    assert len(newest_messages(settings_for(broker), topic, 100)) == 21


def test_a_broker_that_enforces_a_quota_is_not_taken_to_be_away(broker, caplog):
    client, topic = uuid.uuid4().hex, broker.create_topic()
    entry = AlterClientQuotasRequest.EntryData
    quota = entry(
        entity=[entry.EntityData(entity_type="client-id", entity_name=client)],
        ops=[entry.OpData(key="consumer_byte_rate", value=20_000, remove=False)],
    )
    with broker.admin() as admin:
        request = AlterClientQuotasRequest(entries=[quota], validate_only=False)
        assert admin._manager.run(admin._send_request_to_controller, request).entries[0].error_code == 0
    values = [bytes([number]) * 170_000 for number in range(2)]
    broker.produce(topic, values)
    with Reading(settings_for(broker, {"client_id": client}), topic) as reader:
        reader.until(lambda: reader.connected)
        reader.until(lambda: reader.values == values or not reader.connected, 90)
        assert reader.connected
    assert "to keep this client within its quota" in caplog.text
    assert "Waiting" not in caplog.text
