"""Snapshots built by hand, with every kind of result filled in."""

from dataclasses import replace

import numpy as np

from recallwatch.config.monitor import Monitor
from recallwatch.model import analysis as next_questions
from recallwatch.model import label_quality as of_labels
from recallwatch.model.completeness import Promise
from recallwatch.model.estimates import Estimate, Outcomes, Result
from recallwatch.model.feeds import Feed
from recallwatch.model.incidents import Cause, Incident
from recallwatch.model.results import DelayCurve, MonitorScores, Point, SourceHealth, Verdict, WindowEvidence
from recallwatch.model.signals import Expected, Signals, TrafficSignal
from recallwatch.model.stoppages import Origin, Stoppage
from recallwatch.model.time import DAY
from recallwatch.present.prometheus.catalogue.figures import COUNT_FIGURES, SCORE_FIGURES
from recallwatch.present.snapshot import DaemonHealth, MonitorSnapshot, Snapshot

NOW = 1_750_000_000_000  # 2025-06-15T15:06:40Z
AWKWARD = 'a"\\\n[red]{ü}\x1b[2J'
SETTINGS = Monitor.model_validate(
    {
        "labels": [{"topic": "reviews"}, {"topic": "chargebacks"}],
        "horizon": "90d",
        "cost": {"currency": "EUR", "fn": 200, "fp": 5},
    }
)
FIGURES = dict.fromkeys(COUNT_FIGURES, Estimate(0.5)) | {
    "precision": Estimate(0.175, 0.14, 0.22),
    "recall": Estimate(0.7, 0.6, 0.78),
    "f1": Estimate(0.28, 0.23, 0.33),
    "accuracy": Estimate(0.964),
    "accuracy_flagging_nothing": Estimate(0.99),
    "cost": Estimate(7650, 6000, 9000),
}
WITHHELD = {"precision": Estimate(0.175, 0.14, 0.22), "recall": Estimate(None, None, 0.9, "warming_up")}
OBSERVED = {"precision": 0.175, "recall": 0.97, "f1": 0.28, "cost": 7650}


def result(window="all", model=None, figures=FIGURES, **more):
    return Result(window, model, Outcomes(70, 330, 30, 9570, 0, 0), figures, OBSERVED, **more)


def score_analysis(model):
    tp, fp = np.array([100.0, 85, 70, 0]), np.array([9900.0, 780, 330, 0])
    curve = next_questions.Curve(
        np.array([0, 0.31, 0.5, np.inf]), tp, fp, 100 - tp, 9900 - fp, 200 * (100 - tp) + 5 * fp
    )
    cheapest = next_questions.OperatingPoint(0.31, 85, 780, 15, 9120, np.float64(85 / 865), 0.85, 6900)
    figures = dict.fromkeys(SCORE_FIGURES, Estimate(0.25))
    bands = [next_questions.ReliabilityBin(0.3, 0.4, 120, 0.34, 0.05)]
    return next_questions.ScoreAnalysis(
        "all", model, figures, None, curve, cheapest, 750, 40, cheapest, cheapest, bands, scored=9000
    )


def analysis(values):
    differences = dict.fromkeys(("recall", "precision", "cost_per_prediction"), Estimate(0.03, -0.05, 0.11))
    return next_questions.Analysis(
        scores=[score_analysis(None), score_analysis("v7")],
        segments=[result(segment=("country", value)) for value in values],
        segments_of=lambda model: [result(model=model, segment=("country", value)) for value in values],
        worst_segments=[
            next_questions.WorstSegment(
                "all", ("country", "DE"), "recall", Estimate(0.4, 0.3, 0.5), 0.8, True
            )
        ],
        matrices=[next_questions.ClassMatrix("all", None, {("spam", "spam"): 41, ("spam", AWKWARD): 13})],
        comparisons=[
            next_questions.Comparison(
                "all", "v7", AWKWARD, 200, differences, dict.fromkeys(differences, "too early to tell")
            )
        ],
    )


