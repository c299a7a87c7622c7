"""Files are merged a little at a time, while more keep coming."""

import numpy as np

from recallwatch.store.join import run, store
from recallwatch.store.join.key_filter import Probe
from recallwatch.store.join.records import Records
from recallwatch.store.join.store import Manifest, Store


def test_new_files_do_not_pile_up_behind_a_large_merge(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_MOST_ROWS_IN_MEMORY", 0)
    monkeypatch.setattr(run, "_SLICE_ROWS", 64)
    rng, stored, added, most_files = np.random.default_rng(0), Store(tmp_path, None, Manifest()), [], 0
    for size in [4000] * 4 + [20] * 60:
        added.append(np.sort(rng.integers(0, 1 << 64, size, np.uint64)))
        stored.add(Records(key=added[-1], time=np.ones(size, np.int64)))
        for _ in range(3):
            stored.merge_step()
        manifest = stored.prepare()
        stored.committed()
        most_files = max(most_files, len(stored.files))
    assert sum(len(file) == 4000 for file in stored.files) == 4, "the large merge has lasted throughout"
    assert most_files < 20

    keys = np.sort(np.concatenate(added))
    while stored.merge_step():
        pass
    for each in (Store(tmp_path, None, manifest), stored):
        each.check()
        assert np.array_equal(each.find(Probe(keys))["key"], keys)
    assert max(map(len, stored.files)) >= 16_000
