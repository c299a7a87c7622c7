"""How fast the label-free signals page, how often they page for nothing, and what they cost.

python -m tests.benchmarks.signals [--runs N] [--days N]
"""

import argparse
import itertools
import tempfile
import timeit
from pathlib import Path

import numpy as np

from recallwatch.model.time import DAY, HOUR, MINUTE
from tests.simulation.traffic import Run, World, daily, harmless_worlds


def minutes_to_page(folder, seed, age, rate, new_version):
    world = World(
        lambda at: 10 * daily(at - age + 6 * HOUR, 3),
        lambda at: np.where(at < age, 0.02, rate),
        lambda at: (at >= age) & new_version,
    )
    alarm = (None, "flooding" if rate > 0.02 else "stopped")
    return Run(world, folder, seed).skip(age).time_to(alarm, 2 * HOUR) / MINUTE


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--days", type=int, default=16)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in itertools.count())
        print("Minutes to a page at 10 predictions a second and a 2% flag rate (median, worst)")
        for age, rate, new in itertools.product((HOUR, 2 * DAY), (0, 0.2), (False, True)):
            taken = [minutes_to_page(next(folders), seed, age, rate, new) for seed in range(options.runs)]
            case = f"{age // HOUR} h old, {'a new version' if new else 'the model'} flags {rate:.0%}"
            print(f"  {case:40} {np.median(taken):4.0f} {max(taken):4.0f}", flush=True)

        print(f"Needless pages in {options.days} days from a cold start, looking every 5 minutes")
        for name, world in harmless_worlds(10).items():
            run = Run(world, next(folders))
            paged = [bool(alarms) for alarms in run.watch(options.days * DAY, 5 * MINUTE)]
            pages = sum(now and not before for before, now in itertools.pairwise([False, *paged]))
            seconds = min(timeit.repeat(run.look, number=1, repeat=50))
            print(f"  {name:40} {pages:4}   {seconds * 1000:.1f} ms a look", flush=True)


if __name__ == "__main__":
    main()
