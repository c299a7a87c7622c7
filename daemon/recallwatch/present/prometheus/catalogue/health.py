"""The streams, and the daemon itself."""

import platform
from typing import get_args

from recallwatch import __version__
from recallwatch.decode.fates import REJECTION_REASONS
from recallwatch.model.feeds import CROWDED_ID, Feed
from recallwatch.model.messages import SkipReason
from recallwatch.present.prometheus.catalogue.metric import Metric, Samples, Scope, seconds, single
from recallwatch.present.snapshot import DaemonHealth, MonitorSnapshot


def _labelled(counts: dict[str, int], known: tuple[str, ...] = ()) -> Samples:
    """Known counters start at 0, or Prometheus would miss their first rise."""
    return (((name,), count) for name, count in (dict.fromkeys(known, 0) | counts).items())


_FEEDS: Scope[MonitorSnapshot, Feed] = Scope(
    "", ("stream",), lambda monitor: (((name,), feed) for name, feed in monitor.feeds.items())
)

# These move on between two scorings.
READING_METRICS: list[Metric[MonitorSnapshot]] = [
    single(
        "read_up_to_timestamp_seconds",
        "The time up to which all of the monitor's streams have been read.",
        lambda monitor: seconds(monitor.watermark),
    ),
    Metric("lag_records", "Records not yet read.", ("stream",), lambda monitor: _labelled(monitor.lag)),
    Metric(
        "stored_events",
        "Predictions and labels that are remembered for the join.",
        ("kind",),
        lambda monitor: _labelled(monitor.stored),
    ),
]

STREAM_METRICS: list[Metric[MonitorSnapshot]] = [
    Metric("monitor_info", "1 for each monitor.", ("task",), lambda monitor: [((monitor.settings.task,), 1)]),
    Metric(
        "names_left_out",
        "The models, classes or values of a segment field that have no series, as analysis.max_series asks.",
        ("kind", "segment"),
        lambda monitor: monitor.left_out.items(),
    ),
    single(
        "horizon_seconds", "How long a label may take.", lambda monitor: seconds(monitor.settings.horizon)
    ),
    single(
        "clock_timestamp_seconds",
        "The daemon's time when it worked out these figures. Compare its other timestamps with this one.",
        lambda monitor: seconds(monitor.scores.now),
    ),
    _FEEDS.split(
        "events_total",
        "Events read, by fate: accepted, duplicate, expired, filtered or rejected.",
        ("fate",),
        lambda feed: (((fate,), count) for fate, count in feed.fates.items()),
    ),
    _FEEDS.split(
        "rejected_events_total",
        "Events that could not be read, by reason.",
        ("reason",),
        lambda feed: _labelled(feed.rejected, (*REJECTION_REASONS, CROWDED_ID)),
    ),
    _FEEDS.split(
        "skipped_records_total",
        "Offsets that were lost before they could be read, by reason.",
        ("reason",),
        lambda feed: _labelled(feed.skipped, get_args(SkipReason)),
    ),
    _FEEDS.metric(
        "last_event_timestamp_seconds",
        "The latest time in an accepted event.",
        lambda feed: seconds(feed.last_time),
    ),
    _FEEDS.metric(
        "last_arrival_timestamp_seconds",
        "When the newest accepted event reached its topic.",
        lambda feed: seconds(feed.last_arrival),
    ),
    _FEEDS.metric(
        "last_heartbeat_timestamp_seconds",
        "When the newest heartbeat reached its topic.",
        lambda feed: seconds(feed.last_heartbeat),
    ),
    _FEEDS.metric(
        "complete_through_timestamp_seconds",
        "The latest time through which a sent stream is complete, by its sender's word.",
        lambda feed: seconds(feed.completeness.through if feed.completeness else None),
    ),
    Metric(
        "folded_events_ratio",
        "Where there are more names than a limit allows: the share of recent events that count as (other).",
        ("limit", "segment"),
        lambda monitor: monitor.folded.items(),
    ),
    *READING_METRICS,
]

DAEMON_METRICS: list[Metric[DaemonHealth]] = [
    Metric(
        "build_info",
        "1, with the versions that are running.",
        ("version", "python"),
        lambda _: [((__version__, platform.python_version()), 1)],
    ),
    single(
        "caught_up", "1 while the daemon is level with its topics, else 0.", lambda daemon: daemon.caught_up
    ),
    Metric(
        "monitor_caught_up",
        "1 while this monitor is level with its topics and has current figures, else 0.",
        ("monitor",),
        lambda daemon: (((name,), is_level) for name, is_level in daemon.monitors_caught_up.items()),
    ),
    Metric(
        "page_info",
        "1, with the address that alerts link to. Absent unless http.external_url is set.",
        ("monitor", "url"),
        lambda daemon: (
            ((name, daemon.external_url), 1) for name in daemon.monitors_caught_up if daemon.external_url
        ),
    ),
    Metric(
        "monitor_stopped",
        "1 while a monitor or one of its streams has stopped, by reason: registry, threshold, topic, "
        "decoding, counting or scoring.",
        ("monitor", "stream", "reason"),
        lambda daemon: {(one.monitor, one.stream, one.reason): 1 for one in daemon.stoppages}.items(),
    ),
    Metric(
        "waiting_offset",
        "The offset at which a stopped stream waits.",
        ("monitor", "stream", "topic", "partition"),
        lambda daemon: (
            ((one.monitor, one.stream, one.origin.topic, str(one.origin.partition)), one.origin.offset)
            for one in daemon.stoppages
            if one.origin
        ),
    ),
    single(
        "kafka_connected",
        "1 while Kafka answers, else 0. Absent where no broker is needed.",
        lambda daemon: daemon.connected,
    ),
    Metric(
        "topic_missing",
        "1 for each configured topic that Kafka does not have.",
        ("topic",),
        lambda daemon: (((topic,), 1) for topic in sorted(set(daemon.missing_topics))),
    ),
    single("state_bytes", "The size of the state on disk.", lambda daemon: daemon.state_bytes),
    single(
        "last_checkpoint_timestamp_seconds",
        "When the state was last saved.",
        lambda daemon: seconds(daemon.last_checkpoint),
    ),
    single(
        "checkpoint_duration_seconds",
        "How long the last save took.",
        lambda daemon: daemon.checkpoint_seconds,
    ),
    single(
        "reload_failed",
        "1 if the last reload was refused and the earlier settings still apply, else 0.",
        lambda daemon: daemon.reload_failed,
    ),
    single("shards", "The number of shards. A single daemon has one.", lambda daemon: daemon.shards or 1),
    single(
        "shards_behind", "A cluster's shards that are missing or behind.", lambda daemon: daemon.shards_behind
    ),
]
