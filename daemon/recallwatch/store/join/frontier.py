"""The newest time that has been forgotten, and when it may move."""

import msgspec

from recallwatch.model.events import NO_TIME
from recallwatch.store.join.records import Records

_MARKS_IN_A_GRACE = 16
_LONGEST_HOLD = 3  # grace periods


class Frontier(msgspec.Struct):
    time: int = NO_TIME  # predictions from before it are forgotten
    marks: list[tuple[int, int]] = []  # (read no later than, the oldest time that was read)
    # A producer that keeps sending a wrong, old date would hold `time` back for ever. So after a while
    # such times are closed to new events, and the grace of those that were taken runs out.
    held_since: int | None = None
    closed: int = NO_TIME

    def for_labels(self, horizon: int | None) -> int:
        # A label may be dated up to a horizon before its prediction.
        return self.time - (horizon or 0)

    def remembered(
        self, predictions: Records, labels: Records, horizon: int | None
    ) -> tuple[Records, Records]:
        """Files expire whole and so hold forgotten records, which must make no difference."""
        return (
            predictions.take(predictions["time"] >= self.time),
            labels.take(labels["time"] >= self.for_labels(horizon)),
        )

    def note(self, oldest: int, now: int, grace: int) -> None:
        if self.marks and now <= self.marks[-1][0]:
            self.marks[-1] = self.marks[-1][0], min(self.marks[-1][1], oldest)
        else:
            self.marks.append((now + grace // _MARKS_IN_A_GRACE, oldest))

    @property
    def oldest_welcome(self) -> int:
        return max(self.time, self.closed)

    def advance(self, watermark: int, horizon: int, grace: int, oldest_kept: int | None) -> None:
        """`watermark` is the time up to which every partition of every stream has been read."""
        self.marks = [mark for mark in self.marks if mark[0] + grace > watermark]
        # The grace past the horizon is for labels that reach the topic later than their own date.
        due = watermark - horizon - grace
        time = min([due, *(oldest for _, oldest in self.marks)])
        self.held_since = (self.held_since or watermark) if time < due else None
        if self.held_since and watermark - self.held_since > _LONGEST_HOLD * grace:
            self.closed = max(self.closed, due)
        if oldest_kept is not None and oldest_kept < time:  # until then, older history is still welcome
            self.time = max(self.time, time)
