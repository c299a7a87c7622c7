"""recallwatch beside its peers, on one broker and the same topics. Every run's counts are checked."""

import argparse
from statistics import median

from tests.benchmarks.measure import measure
from tests.benchmarks.ours import WARM_UP, ClusterOfOne, Recallwatch
from tests.benchmarks.peers.contenders import PEERS
from tests.benchmarks.workload import VARIANTS, Workload
from tests.services.kafka import Broker

CONTENDERS = {contender.name: contender for contender in (Recallwatch(), ClusterOfOne(), *PEERS)}


def compare(variant, events, runs):
    """`runs` is how often to run each contender. They take turns, so that a slow spell hits all alike."""
    shape = Workload(**VARIANTS[variant])
    workload = Workload(predictions=round(events / (1 + shape.labelled) * 1.002), **VARIANTS[variant])
    results = {name: [] for name in runs}
    with Broker(heap="1g") as broker:
        written = workload.write(broker)
        for turn in range(max(runs.values())):
            for name in (name for name in runs if turn < runs[name]):
                results[name].append(measure(CONTENDERS[name], written, WARM_UP))
                print(f"  {name}: {results[name][-1].events_per_cpu_second:,.0f}", flush=True)

    print(f"\n{variant}, {written.events:,} events\n")
    print("| contender | runs | events per CPU-second | range | private MB | disk bytes a prediction |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, found in results.items():
        rates = [one.events_per_cpu_second for one in found]
        memory = median(one.peak_private_bytes for one in found) / 1e6
        disk = median(one.state_bytes for one in found) / workload.predictions
        print(
            f"| {name} | {len(rates)} | {median(rates):,.0f} | {min(rates):,.0f} to {max(rates):,.0f} "
            f"| {memory:,.0f} | {disk:.0f} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--events", type=float, default=1e7)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument(
        "--contenders",
        nargs="+",
        default=list(CONTENDERS),
        metavar="NAME[=RUNS]",
        help=f"of {', '.join(CONTENDERS)}; three runs each by default",
    )
    options = parser.parse_args()
    runs = {name: int(count or 3) for name, _, count in (one.partition("=") for one in options.contenders)}
    for variant in options.variants:
        compare(variant, options.events, runs)


if __name__ == "__main__":
    main()
