"""What to ask a broker for next, so that every topic and partition gets its turn."""

from collections import Counter
from collections.abc import Sequence

from recallwatch.config.kafka import ClientSettings
from recallwatch.sources.kafka.progress import Partition
from recallwatch.sources.kafka.wire import Wanted

# With a trickle, the broker holds a fetch until it has this much or the wait is over.
_WORTH_A_FETCH = 1 << 18


def wanted(partition: Partition, offset: int, most_bytes: int = 0) -> Wanted:
    return Wanted(
        partition.topic,
        partition.topic_id,
        partition.number,
        partition.leader.epoch,
        offset,
        partition.epoch,
        most_bytes,
    )


def plan_fetch(
    partitions: Sequence[Partition], client: ClientSettings, brokers: int
) -> tuple[list[Wanted], range]:
    """The partitions in the order in which to fill them, and the least and most bytes to ask for."""
    room = max(client.fetch_max_bytes // brokers, _WORTH_A_FETCH)
    behind: Counter[str] = Counter()
    ranked = []
    # Longest unserved first, with topics taking turns. A batch of any size fits once its partition leads.
    for partition in sorted(partitions, key=lambda partition: partition.served_turn):
        if partition.offset < partition.stable_end:
            behind[partition.topic] += 1
            ranked.append((behind[partition.topic], partition))
        else:
            ranked.append((len(partitions) + 1, partition))
    ranked.sort(key=lambda entry: entry[0])
    shares = {
        name: max(client.max_partition_fetch_bytes, room // (len(behind) * count))
        for name, count in behind.items()
    }
    plan = [
        wanted(one, one.offset, shares.get(one.topic, client.max_partition_fetch_bytes)) for _, one in ranked
    ]
    return plan, range(1 if behind else _WORTH_A_FETCH, room)
