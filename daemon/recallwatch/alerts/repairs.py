"""What was concluded from events that have since been put right is forgotten, and judged afresh."""

from collections import Counter

from msgspec import structs

from recallwatch.alerts.self_check import without_statements
from recallwatch.alerts.state import AlertState
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.store.counts.counts import Counts


def after_repairs(state: AlertState, counts: Counts) -> AlertState:
    # A cluster's shards each report the repair, and until the last has, the sum is only partly repaired.
    done = [(stream, *one) for stream, feed in counts.feeds.items() for one in feed.repairs.done]
    if not (new := Counter(done) - Counter(state.repairs)):
        return state
    since, streams = min(since for _, since, _ in new), {stream for stream, _, _ in new}
    incidents = [one for one in state.incidents if one.opened_at < since]
    still_open = {one.objective for one in incidents if one.state != "ended"}
    if PREDICTIONS in streams:
        state = structs.replace(state, anomalies=[], model_anomalies={})
    return structs.replace(
        state,
        repairs=done,
        incidents=incidents,
        verdicts=[one for one in state.verdicts if one.objective in still_open],
        segment_breaches=[],
        outages={source: outage for source, outage in state.outages.items() if source not in streams},
        leaks=[leak for leak in state.leaks if leak.source not in streams],
        ledger=without_statements(state.ledger, since, counts.monitor.horizon or 0),
    )
