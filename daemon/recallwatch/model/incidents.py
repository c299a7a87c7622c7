"""A stretch of time in which a monitor missed an objective, or seemed to."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

IncidentState: TypeAlias = Literal["suspected", "breached", "recovering", "ended"]

# Why an incident is in its state.
Grounds: TypeAlias = Literal[
    "catches_fell",  # suspected: fewer predictions turn out to be catches, which less fraud would explain too
    "early_errors",  # suspected: more errors are in than were due, which faster labels would explain too
    "labels",  # breached, recovering or ended: the labels show it
    "fix_failed",  # breached again: the predictions since the supposed fix miss the objective too
    "declared",  # recovering: `objectives.since` names a fix
    "version_left",  # recovering: the version at fault has left the traffic
    "not_confirmed",  # ended: further labels did not bear it out
    "objective_changed",  # ended: the objective was changed or removed
]


@dataclass(frozen=True)
class Cause:
    """A model version, a segment or a class. Exactly one of the three is set."""

    share: float  # of the drop, from 0 to 1; causes may overlap, so shares need not add up to 1
    model: str | None = None
    segment: tuple[str, str] | None = None  # field and value
    class_name: str | None = None


@dataclass(frozen=True)
class Incident:
    objective: str  # the name of its figure
    kind: Literal["objective", "baseline"]
    limit: float
    state: IncidentState
    grounds: Grounds
    onset: int | None  # the estimated time of the first bad predictions; None if predictions have no time
    opened_at: int
    breached_at: int | None = None  # None if it never paged
    fixed_at: int | None = None  # the predictions from this time on are thought to be good again
    ended_at: int | None = None
    causes: tuple[Cause, ...] = ()  # the likeliest first; none if no part stands out from the rest
    # These are of the predictions from the onset to the fix, and include the labels that are still to come.
    estimate: float | None = None
    earlier: float | None = None  # the same figure before the onset
    extra_misses: float | None = None  # over what the earlier level, or else the limit, would have given
    extra_cost: float | None = None
