"""What scoring carries from one call to the next. It is saved with the checkpoint."""

import msgspec

from recallwatch.estimate.bands import Bands
from recallwatch.estimate.signals.flag_rate import Incident
from recallwatch.model.results import Verdict


class Outage(msgspec.Struct, frozen=True):
    since: int
    usual_flow: float | None  # as it was before, so that the outage does not become the usual


class AlertState(msgspec.Struct):
    breaches: dict[str, float] = {}  # the limit of each claim that is breached now, which freezes a baseline
    verdicts: list[Verdict] = []  # the latest, which stand while the daemon is behind
    segment_breaches: list[Verdict] = []  # and so do these
    outages: dict[str, Outage] = {}  # by label source
    bands: list[Bands] = []  # by side
    incidents: list[Incident] = []  # of the monitor's flag rate
    model_incidents: dict[str, list[Incident]] = {}
