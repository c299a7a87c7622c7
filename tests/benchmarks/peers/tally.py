"""The counting that the peers written in Python share."""

from collections import defaultdict
from datetime import datetime

REPORT_EVERY = 5000
OUTCOME = (("tn", "fn"), ("fp", "tp"))  # by decision, then truth


def compact_prediction(event):
    time = datetime.fromisoformat(event["time"]).timestamp()
    return event["model"], time, event["score"], event["amount"], event["country"]


def compact_label(event):
    return datetime.fromisoformat(event["time"]).timestamp(), event["label"]


class Tally:
    """Counts outcomes. What is known of an id is an entry: (label or None, *predictions)."""

    def __init__(self, job):
        self.job = job
        self.events = 0
        self.counts = defaultdict(lambda: defaultdict(int))

    def with_prediction(self, entry, prediction):
        """The entry with a prediction added; the same entry if that is a repeat."""
        if entry is None:
            entry = (None,)
        elif any(known[0] == prediction[0] for known in entry[1:]):
            return entry
        self.counts[prediction[4]]["pending"] += 1
        if entry[0]:
            self.match(entry[0], prediction)
        return *entry, prediction

    def with_label(self, entry, label):
        predictions = entry[1:] if entry else ()
        for prediction in predictions:
            self.match(label, prediction)
        return label, *predictions

    def match(self, label, prediction):
        _, time, score, _, country = prediction
        if abs(label[0] - time) * 1000 <= self.job.horizon_ms:
            cells = self.counts[country]
            cells["pending"] -= 1
            cells[OUTCOME[score >= self.job.threshold][label[1]]] += 1

    def event_done(self, *_):
        self.events += 1
        if self.events % REPORT_EVERY == 0 or self.events == self.job.events:
            self.job.report(self.events, self.counts)
