from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recallwatch.model.time import DAY, HOUR
from recallwatch.store.counts import table as module
from recallwatch.store.counts.rows import Rows
from recallwatch.store.counts.timeline import Timeline
from recallwatch.store.join.score_grid import SCORE_EDGES, encode_scores, score_bins

NOW = 1_790_000_000_000
SPANS = [(HOUR, 60), (30 * DAY, 60)]


@pytest.mark.parametrize("reach", [2 * HOUR, 40 * DAY])
@pytest.mark.parametrize("piece_rows", [8, 32, 1 << 16])
def test_a_table_adds_up_as_a_counter_does_while_buckets_merge(monkeypatch, piece_rows, reach):
    monkeypatch.setattr(module, "_PIECE_ROWS", piece_rows)
    rng, table, added = np.random.default_rng(0), module.Table(), []
    for step in range(60):
        now = NOW + step * 7 * HOUR
        timeline = Timeline.at(now, SPANS)
        times = now - (rng.random(200) ** 6 * reach).astype(np.int64)
        values, counts = rng.integers(0, 5, 200), rng.choice([-1.0, 1.0], 200)
        change = module.Table()
        change.add(Rows({"time": timeline.starts(times), "value": values}, {"count": counts}), timeline)
        for part in change.blocks(timeline) if step % 3 else change.pieces(timeline):
            table.add(part, timeline)
        added.append((times, values, counts))
        if step % 7 == 0:
            expected = Counter()
            for times, values, counts in added:
                for start, value, count in zip(timeline.starts(times), values, counts, strict=True):
                    expected[start, value] += count
            rows = table.rows(timeline)
            found = list(zip(zip(rows["time"], rows["value"], strict=True), rows.count, strict=True))
            assert found == sorted((key, count) for key, count in expected.items() if count)


def test_a_score_at_or_just_under_any_edge_is_in_the_right_bin():
    edges = SCORE_EDGES[2:]
    bins = np.arange(2, len(SCORE_EDGES))
    assert (score_bins(encode_scores(edges)) == bins).all()
    assert (score_bins(encode_scores(np.nextafter(edges, -np.inf))) == bins - 1).all()


@given(st.lists(st.floats(-1e300, 1e300) | st.floats(0, 1), min_size=1))
def test_codes_keep_the_order_of_scores(scores):
    scores = np.sort(scores)
    codes = encode_scores(scores)
    assert (np.diff(codes) >= 0).all()
    assert (score_bins(codes) == np.searchsorted(SCORE_EDGES, scores, "right") - 1).all()
