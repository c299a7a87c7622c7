"""How the messages of a topic, or the rows of a file, map to predictions and labels."""

from pydantic import Field

from recallwatch.settings.base import Section


class EventFields(Section):
    id: str = "id"
    time: str = "time"
    sample_rate: str = "sample_rate"


class PredictionFields(EventFields):
    model: str = "model"
    prediction: str = "prediction"
    score: str = "score"
    amount: str = "amount"


class LabelFields(EventFields):
    label: str = "label"


class Stream(Section):
    topic: str | None = None
    values: dict[str, object] = Field(default_factory=dict)


class PredictionStream(Stream):
    fields: PredictionFields = PredictionFields()


class LabelSource(Stream):
    name: str | None = None
    """What the source is called in metrics and in the state. The default is its topic."""
    fields: LabelFields = LabelFields()
    positives_only: bool = False
    """It carries reports of positives, so it is no sample and is never scaled up."""
