"""How right the estimates are, through the real engine.

python -m tests.benchmarks.estimation [PART ...] [--runs N] [--years N] [--frauds N ...]
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from recallwatch.alerts.feeds import check_feeds
from recallwatch.alerts.leaks import follow_leaks
from recallwatch.estimate.label_flow import LabelFlow
from recallwatch.model.time import DAY
from tests.benchmarks.estimation import speed
from tests.simulation import changing_labels as changing
from tests.simulation import measures, worlds
from tests.simulation.changing_labels import CHANGES, SUDDEN
from tests.simulation.fraud import CHANGE, SETTINGS
from tests.simulation.hindsight import in_hindsight, record, records, said_and_true, scorings
from tests.simulation.measures import breached, days_until, feed_missing
from tests.simulation.peeking import told_apart
from tests.simulation.real_delays import real_case
from tests.simulation.replay import Replay, result

# By frauds a day: the most that is acceptable.
BIAS = {10: 0.01, 100: 0.005, 1000: 0.005}
MISSES = {10: 0.06, 100: 0.05, 1000: 0.05}  # of the interval
DAYS_TO_SEE_A_DEAD_FEED = {100: 3, 1000: 2}


def line(what, found, passes=None):
    print(f"{what:<62} {found} {'' if passes is None else 'ok' if passes else 'SHORT'}", flush=True)


def dead(options):
    for frauds in options.frauds:
        days = np.median(days_until(feed_missing, options.runs, frauds, "dead feed", 30))
        limit = DAYS_TO_SEE_A_DEAD_FEED.get(frauds)
        line(f"{frauds} a day, dead feed: median days to see it", days, limit and days <= limit)


def leaks(options):
    """The chargebacks are looked at every fourth day. Nothing is estimated, to save time."""
    settings = SETTINGS | {"labels": SETTINGS["labels"][1:]}
    thinner = {
        "a thin feed": (changing.leak(days=CHANGE + 200), 200),
        "steadily better": (changing.steadily_better, 60),
        "all slow down": (changing.all_slow_down, 60),
        **{name: (CHANGES[name], 60) for name in ("a rise to 0.95", "slower")},
    }
    for name in options.scenarios or thinner:
        (make, days), first, lasting, paged = thinner[name], [], 0, 0
        for seed in range(options.seed, options.seed + options.runs):
            world = make(np.random.default_rng([seed, *name.encode()])).world
            del world.labels[0]
            found, warned, outages = [], [], []
            with Replay(world, settings) as replay:
                for day in [*range(4, 61, 4), *range(80, days + 1, 20)]:
                    now = replay.read((CHANGE + day) * DAY)
                    found = follow_leaks(labels := LabelFlow(replay.engine.counts, now, now), found)
                    warned += [day] * bool(found)
                    outages += check_feeds(labels, {})[1]
            first += warned[:1]
            lasting, paged = lasting + any(not leak.until for leak in found), paged + bool(outages)
        line(f"{name}: of {options.runs} runs, the days to a warning", sorted(first))
        line(f"{name}: runs that still warn on day {days}, and runs that paged", f"{lasting}, {paged}")


def quiet(options):
    for frauds in options.frauds:
        for scenario in options.scenarios or ("steady", "clustered", "weekly", "wander"):
            _, _, recall = measures.quiet_years(options.years, frauds, scenario, every=10)
            passes = abs(recall.bias) <= BIAS[frauds] and 1 - recall.coverage <= MISSES[frauds]
            line(f"{frauds} a day, {scenario}: bias, coverage", recall, passes)


def _accuracies(name, found):
    for metric, each in found.items():
        line(f"{name}: {metric} bias, coverage", each, abs(each.bias) <= 0.02 and each.coverage >= 0.9)


def others(options):
    for name in options.scenarios or worlds.CASES:
        _accuracies(name, measures.case_accuracy(name, options.runs))
    if (
        not options.scenarios
        and (folder := Path(__file__).resolve().parents[4] / "shared/data/census_employment").is_dir()
    ):
        for unlabelled in ("unknown", "negative"):
            _accuracies(f"census_employment, {unlabelled}", measures.census_accuracy(folder, unlabelled))


def users(options):
    looks = list(measures.case_scores(worlds.new_version_every_fortnight, options.runs))
    recalls = [result(scores, case.window).figures["recall"] for case, scores in looks]
    _accuracies("a version every 14 days", {"recall": measures.accuracy(recalls, 0.8)})
    paging = sum(breached(scores) for _, scores in looks)
    line(f"a version every 14 days: looks of {len(looks)} that page", paging, paging == 0)

    [(case, scores)] = measures.case_scores(worlds.blocked_unseen, 1)
    for metric, truth in (("precision", 0.69), ("recall", 690 / 860)):
        value, lower, upper, _ = result(scores, case.window).figures[metric]
        line(f"blocked unseen: {metric}", f"{lower:.2f} to {upper:.2f}", not value and lower < truth < upper)

    looks = measures.case_scores(lambda rng: worlds.guardrail(rng, 3), options.runs)
    recalls = [result(scores, case.window).figures["recall"] for case, scores in looks]
    _accuracies("guardrail", {"recall": measures.accuracy(recalls, 0.9)})
    minutes = measures.guardrail_minutes_to_page(options.runs)
    paged = (minutes > 0) & (minutes <= 60)
    line(f"guardrail: runs of {options.runs} that page within the hour", paged.sum(), paged.mean() >= 0.8)
    line(
        "guardrail: median minutes to page; runs that page too soon",
        f"{np.median(minutes)}; {(minutes < 0).sum()}",
    )


def changes(options):
    for name in options.scenarios or CHANGES:
        found = defaultdict(list)
        for seed in range(options.seed, options.seed + options.runs):
            case = CHANGES[name](np.random.default_rng([seed, *name.encode()]))
            for time, scores in scorings(case):
                young = bool(0 < time / DAY - CHANGE < SUDDEN.get(name, 0))
                for (metric, window, part), row in said_and_true(case.world, time, scores):
                    if metric == ("precision" if name.startswith("riskiest") else "recall"):
                        found[window, part or "monitor", young].append(row)
        for (window, part, young), rows in sorted(found.items()):
            one = record(rows)
            passes = one.withheld == 1 or (one.coverage >= 0.9 and (young or abs(one.bias) <= 0.02))
            line(f"{name}: {part}, {window}{', just after' * young}", one, passes)


def real(options):
    for folder in options.delays:
        case = real_case(folder, reviewed=True)
        parts = next(iter(case.world.segments.values()), np.array([]))
        large = [
            part for part, size in zip(*np.unique(parts, return_counts=True), strict=True) if size >= 9000
        ]
        alone = [(f"{part} alone", True, part) for part in large]
        for name, reviewed, only in [("as it is", False, None), ("flags reviewed", True, None), *alone]:
            case = real_case(folder, reviewed, only=only)
            case.world.segments.clear()
            for (metric, window, _), one in sorted(records(in_hindsight(case)).items()):
                if metric != "precision":
                    line(
                        f"{folder.name}, {name}: {metric}, {window}",
                        one,
                        one.coverage >= (0.88 if only else 0.92),
                    )


def peeking(options):
    wronged = sum(told_apart(10, 60, seed) for seed in range(options.runs))
    line(
        f"of {10 * options.runs} equal challengers, ever told apart in 60 days",
        wronged,
        wronged <= options.runs / 2,
    )


def cpu(_):
    for name in speed.MONITORS:
        quick, full = (speed.milliseconds(name, details) for details in (False, True))
        line(f"{name}: ms for a scoring, without and with details", f"{quick:.1f}, {full:.0f}")


def main():
    parts = {part.__name__: part for part in (dead, leaks, quiet, others, users, changes, real, peeking, cpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--years", type=int, default=5)
    parser.add_argument("--frauds", type=int, nargs="+", choices=list(BIAS), default=list(BIAS))
    parser.add_argument("--scenarios", nargs="+", help="only these, of one part")
    parser.add_argument("--seed", type=int, default=100, help="the first, for `changes` and `leaks`")
    parser.add_argument(
        "--delays", type=Path, nargs="+", default=[], help="folders of real delays, for `real`"
    )
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
