"""The engine alone, with more and more predictions waiting: its speed, memory and disk."""

import argparse
import multiprocessing
import tempfile
import time

import numpy as np
import psutil

from recallwatch.config.root import Settings
from recallwatch.model.events import POSITIVE, Decoded, Labels, Names, Predictions
from recallwatch.runtime.single.folder import StateFolder
from recallwatch.store.join.records import Records
from tests.benchmarks.measure import usage
from tests.benchmarks.ours import monitor_for
from tests.benchmarks.workload import COUNTRIES, SPAN, THRESHOLD

NOW = 1_800_000_000_000
BATCH, ROUNDS, BATCHES_IN_A_ROUND = 1 << 16, 5, 40
FILLS = 128
SCATTER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that different numbers give different keys


def keys_of(numbers):
    bits = numbers.astype(np.uint64) * SCATTER
    return (bits ^ bits >> 31) * SCATTER


def predictions(rng, keys, start, end):
    size = len(keys)
    scores, times = np.round(rng.random(size) ** 8, 4), rng.integers(start, end, size)
    return Predictions(
        key=keys,
        time=times,
        arrival=times,
        model=Names(rng.integers(0, 2, size), ["v7", "v8"]),
        flagged=scores >= THRESHOLD,
        score=scores,
        amount=rng.integers(1, 500_000, size) / 100,
        segments={"country": Names(rng.integers(0, len(COUNTRIES), size), list(COUNTRIES))},
    )


def opened(folder):
    return StateFolder(Settings(state_dir=folder, monitors={"fraud": monitor_for("a", "b", THRESHOLD)}))


def fill(folder, waiting):
    """Large batches go straight into the store, which merges them as it would any. They are not counted."""
    rng, size = np.random.default_rng(0), waiting // FILLS
    with opened(folder) as state:
        engine = state.engines["fraud"]
        engine.advance(NOW, NOW)
        for number in range(FILLS):
            start = NOW - SPAN + number * SPAN // FILLS
            sample = predictions(rng, np.zeros(min(size, BATCH), np.uint64), start, start + SPAN // FILLS)
            encoded = engine.counts.codebook.encode_predictions(sample, engine.monitor)
            columns = {name: np.resize(column, size) for name, column in encoded.items()}
            keys = np.sort(keys_of(np.arange(number * size, (number + 1) * size)))
            engine.joiner.predictions.add(Records(columns, key=keys))
            while engine.merge_step():
                pass
        state.checkpoint()


def read_on(folder, waiting):
    """New predictions, and labels for a tenth as many of the old ones, from anywhere in the state."""
    rng, rates, peak = np.random.default_rng(1), [], 0
    with opened(folder) as state:
        engine, made = state.engines["fraud"], waiting
        engine.advance(NOW, NOW)
        for _ in range(1 + ROUNDS):
            seconds = 0
            for number in range(BATCHES_IN_A_ROUND):
                new = predictions(rng, keys_of(np.arange(made, made + BATCH)), NOW - 60_000, NOW)
                old, dated = rng.integers(0, waiting // FILLS * FILLS, BATCH // 10), np.full(BATCH // 10, NOW)
                labels = Labels(
                    key=keys_of(old), time=dated, arrival=dated, value=np.full(len(old), POSITIVE)
                )
                made, started = made + BATCH, time.process_time()
                engine.add("predictions", Decoded(new))
                engine.add("b", Decoded(labels))
                if number == BATCHES_IN_A_ROUND - 1:
                    state.checkpoint()
                seconds += time.process_time() - started
                peak = max(peak, usage(psutil.Process())[1])
            rates.append(BATCHES_IN_A_ROUND * (BATCH + BATCH // 10) / seconds)
        first, *later = rates
        print(
            f"| {waiting:,} | {first:,.0f} "
            f"| {np.median(later):,.0f} ({min(later):,.0f} to {max(later):,.0f}) "
            f"| {peak / 1e6:.0f} | {state.disk_bytes / engine.stored['predictions']:.1f} "
            f"| {len(engine.joiner.predictions.files)} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waiting", type=float, nargs="+", default=[1e7, 1e8, 1e9])
    print(
        "| waiting | just after a start | events per CPU-second | private MB | bytes a prediction | files |"
    )
    print("| ---: | ---: | ---: | ---: | ---: | ---: |", flush=True)
    for waiting in parser.parse_args().waiting:
        with tempfile.TemporaryDirectory() as folder:
            for step in (fill, read_on):  # each in a process of its own, so that its memory is its own
                process = multiprocessing.get_context("spawn").Process(
                    target=step, args=(folder, int(waiting))
                )
                process.start()
                process.join()
                assert process.exitcode == 0


if __name__ == "__main__":
    main()
