"""One thing that a reader should know about a monitor."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Tone: TypeAlias = Literal["bad", "unknown", "watch", "plain", "good"]
TONES: tuple[Tone, ...] = ("bad", "unknown", "watch", "plain", "good")  # most urgent first


@dataclass(frozen=True)
class Finding:
    tone: Tone
    title: str  # with no full stop
    detail: str  # what happened, with its figure, in whole sentences
    advice: str = ""  # what to do about it; it is also read alone, in a list of steps
    alert: str = ""  # the rule that fires for it, which is also the name of its runbook
    # The log tells when a finding with an event appears and when it goes. So an event holds no figure.
    event: str = ""
    window: str | None = None  # that its figure is of
    # Of these sentences, the first is the short answer.
    since: tuple[str, ...] = ()  # when it began, and what it has cost
    why: tuple[str, ...] = ()  # its likeliest causes
    further_advice: tuple[str, ...] = ()
    is_implied: bool = False  # by another finding, as a segment's breach is by that of the whole

    @property
    def account(self) -> str:
        """All that is known of it, for where there is no layout."""
        return " ".join((self.detail, *self.since, *self.why))


def by_urgency(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: TONES.index(finding.tone))
