import importlib

import pytest
from jmespath.visitor import TreeInterpreter
from kafka.net import transport

from recallwatch.config import expressions
from recallwatch.errors import RecallwatchError
from recallwatch.sources import kafka


@pytest.mark.parametrize(
    ("move", "said"),
    [
        (lambda patch: patch.delattr(transport.KafkaTCPTransport, "_sock_recv"), "._sock_recv"),
        (lambda patch: patch.setattr(transport.KafkaTCPTransport, "__init__", lambda self: None), "._sock"),
        (lambda patch: patch.delattr(transport, "KafkaTCPTransport"), ""),
    ],
    ids=["a method", "an attribute", "a class"],
)
def test_a_moved_part_of_kafka_python_is_named_at_the_start(monkeypatch, move, said):
    move(monkeypatch)
    with pytest.raises(RecallwatchError, match=f"KafkaTCPTransport{said}, .* pip install kafka-python=="):
        importlib.reload(kafka)


def test_a_moved_part_of_jmespath_is_named_with_the_first_expression(monkeypatch):
    monkeypatch.delattr(TreeInterpreter, "COMPARATOR_FUNC")
    expressions._require_jmespath_internals.cache_clear()
    with pytest.raises(RecallwatchError, match=r"COMPARATOR_FUNC, .* pip install jmespath=="):
        expressions.valid_expression("a || b")
