"""What judging carries from one look to the next. It is saved with the checkpoint."""

import msgspec

from recallwatch.alerts.feeds import Outage
from recallwatch.alerts.self_check import Ledger
from recallwatch.alerts.traffic.flag_rate import Anomaly
from recallwatch.estimate.strata import Bands
from recallwatch.model.incidents import Incident
from recallwatch.model.label_quality import Leak
from recallwatch.model.results import Verdict


class AlertState(msgspec.Struct, frozen=True):
    """Never changed once made, and neither are its lists and dicts."""

    # The latest verdicts stand while the daemon is behind, and a breach among them ends only on evidence.
    verdicts: list[Verdict] = []
    segment_breaches: list[Verdict] = []
    # Open ones first. Format 1 gave the plain name to the anomalies.
    incidents: list[Incident] = msgspec.field(default_factory=list, name="objective_incidents")
    outages: dict[str, Outage] = {}  # by label source
    leaks: list[Leak] = []
    bands: list[Bands] = []  # by side
    anomalies: list[Anomaly] = msgspec.field(default_factory=list, name="incidents")  # of the flag rate
    model_anomalies: dict[str, list[Anomaly]] = msgspec.field(default_factory=dict, name="model_incidents")
    ledger: Ledger = msgspec.field(default_factory=Ledger)  # of the self-check
    repairs: list[tuple[str, int, int]] = []  # each stream's that all this has taken into account

    @property
    def missing_since(self) -> int | None:
        """Since when some label source has been short of labels, which may yet be sent."""
        onsets = [outage.since for outage in self.outages.values()]
        return min(onsets + [leak.since for leak in self.leaks if not leak.until], default=None)
