"""A cluster's topics on a real broker that is made to refuse what managed services refuse."""

import uuid

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType

from recallwatch.config.root import Settings
from recallwatch.errors import RecallwatchError
from recallwatch.runtime.cluster.topics import Topics
from tests.sources.kafka.helpers import settings_for
from tests.sources.kafka.test_services import offer_only

DELETE_RECORDS = 21


@pytest.fixture
def topics(broker):
    return Topics(
        Settings(kafka=settings_for(broker), cluster={"name": uuid.uuid4().hex}, monitors={"m": {}})
    )


def refuse(monkeypatch, *fixed):
    """Under another name, the broker itself refuses these settings with INVALID_CONFIG."""
    create = KafkaAdminClient.create_topics

    def renamed(admin, wanted, **options):
        ((name, layout),) = wanted.items()
        configs = {f"fixed.{key}" if key in fixed else key: value for key, value in layout["configs"].items()}
        return create(admin, {name: layout | {"configs": configs}}, **options)

    monkeypatch.setattr(KafkaAdminClient, "create_topics", renamed)


PREFERRED = {"segment.bytes", "min.insync.replicas", "unclean.leader.election.enable"}


@pytest.mark.parametrize("fixed", [{"segment.bytes"}, PREFERRED], ids=["one", "MSK Serverless"])
def test_only_the_settings_that_a_service_fixes_are_left_to_it(broker, topics, monkeypatch, fixed):
    refuse(monkeypatch, *fixed)
    topics.ensure()
    with broker.admin() as admin:
        described = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topics.tables)])
    own = described["topic"][topics.tables]
    kept = {key for key, setting in own.items() if setting["config_source"] == "DYNAMIC_TOPIC_CONFIG"}
    assert kept == {"cleanup.policy", "retention.ms", "retention.bytes"} | PREFERRED - fixed


def test_a_service_that_will_not_keep_records_is_quoted(topics, monkeypatch):
    refuse(monkeypatch, "retention.ms")
    with pytest.raises(RecallwatchError, match=r"Unknown topic config name: fixed\.retention\.ms"):
        topics.ensure()


def test_a_service_that_cannot_trim_is_refused_before_any_topic_is_made(broker, topics, monkeypatch):
    offer_only(monkeypatch, {DELETE_RECORDS: None})
    with pytest.raises(RecallwatchError, match=r"does not offer DeleteRecords.*WarpStream"):
        topics.ensure()
    with broker.admin() as admin:
        assert not set(topics.names) & set(admin.list_topics())
