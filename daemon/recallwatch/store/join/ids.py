"""Ids as text within a record, for a monitor with `keep_ids`."""

import numpy as np

from recallwatch.model.events import Names
from recallwatch.store.join.records import Records

LONGEST_ID = 256  # bytes; a longer one is cut, and ends in an ellipsis

_PREFIX = "id."
_WORD = 8
_CUT = "…".encode()


def id_columns(ids: Names) -> Records:
    """Eight bytes go in each column."""
    texts = [text.encode(errors="replace") for text in ids.values]
    texts = [text if len(text) <= LONGEST_ID else text[: LONGEST_ID - len(_CUT)] + _CUT for text in texts]
    words = max(map(len, texts)) // _WORD + 1
    table = np.array(texts, f"S{words * _WORD}").view("<i8").reshape(-1, words)
    return Records({f"{_PREFIX}{word}": table[:, word].take(ids.codes) for word in range(words)})


def ids_of(records: Records) -> list[str]:
    """Empty for a record that was stored without its id."""
    words = max(
        (int(name.removeprefix(_PREFIX)) + 1 for name in records if name.startswith(_PREFIX)), default=1
    )
    table = np.column_stack([records[f"{_PREFIX}{word}"] for word in range(words)]).astype("<i8")
    return [text.decode(errors="ignore") for text in table.view(f"S{words * _WORD}").ravel().tolist()]
