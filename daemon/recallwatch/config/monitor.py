"""One monitor: a classifier's streams, and what its numbers mean."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from recallwatch.config.base import Duration, Name, Section
from recallwatch.config.calendar import Closed, ClosedDays
from recallwatch.config.estimation import Estimation, default_windows
from recallwatch.config.quality import AnalysisSettings, Cost, Objectives, check_classes
from recallwatch.config.streams import LabelSource, PredictionStream
from recallwatch.model.feeds import PREDICTIONS
from recallwatch.model.time import DAY, HOUR, SECOND, parse_duration

MOST_LABEL_SOURCES = 15

Silence = Literal["negative", "unknown"]


class Unlabelled(Section):
    flagged: Silence
    """For items that the model flagged."""
    passed: Silence
    """For items that it passed."""


class Limits(Section):
    models: int = Field(default=200, ge=1, le=10_000)
    """The most models and versions that are told apart."""
    segment_values: int = Field(default=20_000, ge=1, le=100_000)
    """The most values that are told apart in each segment field."""
    classes: int = Field(default=1000, ge=2, le=4000)
    """The most classes or tags that are told apart. Those that the settings name always have a place."""


def _window(text: str) -> str:
    if parse_duration(text) < SECOND:
        raise ValueError("a window is at least 1s")
    return text


class Monitor(Section):
    task: Literal["binary", "multiclass", "multilabel"] = "binary"
    """Whether a prediction is yes or no, one class of several, or any number of tags."""
    predictions: PredictionStream = PredictionStream()
    """Where the predictions come from, and how to read them."""
    labels: Annotated[
        list[LabelSource],
        BeforeValidator(
            lambda given: [given] if isinstance(given, dict) else given,
            json_schema_input_type=list[LabelSource] | LabelSource,
        ),
    ] = Field(default=[LabelSource()], min_length=1, max_length=MOST_LABEL_SOURCES)
    """Where the labels come from, and how to read them. An earlier source outranks a later one."""
    threshold: float | dict[Name, float] | None = None
    """The score from which an event with no prediction is flagged. One number, or one for each model."""
    shadow: list[Name] = Field(default_factory=list)
    """Models that score the same ids without deciding."""
    combine: Literal["any", "all", "first", "last"] | None = None
    """Which decision counts where an item has several, as when two models decide or one scores it again."""
    horizon: Duration | None = None
    """How long a label may take. `run` needs it."""
    grace: Duration | None = None
    """How long a prediction is kept past its horizon. By default a tenth of it, and at least an hour."""
    longest_outage: Duration = 7 * DAY
    """How much longer predictions may be kept while a stream is silent or late, so its backlog counts."""
    unlabelled: (
        Annotated[
            Unlabelled,
            BeforeValidator(
                lambda given: {"flagged": given, "passed": given} if isinstance(given, str) else given,
                json_schema_input_type=Silence | Unlabelled,
            ),
        ]
        | None
    ) = None
    """What a prediction with no label is, once the horizon has passed: `negative` if every positive gets
    reported, or `unknown` if labels are a sample. `run` needs it."""
    windows: list[Annotated[str, AfterValidator(_window)]] | None = Field(default=None, max_length=12)
    """Up to 12 sliding windows, such as `[7d, 28d]`. The default is round lengths near a sixth, a third and
    two thirds of the horizon. For a horizon of up to a day, it is a quarter of it, all of it, and a day."""
    segments: list[str] = Field(default_factory=list, max_length=32)
    """Up to 32 fields of a prediction to split the figures by."""
    classes: list[Name] | None = None
    """With several classes: the only ones that are valid. By default any name is."""
    negative_class: Name | None = None
    """For multiclass: the class that means "nothing found". `unlabelled: negative` assumes this class."""
    class_case: Literal["keep", "ignore"] | None = None
    """Whether `Cat` and `cat` are two classes (`keep`) or one (`ignore`). By default they are two, unless
    the settings name one of them."""
    keep_ids: bool = False
    """Store the ids of labelled items, so that `report --items` can list them."""
    cost: Cost = Field(default_factory=lambda: Cost.model_validate({}))
    """What each outcome costs. If none is given, each error costs 1."""
    objectives: Objectives = Objectives()
    """How good the model has to be. With none, it is held to its own past."""
    closed: Closed = ClosedDays()
    """Days on which no prediction and no label is expected, such as public holidays."""
    estimation: Estimation = Estimation()
    """What you know about how labels come, beyond what the data shows."""
    analysis: AnalysisSettings = AnalysisSettings()
    """What to look for among thresholds and samples, and how much to export."""
    limits: Limits = Limits()
    """How many names are told apart. Past a limit, those with the fewest recent events count as `(other)`."""

    @cached_property
    def source_names(self) -> list[str]:
        """In order of rank."""
        return [
            source.name or source.topic or ("labels" if rank == 0 else f"labels-{rank + 1}")
            for rank, source in enumerate(self.labels)
        ]

    @property
    def sources(self) -> dict[str, LabelSource]:
        """By name, in order of rank."""
        return dict(zip(self.source_names, self.labels, strict=True))

    @property
    def streams(self) -> dict[str, PredictionStream | LabelSource]:
        """By name: the predictions, and then the label sources."""
        return {PREDICTIONS: self.predictions, **self.sources}

    @cached_property
    def window_lengths(self) -> dict[str, int]:
        """The sliding windows, shortest first. `all` and `settled` exist beside them."""
        names = self.windows
        if names is None:
            names = default_windows(self.horizon) if self.horizon else []
        return {name: parse_duration(name) for name in sorted(names, key=parse_duration)}

    @property
    def flags_everything(self) -> bool:
        """With no class for "nothing found", the micro averages all equal the accuracy."""
        return self.task == "multiclass" and not self.negative_class

    def keeps_ids_of(self, stream: PredictionStream | LabelSource) -> bool:
        return self.keep_ids and isinstance(stream, LabelSource)

    def amount_scale_of(self, stream: PredictionStream | LabelSource) -> float | dict[str, float]:
        if stream.amount_scale is not None:
            return stream.amount_scale
        return self.predictions.amount_scale if stream.fields.amount else 1

    def ignores_unmatched(self, source: LabelSource) -> bool:
        """Where predictions are filtered, labels for the others are to be expected."""
        filtered = bool(self.predictions.filter or self.predictions.ignore)
        return source.unmatched == "ignore" if source.unmatched else filtered

    @property
    def named_classes(self) -> set[str]:
        in_matrix = (name for truth, row in self.cost.matrix.items() for name in (truth, *row))
        listed = (*(self.classes or ()), *filter(None, [self.negative_class]))
        return {*listed, *in_matrix, *self.objectives.classes}

    @property
    def grace_period(self) -> int:
        return self.grace or max((self.horizon or 0) // 10, HOUR)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for key, names in (("labels", self.source_names), ("segments", self.segments)):
            if repeated := {name for name in names if names.count(name) > 1}:
                advice = "; give each source on that topic a `name`" if key == "labels" else ""
                raise ValueError(f"{key} has {min(repeated)!r} twice{advice}")
        self.predictions.fields.segment_paths(self.segments)
        if "predictions" in self.source_names:
            raise ValueError("a label source cannot be called 'predictions'; give it another `name`")
        silences = self.estimation.longest_silence
        if isinstance(silences, dict) and (strangers := silences.keys() - self.streams.keys()):
            raise ValueError(
                f"estimation.longest_silence names {min(strangers)!r}, "
                f"but the label sources are {', '.join(self.source_names)}"
            )
        if self.task == "binary" and self.classes:
            raise ValueError("classes needs task: multiclass or multilabel")
        if self.task != "multiclass" and self.negative_class:
            raise ValueError("negative_class needs task: multiclass")
        if self.classes and self.negative_class and self.negative_class not in self.classes:
            raise ValueError("negative_class is not among the classes")
        if self.combine in ("any", "all") and self.task != "binary" and not self.negative_class:
            raise ValueError(
                f"combine: {self.combine} needs a binary task or negative_class; use first or last"
            )
        if self.task != "multilabel" and any(one.separator for one in (self.predictions, *self.labels)):
            raise ValueError("separator needs task: multilabel")
        if self.task != "binary" and self.predictions.score_direction not in (None, "higher"):
            raise ValueError("score_direction needs task: binary")
        if self.task != "binary" and any(source.error_rates for source in self.labels):
            raise ValueError("error_rates needs task: binary")
        check_classes(self.cost, self.objectives, self.task, self.classes)
        silence = (self.unlabelled.flagged, self.unlabelled.passed) if self.unlabelled else ()
        if self.flags_everything and "negative" in silence:
            raise ValueError("unlabelled: negative needs negative_class, the class that silence stands for")
        return self
