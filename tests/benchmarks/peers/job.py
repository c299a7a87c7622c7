"""What a contender is told, and how a peer answers. Peers import this from environments of their own."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Job:
    name: str  # unique to the run; topics with it in their name are deleted afterwards
    broker: str
    predictions_topic: str
    labels_topic: str
    partitions: int
    events: int
    threshold: float
    horizon_ms: int
    state_dir: str
    scratch_dir: str

    @classmethod
    def from_command_line(cls):
        return cls(**json.loads(sys.argv[1]))

    @property
    def status_file(self):
        return Path(self.scratch_dir) / "status.json"

    def report(self, events, counts):
        """Publishes progress, and the counts as {country: {outcome: count}}."""
        draft = self.status_file.with_suffix(".draft")
        draft.write_text(json.dumps({"events": events, "counts": counts}))
        draft.replace(self.status_file)
