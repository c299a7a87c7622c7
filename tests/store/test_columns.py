import numpy as np
import pytest

from recallwatch.store.counts.rows import Rows
from recallwatch.store.join.records import Records


def test_only_a_declared_column_reads_as_zeros():
    records = Records(key=np.uint64([7]))
    rows = Rows({"time": np.array([7])}, {"count": np.ones(1)})
    for column in (records["amount"], records["tags.12"], rows["shadow"], rows.measure("loss")):
        assert column.tolist() == [0]
    for read in (records.__getitem__, rows.__getitem__, rows.measure, rows.by):
        with pytest.raises(KeyError, match="amuont"):
            read("amuont")
