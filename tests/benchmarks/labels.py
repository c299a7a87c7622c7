"""Bias and coverage where labels err, get lost or come from a hold-out: the table in docs/measurements.md.

python -m tests.benchmarks.labels [FIRST_SEED [SEEDS [NAME...]]]
"""

import sys

from tests.simulation.imperfect_labels import (
    APPEALS,
    AUDITS,
    TRIALS,
    measure,
    planned_power,
    with_second_labels,
)
from tests.simulation.mixed_sources import MIXED, SAMPLES, recall_in


def main(first="1000", seeds="100", *names):
    runs = range(int(first), int(first) + int(seeds))
    print("| labels | window | figure | bias | coverage | width | withheld |\n" + "| --- " * 7 + "|")
    for name, trial in TRIALS.items():
        if not names or any(part in name for part in names):
            for (window, metric), found in measure(trial, runs).items():
                figures = (
                    f"{found.bias:+.3f} | {found.coverage:.0%} | {found.width:.2f} | {found.withheld:.0%}"
                )
                print(f"| {name} | {window} | {metric} | {figures} |", flush=True)
    for audited in (False, True) if not names or "plans" in names else ():
        power = planned_power(runs, audited=audited)
        print(
            f"With the planned labels{' and a judge' * audited}, the drop was found in {power:.0%} of runs."
        )
    for name, make in (MIXED | SAMPLES).items() if not names or "mixed" in names else ():
        withheld = sum(recall_in(make, seed).value is None for seed in runs)
        print(f"One source, {name}: recall was withheld in {withheld} of {seeds} runs.")
    for name, chances in (APPEALS | AUDITS).items() if not names or "appeals" in names else ():
        judges = [with_second_labels(chances, seed).labels.judges[-1] for seed in runs]
        trusted = sum(bool(one.auditors and not one.doubts) for one in judges)
        print(f"{name.capitalize()} were taken for random audits in {trusted} of {seeds} runs.")


if __name__ == "__main__":
    main(*sys.argv[1:])
