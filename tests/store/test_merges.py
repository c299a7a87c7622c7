"""Files are merged a little at a time, while more keep coming."""

import numpy as np
import pytest

from recallwatch.errors import DamagedStateError
from recallwatch.store.join import run, store
from recallwatch.store.join.key_filter import Probe
from recallwatch.store.join.records import Records, merge_by_key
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


def stored_in_batches(folder, shares):
    """Each batch has amounts in its share of the rows, or no such column. Gives every record too."""
    rng, stored, batches = np.random.default_rng(1), Store(folder, None, Manifest()), []
    for share in shares:
        batch = Records(key=np.sort(rng.integers(0, 1 << 64, 3000, np.uint64)), time=rng.integers(1, 9, 3000))
        if share is not None:
            batch["amount"] = rng.integers(1, 1 << rng.choice([7, 40]), 3000) * (rng.random(3000) < share)
        stored.add(batch)
        stored.prepare()
        batches.append(batch)
    while stored.merge_step():
        pass
    return stored, merge_by_key(batches)


@pytest.mark.parametrize(
    ("shares", "is_sparse"),
    [([0.01, None, 0, 0.03], True), ([0.01, 0.01, 0.9, None], False), ([1, *[None] * 19], True)],
)
def test_a_column_that_is_mostly_zero_takes_little_room(tmp_path, monkeypatch, shares, is_sparse):
    monkeypatch.setattr(run, "_SLICE_ROWS", 1000)
    stored, every = stored_in_batches(tmp_path, shares)
    assert (stored.disk_bytes < 12 * every.size) == is_sparse
    opened = Store(tmp_path, None, stored.prepare())
    opened.check()
    for found in (opened.find(Probe(every["key"])), opened.between(0, (1 << 64) - 1)):
        assert all(np.array_equal(found[name], every[name]) for name in every)


def test_damage_to_the_row_numbers_of_such_a_column_is_found(tmp_path):
    stored, every = stored_in_batches(tmp_path, [0.01])
    (file,) = stored.files
    opened = Store(tmp_path, None, stored.prepare())
    with file.path.open("r+b") as damaged:
        damaged.seek(file.entry.layout()[0]["rows of amount"][0] + 9)
        damaged.write(b"\xff\xff")
    for read in (lambda: opened.find(Probe(every["key"])), lambda: Store(tmp_path, None, stored.prepare())):
        with pytest.raises(DamagedStateError, match=file.path.name):
            read()
