"""How soon an incident is suspected, paged, explained and ended, and how often falsely.

python -m tests.benchmarks.incidents [PART ...] [--runs N] [--years N] [--seed N] [--delays FOLDER]
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from tests.simulation import tallies
from tests.simulation.fraud import HARMLESS, SETTINGS, fraud_world
from tests.simulation.incidents import GUILTY, ONSET, Story, day_of, first_day, on, state
from tests.simulation.real_delays import real_case
from tests.simulation.replay import START, Replay

FAULTS = ("drop", "new fraud")
FIX = 25  # days after the onset


def days(what, found):
    low, median, high = np.quantile(found, [0.1, 0.5, 0.9], method="higher")
    print(f"{what}: median {median:g} days, and {low:g} to {high:g} in eight runs of ten", flush=True)


def runs(what, found):
    print(f"{what}: {sum(found)} of {len(found)} runs", flush=True)


def detection(options):
    """To save time the first days are not looked at, which can only make the results later."""
    for fault in FAULTS:
        warned, paged, errors = [], [], []
        for seed in options.seeds:
            with Story(fault).replay(seed, 40) as replay:
                warned.append(
                    first_day(replay, range(1 if fault == "drop" else 6, 40), "suspected", "breached")
                )
                paged.append(first_day(replay, range(max(int(warned[-1]), 9), 40), "breached"))
                errors.append(abs(day_of(replay.alert_state.incidents[0].onset)))
        days(f"{fault}, suspected", warned)
        days(f"{fault}, breached", paged)
        runs(f"{fault}, onset within 3 days when it pages", [error <= 3 for error in errors])


def causes(options):
    for fault in FAULTS:
        first, blamed = [], []
        for seed in options.seeds:
            with Story(fault, merchants=1000).replay(seed, 40) as replay:
                first_day(replay, range(10, 40, 2), "breached")
                named = [cause.segment[1] for cause in replay.alert_state.incidents[0].causes]
            first.append(named[:1] == [GUILTY])
            blamed.append(bool(set(named) - {GUILTY}))
        runs(f"{fault}, the true cause first among 1,000 when it pages", first)
        runs(f"{fault}, an innocent one named", blamed)


def ending(options):
    stories = {f"{fault}, unnamed fix": Story(fault, FIX) for fault in FAULTS}
    stories |= {f"{fault}, rollback": Story(fault, FIX, "rollback", FIX) for fault in FAULTS}
    stories["drop, fixed by a new version"] = Story("drop", FIX, "fix forward", FIX)
    for name, story in stories.items():
        found = []
        for seed in options.seeds:
            with story.replay(seed, FIX + 40) as replay:
                if state(on(replay, FIX)) == "breached":
                    looks = range(FIX + (1 if story.versions else 8), FIX + 40)
                    found.append(first_day(replay, looks, "recovering", "suspected", "fine") - FIX)
        days(f"{name}, the page stops", found)
        limit = 2 if story.versions else 21
        runs(f"{name}, within {limit} days", [each <= limit for each in found])


def lasting(options):
    for story in (Story(), Story("new fraud"), Story("new fraud", versions="fortnightly")):
        paged, stopped = [], []
        for seed in options.seeds:
            with story.replay(seed, 70) as replay:
                paging = np.array([state(on(replay, day)) == "breached" for day in range(13, 71, 3)], int)
            paged.append(paging.any())
            stopped.append((np.diff(paging) < 0).any())
        name = f"{story.fault}, never fixed" + (", a version every 14 days" if story.versions else "")
        runs(f"{name}, pages", paged)
        runs(f"{name}, stops paging within 70 days", stopped)


def _states(seed, frauds, scenario, looks):
    rng = np.random.default_rng([seed, frauds, *scenario.encode()])
    with Replay(fraud_world(rng, frauds, ONSET + looks[-1], scenario)[0], SETTINGS) as replay:
        return np.array([state(on(replay, day)) for day in looks])


def harmless(options):
    for scenario in options.scenarios or ("twice as fast", "faster", "slower", "backlog cleared", *HARMLESS):
        played = [_states(seed, 100, scenario, range(3, 52, 3)) for seed in options.seeds]
        runs(f"{scenario}, pages", ["breached" in states for states in played])


def centuries(options):
    for cluster in (1, 4):
        for frauds in (10, 100, 1000):
            pages = tallies.false_pages(range(options.seed, options.seed + options.years), frauds, cluster)
            print(
                f"{frauds} a day in clusters of {cluster}: {pages} pages in {options.years} years", flush=True
            )


def steady(options):
    """As `centuries`, but through the whole engine, for a year in each run."""
    for scenario in options.scenarios or ("steady", "clustered", "wander"):
        for frauds in (10, 100, 1000):
            states = np.array([_states(seed, frauds, scenario, range(5, 366, 5)) for seed in options.seeds])
            pages = (np.diff(1 * (states == "breached"), prepend=0) > 0).sum()
            suspected = (states == "suspected").mean()
            print(
                f"{frauds} a day, {scenario}:",
                f"{pages} pages in {len(states)} years, suspected {suspected:.1%}",
                flush=True,
            )


def real(options):
    """The objective is the recall of the whole set, so the true recall is often under it.

    An alert is false if the predictions from its onset on turn out to meet the objective.
    """
    for path in sorted(options.delays.glob("*/monitor.json")) if options.delays else ():
        for reviewed in (True, False):
            case = real_case(path.parent, reviewed, looks=150)
            world, found = case.world, Counter()
            limit = world.flagged[world.positive].mean()
            with Replay(world, case.settings | {"objectives": {"recall": limit}}) as replay:
                for time in case.times:
                    scores = replay.at(time)
                    if (now := state(scores)) != "fine":
                        since = (world.time >= scores.incidents[0].onset - START) & (world.time <= time)
                        caught = world.flagged[world.positive & since]
                        found[now, "true" if caught.sum() < limit * len(caught) else "false"] += 1
            print(f"{path.parent.name}, {reviewed=}, of {len(case.times)} days:", dict(found), flush=True)


def main():
    parts = {
        one.__name__: one for one in (detection, causes, ending, lasting, harmless, centuries, steady, real)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--years", type=int, default=100)
    parser.add_argument(
        "--seed", type=int, default=1000, help="the first; those under 1000 were developed on"
    )
    parser.add_argument("--scenarios", nargs="+", help="only these, for harmless or steady")
    parser.add_argument("--delays", type=Path, help="a folder of real sets, each as real_delays.py reads it")
    options = parser.parse_args()
    options.seeds = range(options.seed, options.seed + options.runs)
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
