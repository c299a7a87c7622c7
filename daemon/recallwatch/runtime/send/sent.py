"""The result of `send`."""

from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Sent:
    """What became of the rows. All but the filtered, rejected and expired ones are safe with the daemon."""

    accepted: int
    duplicate: int  # the daemon had them already
    expired: int  # from a time that the daemon has forgotten
    filtered: int  # left out by `filter` or `ignore`
    rejected: int  # unreadable; `notes` has the causes and the first lines
    queued: int  # stored, but not counted when the daemon answered
    taken_back: int | None  # by `replace`; None without it, or where it was not counted yet
    summary: str
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.notes])
