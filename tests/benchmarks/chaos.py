"""The long fault run: `python -m tests.benchmarks.chaos --rounds 8`. A round has every fault once."""

import argparse
import os
import time

from tests.faults.mixed import BOTH, CLUSTER, FAULTS, SINGLE, mixed_run

FAULTS_BETWEEN_CHECKS = 5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    options, started = parser.parse_args(), time.monotonic()
    os.environ["FORK_DAEMONS"] = "1"  # Most faults end in a start, which is not what is measured here.
    with mixed_run(options.seed) as run:
        faults = [one for _ in range(options.rounds) for one in run.random.sample(FAULTS, len(FAULTS))]
        for first in range(0, len(faults), FAULTS_BETWEEN_CHECKS):
            some = faults[first : first + FAULTS_BETWEEN_CHECKS]
            print(", ".join(f"{kind} ({target})" for kind, target in some), flush=True)
            run.inject(some)
            print(
                f"  exact after {run.injected.total()} faults, {run.traffic.events:,} events "
                f"and {time.monotonic() - started:.0f} s",
                flush=True,
            )
        for target in (SINGLE, CLUSTER, BOTH):
            print(
                f"{target}: {sum(count for (_, hit), count in run.injected.items() if hit == target)} faults"
            )


if __name__ == "__main__":
    main()
