"""How to reach Kafka."""

from recallwatch.settings.base import Section


class KafkaSettings(Section):
    bootstrap_servers: str = "localhost:9092"
