"""Bias and coverage where labels err, get lost or come from a hold-out: the table in docs/measurements.md.

python -m tests.benchmarks.labels [FIRST_SEED [SEEDS [NAME...]]]
"""

import sys

from tests.simulation.imperfect_labels import TRIALS, measure, planned_power


def main(first="1000", seeds="100", *names):
    print("| labels | window | figure | bias | coverage | width | withheld |\n" + "| --- " * 7 + "|")
    for name, trial in TRIALS.items():
        if not names or any(part in name for part in names):
            for (window, metric), found in measure(trial, range(int(first), int(first) + int(seeds))).items():
                figures = (
                    f"{found.bias:+.3f} | {found.coverage:.0%} | {found.width:.2f} | {found.withheld:.0%}"
                )
                print(f"| {name} | {window} | {metric} | {figures} |", flush=True)
    for audited in (False, True) if not names or "plans" in names else ():
        power = planned_power(range(int(first), int(first) + int(seeds)), audited=audited)
        print(
            f"With the planned labels{' and a judge' * audited}, the drop was found in {power:.0%} of runs."
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
