"""Disk and memory over several horizons of simulated time, through the engine, checkpoints and scoring."""

import tempfile

import numpy as np
import psutil

from recallwatch.config.root import Settings
from recallwatch.model.events import Decoded, Labels, Names, Predictions
from recallwatch.model.time import DAY, HOUR
from recallwatch.runtime.publisher import Publisher
from recallwatch.runtime.single.folder import StateFolder
from tests.benchmarks.measure import usage
from tests.benchmarks.ours import monitor_for
from tests.benchmarks.workload import COUNTRIES, HORIZON, THRESHOLD

START, STEP, SIZE, HORIZONS = 1_800_000_000_000, 6 * HOUR, 25_000, 5


def main():
    rng, coming = np.random.default_rng(0), {}
    print("| horizons passed | predictions read | remembered | disk MB | private MB |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(
            state_dir=folder, monitors={"fraud": monitor_for("predictions", "labels", THRESHOLD)}
        )
        with StateFolder(settings) as state:
            engine = state.engines["fraud"]
            publisher = Publisher("fraud", engine.counts, state.saved.monitors["fraud"].alert_state)
            for step in range(1, HORIZONS * HORIZON // STEP + 1):
                now = START + step * STEP
                engine.advance(now, now)
                keys, scores = rng.integers(0, 1 << 64, SIZE, np.uint64), np.round(rng.random(SIZE) ** 8, 4)
                times = now - rng.integers(0, STEP, SIZE)
                predictions = Predictions(
                    key=keys,
                    time=times,
                    arrival=times,
                    model=Names.constant("v7", SIZE),
                    flagged=scores >= THRESHOLD,
                    score=scores,
                    amount=rng.integers(1, 100_000, SIZE) / 100,
                    segments={"country": Names(rng.integers(0, len(COUNTRIES), SIZE), list(COUNTRIES))},
                )
                engine.add("predictions", Decoded(predictions))
                for part in np.array_split(keys[rng.random(SIZE) < scores], 10):
                    coming.setdefault(step + int(rng.integers(1, 30 * DAY // STEP)), []).append(part)
                if step in coming:
                    due = np.concatenate(coming.pop(step))
                    dated = np.full(len(due), now)
                    engine.add(
                        "labels",
                        Decoded(Labels(key=due, time=dated, arrival=dated, value=np.full(len(due), 2))),
                    )
                state.checkpoint()
                publisher.snapshot(now, now, details=step % 30 == 0)
                if step * STEP % (HORIZON // 2) == 0:
                    print(
                        f"| {step * STEP / HORIZON:g} | {step * SIZE:,} | {engine.stored['predictions']:,} "
                        f"| {state.disk_bytes / 1e6:.0f} | {usage(psutil.Process())[1] / 1e6:.0f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
