"""What each figure is called, how it is worked out and how it is written for people."""

from dataclasses import dataclass
from typing import Literal

from recallwatch.config.quality import Cost, UnitCost

_MOST_PRICES = 12  # of a cost matrix, in a sentence


@dataclass(frozen=True)
class FigureKind:
    title: str
    formula: str
    unit: Literal["ratio", "cost", "number"] = "ratio"


BASIC = {
    "precision": FigureKind("precision", "tp / (tp + fp)"),
    "recall": FigureKind("recall", "tp / (tp + fn)"),
    "f1": FigureKind("F1", "2 tp / (2 tp + fp + fn)"),
}
_AVERAGING = {
    "macro": "the mean of the classes' {}",
    "micro": "{} of the classes' summed counts",
    "weighted": "the classes' {}, weighted by their true sizes",
}
AVERAGES = {
    f"{average}_{key}": FigureKind(f"{average} {kind.title}", formula.format(kind.title))
    for average, formula in _AVERAGING.items()
    for key, kind in BASIC.items()
}

COUNT_FIGURES = {
    **BASIC,
    **AVERAGES,
    "accuracy": FigureKind("accuracy", "the share of predictions that are right"),
    "accuracy_flagging_nothing": FigureKind("accuracy, flagging nothing", "(fp + tn) / predictions"),
    "accuracy_flagging_everything": FigureKind("accuracy, flagging all", "(tp + fn) / predictions"),
    "cost": FigureKind("cost", "each outcome's count times its unit cost, summed", "cost"),
    "cost_flagging_nothing": FigureKind("cost, flagging nothing", "the cost with every item passed", "cost"),
    "cost_flagging_everything": FigureKind("cost, flagging all", "the cost with every item flagged", "cost"),
    "cost_per_prediction": FigureKind("cost per prediction", "cost / predictions", "cost"),
    "balanced_accuracy": FigureKind("balanced accuracy", "the mean of the classes' recalls"),
    "mcc": FigureKind("MCC", "the correlation of prediction and truth, from -1 to 1", "number"),
    "kappa": FigureKind("Cohen's kappa", "agreement with the truth beyond chance, from -1 to 1", "number"),
    "fbeta": FigureKind("F-beta", "(1 + b^2) tp / ((1 + b^2) tp + fp + b^2 fn)"),
    "specificity": FigureKind("specificity", "tn / (tn + fp)"),
    "false_positive_rate": FigureKind("false-positive rate", "fp / (tn + fp)"),
    "prevalence": FigureKind("prevalence", "(tp + fn) / predictions"),
    "recall_by_amount": FigureKind("recall by amount", "the amount in tp / the amount in tp and fn"),
}
SCORE_FIGURES = {
    "roc_auc": FigureKind("ROC AUC", "the chance that a positive outscores a negative"),
    "average_precision": FigureKind("average precision", "precision, averaged over the steps in recall"),
    "brier": FigureKind("Brier score", "the mean of (score - truth)^2", "number"),
    "log_loss": FigureKind("log loss", "the mean of -ln(the chance given to the truth)", "number"),
    "calibration_error": FigureKind(
        "calibration error", "the mean gap between score and share of positives, over bands of the score"
    ),
}
FIGURES = COUNT_FIGURES | SCORE_FIGURES

# These have an interval, a plain counterpart and a reason for their absence in Prometheus.
HEADLINE = ("precision", "recall", "f1", "cost")


def spell_amount(value: float) -> str:
    if abs(value) < 1:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 100 or value == round(value) else f"{value:.2f}"


def spell_figure(key: str, value: float) -> str:
    if FIGURES[key].unit == "cost":
        return spell_amount(value)
    # Nearly none must not read as none, nor nearly all as all.
    if 1e-9 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:.6g}" if 0.9995 <= value < 1 - 1e-9 else f"{value:.3f}"


def spell_costs(cost: Cost) -> str:
    """The unit costs, such as "a false alarm 5, a miss 200 (EUR)"."""
    cells = {"a catch": cost.tp, "a false alarm": cost.fp, "a miss": cost.fn, "a right pass": cost.tn}
    spelt = ", ".join(f"{name} {_price(unit)}" for name, unit in cells.items() if unit.fixed or unit.amount)
    listed = [
        f"{truth} taken for {said}: {_price(unit)}"
        for truth, row in cost.matrix.items()
        for said, unit in row.items()
    ]
    if len(listed) > _MOST_PRICES:
        listed[_MOST_PRICES:] = [f"{len(listed) - _MOST_PRICES:,} more in cost.matrix"]
    spelt = f"{', '.join(listed)}; otherwise {spelt or 'nothing'}" if listed else spelt or "nothing"
    return spelt + (f" ({cost.currency})" if cost.currency else "")


def _price(unit: UnitCost) -> str:
    terms = [f"{unit.fixed:,.10g}"] if unit.fixed else []
    terms += [f"{unit.amount:g} × amount"] if unit.amount else []
    return " + ".join(terms) or "0"
