"""How each label source was understood. That is worked out from its labels, so a reader should check it."""

from collections.abc import Iterator

from recallwatch.model.results import SourceKind
from recallwatch.present.snapshot import MonitorSnapshot

_MEANINGS: dict[SourceKind, str] = {
    "sample": "is a sample of {items}, whatever their truth, so its labels stand for those that have none",
    "reports": "reports only the positives among {items}, so its labels stand for themselves alone",
}
_GUESSED = " That was worked out from its labels. If it is wrong, set `sample` or `positives_only` on it."


def source_notes(monitor: MonitorSnapshot) -> Iterator[str]:
    """Nothing is said where every item has its label, since no figure then rests on it."""
    scores, sources = (
        monitor.scores,
        dict(zip(monitor.settings.source_names, monitor.settings.labels, strict=True)),
    )
    if any(result.counts.pending or result.counts.unknown for result in scores.results):
        for name, (of_passed, of_flagged) in scores.source_kinds.items():
            kinds = {"passed items": of_passed, "flagged items": of_flagged}
            if of_passed == of_flagged or monitor.settings.flags_everything:
                kinds = {"items": of_flagged}
            if roles := [_MEANINGS[kind].format(items=items) for items, kind in kinds.items() if kind]:
                note = f"The source {name} {'. It '.join(roles)}."
                if not (sources[name].sample or sources[name].positives_only):
                    note += _GUESSED
                yield note
    if scores.downsampled:
        yield "The predictions are taken to be a sample of the traffic, weighted by their `sample_rate`."
