"""The declaration of one Prometheus metric."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

from recallwatch.model.time import SECOND
from recallwatch.present.prometheus.catalogue.figures import FIGURES

Source = TypeVar("Source")

# The values of the labels, then the number. None leaves the series out.
Samples: TypeAlias = Iterable[tuple[tuple[str, ...], float | None]]


@dataclass(frozen=True)
class Metric(Generic[Source]):
    stem: str
    help: str
    labels: tuple[str, ...]  # a monitor's metrics also get `monitor`
    samples: Callable[[Source], Samples]
    priced: bool = False  # it also gets `currency`

    @property
    def name(self) -> str:
        return f"recallwatch_{self.stem}"

    @property
    def type(self) -> Literal["counter", "gauge"]:
        return "counter" if self.stem.endswith("_total") else "gauge"


def single(stem: str, help: str, value: Callable[[Source], float | None]) -> Metric[Source]:
    """A metric with no labels of its own."""
    return Metric(stem, help, (), lambda source: [((), value(source))])


Item = TypeVar("Item")


@dataclass(frozen=True)
class Scope(Generic[Source, Item]):
    """Things of one kind, such as a monitor's segments, of which several metrics tell."""

    prefix: str
    labels: tuple[str, ...]
    items: Callable[[Source], Iterable[tuple[tuple[str, ...], Item]]]
    subject: str = ""  # ends the help, as in " For one model."

    def metric(
        self, stem: str, help: str, value: Callable[[Item], float | None], priced: bool = False
    ) -> Metric[Source]:
        return Metric(
            self.prefix + stem,
            help + self.subject,
            self.labels,
            lambda source: ((labels, value(item)) for labels, item in self.items(source)),
            priced,
        )

    def figure(self, key: str, stem: str, help: str, value: Callable[[Item], float | None]) -> Metric[Source]:
        """A metric in the unit of the figure `key`."""
        unit = FIGURES[key].unit
        return self.metric(stem + "_ratio" * (unit == "ratio"), help, value, priced=unit == "cost")

    def split(
        self, stem: str, help: str, labels: tuple[str, ...], parts: Callable[[Item], Samples]
    ) -> Metric[Source]:
        """A metric with several series for each thing."""
        return Metric(
            self.prefix + stem,
            help + self.subject,
            self.labels + labels,
            lambda source: (
                (outer + inner, value) for outer, item in self.items(source) for inner, value in parts(item)
            ),
        )


def seconds(milliseconds: float | None) -> float | None:
    return None if milliseconds is None else milliseconds / SECOND