def label_quality():
    agreement = of_labels.Agreement(200, 0.9, 0.75, 0.95, 0.99)
    short = of_labels.ShortHorizon(40, 0.16, 0.8, 0.77, 120 * DAY, extrapolated=False)
    more = of_labels.MoreLabels("passed", (0.3, None), 5000, 100, 250)
    return of_labels.LabelQuality(
        [of_labels.Judge("chargebacks", "audits", ["reviews"], agreement)],
        {"chargebacks": of_labels.LostLabels({"unmatched": 3}, 300, False, short)},
        of_labels.SelfCheck([of_labels.TrackRecord("1d", "recall", 12, 0.01, 0.02, 0.92)], 30),
        [of_labels.LabelPlan("drop", "recall", 0.1, DAY, [more])],
        [of_labels.Leak("chargebacks", NOW - DAY, 1, 0.6, 0.5)],
    )


def incident():
    causes = Cause(0.9, model="v7"), Cause(0.4, segment=("country", AWKWARD))
    toll = {"extra_misses": 12, "extra_cost": 2400}
    return Incident("recall", "objective", 0.8, "breached", "labels", NOW - DAY, NOW, causes=causes, **toll)


def feed(accepted, malformed=0):
    made = Feed(first_time=NOW - DAY, last_time=NOW, last_arrival=NOW, last_heartbeat=NOW)
    made.fates["accepted"] = accepted
    made.reject("malformed", malformed)
    made.note_promise(Promise(NOW, NOW))
    return made


def monitor(name="fraud", segment_values=("DE", AWKWARD), **changes):
    breach = Verdict("recall", 0.8, "objective", True, True, "all", 0.7, 0.78, 100)
    scores = MonitorScores(
        now=NOW,
        beta=(200 / 5) ** 0.5,
        results=[
            result(classes={"spam": result(), AWKWARD: result(figures=WITHHELD)}),
            result(model="v7"),
            result(model=AWKWARD, shadow=True),
            replace(result("1d", figures=WITHHELD), counts=Outcomes(7, 33, 0, 0, 960, 0)),
        ],
        verdicts=[
            breach,
            Verdict("f1", 0.2, "objective", False, False),
            Verdict("precision", 0.2, "baseline", False, True, "all", 0.175, 0.22, 400),
            replace(breach, segment=("country", "DE")),
            replace(breach, class_name="spam"),
            replace(breach, model="v7"),
            replace(breach, model="v6", retired=True),
            replace(
                breach, objective="cost_per_prediction", breached=False, recovering=True, since=NOW - DAY
            ),
        ],
        incidents=[incident()],
        evidence={"all": WindowEvidence(0.9, 2 * DAY, {"recall": 0.1})},
        delay_curves=[DelayCurve("passed", [day * DAY for day in range(1, 91)], list(np.linspace(0, 1, 90)))],
        sources=dict.fromkeys(("reviews", "chargebacks"), SourceHealth(False, 1.0, 3, 1, 50, 2)),
        warming_up=False,
        signals=Signals(
            [TrafficSignal(model, 0.04, 0.05, None, 0.1) for model in (None, "v7")],
            [Expected("all", model, 0.2, 0.75) for model in (None, "v7")],
        ),
        history=[Point(NOW - DAY, NOW, Estimate(0.7, 0.6, 0.78), 0.97)],
        analysis=analysis(segment_values),
        labels=label_quality(),
    )
    feeds = {"predictions": feed(10_000, 2), "reviews": feed(400), "chargebacks": feed(30, 1)}
    notes = ["A note in [bold]brackets[/bold]."]
    lag, stored, folded = {"reviews": 5}, {"labels": 430}, {("segment_values", "country"): 0.02}
    return MonitorSnapshot(
        name, SETTINGS, replace(scores, **changes), feeds, notes, NOW, lag, stored, folded=folded
    )


def snapshot(*monitors):
    stopped = Stoppage("other", "registry", "It waits.", "predictions", Origin("scored", 2, 41))
    health = DaemonHealth(True, True, ("gone",), 4096, NOW, 0.02, external_url="https://ml.example.org")
    health = replace(health, monitors_caught_up={"fraud": True, "other": False}, stoppages=(stopped,))
    return Snapshot(list(monitors or [monitor()]), health)
