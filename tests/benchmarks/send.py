"""`send` of a large file beside `import`, and many clients that post one event at a time."""

import argparse
import asyncio
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from tests.send.support import TOKEN
from tests.services.daemon import RECALLWATCH, Daemon

MONITORS = {"fraud": {"horizon": "90d", "unlabelled": "negative", "threshold": 0.8, "segments": ["country"]}}
ENVIRONMENT = {"RECALLWATCH_HTTP__INGEST_TOKEN": TOKEN}


def write_files(folder, rows):
    """The same predictions, of the last 80 days, in each format."""
    rng = np.random.default_rng(1)
    table = pa.table(
        {
            "id": [f"payment-{number:09}" for number in rng.permutation(rows)],
            "time": np.sort(int(time.time() * 1000) - rng.integers(0, 80 * 86_400_000, rows)),
            "model": ["v7"] * rows,
            "score": rng.beta(1, 6, rows).round(4),
            "amount": rng.lognormal(3, 1, rows).round(2),
            "country": rng.choice(["DE", "FR", "US", "GB", "BR"], rows),
        }
    )
    pyarrow.csv.write_csv(table, folder / "rows.csv")
    pyarrow.parquet.write_table(table, folder / "rows.parquet")
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    return sorted(folder.glob("rows.*"))


def cpu_seconds(daemon):
    return sum(psutil.Process(daemon.process.pid).cpu_times()[:2])


def timed(daemon, command, file, rows):
    """The seconds on the clock, and those of the CPU, the daemon's included."""

    def spent():
        own = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        return np.array([time.monotonic(), own + (cpu_seconds(daemon) if daemon.process else 0)])

    line = [*RECALLWATCH, command, file, "--config", daemon.write_config(), "--stream", "predictions"]
    before = spent()
    done = subprocess.run(line, env=os.environ | ENVIRONMENT, capture_output=True, text=True, check=True)
    taken = spent() - before
    assert f"{rows:,} loaded" in done.stdout, done.stdout
    return taken


def beside_import(rows, runs):
    print(f"| {rows:,} rows | `import`, s | `send`, s | ratio | ratio in CPU time |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for file in write_files(Path(folder), rows):
            imports, sends = [], []
            for _ in range(runs):
                stopped = Daemon("", MONITORS, kafka={})
                imports.append(timed(stopped, "import", file, rows))
                stopped.close()
                with Daemon("", MONITORS, kafka={}, env=ENVIRONMENT) as running:
                    sends.append(timed(running, "send", file, rows))
                    running.wait_for_outcomes({"pending": rows})
            ratios = np.array(sends) / np.array(imports)
            figures = [np.array(imports)[:, 0], np.array(sends)[:, 0], ratios[:, 0], ratios[:, 1]]
            cells = (f"{median(one):.2f} ({min(one):.2f} to {max(one):.2f})" for one in figures)
            print(f"| {file.suffix[1:]} | {' | '.join(cells)} |", flush=True)


async def post_one_by_one(address, client, until):
    """Each request waits for the answer to the last, on one connection. Gives the time that each took."""
    reader, writer = await asyncio.open_connection(*address.split(":"))
    head = f"POST /api/v1/monitors/fraud/streams/predictions HTTP/1.1\r\nHost: {address}\r\n"
    head += f"Authorization: Bearer {TOKEN}\r\nContent-Length: "
    waits = []
    while (started := time.monotonic()) < until:
        event = json.dumps(
            {
                "id": f"{client}-{len(waits)}",
                "time": time.time(),
                "score": 0.25,
                "amount": 9.99,
                "country": "DE",
            }
        )
        writer.write(f"{head}{len(event)}\r\n\r\n{event}".encode())
        answer = await reader.readuntil(b"}\n")
        assert answer.startswith(b"HTTP/1.1 200") and b'"accepted":1,' in answer, answer
        waits.append(time.monotonic() - started)
    writer.close()
    return waits


def one_event_a_request(clients, seconds):
    async def load(address):
        until = time.monotonic() + seconds
        return await asyncio.gather(*(post_one_by_one(address, client, until) for client in range(clients)))

    with Daemon("", MONITORS, kafka={}, env=ENVIRONMENT) as daemon:
        cpu, started = cpu_seconds(daemon), time.monotonic()
        waits = np.concatenate(asyncio.run(load(daemon.address)))
        cpu, taken = cpu_seconds(daemon) - cpu, time.monotonic() - started
        daemon.kill()
        daemon.start()
        daemon.wait_for_outcomes({"pending": len(waits)})
    middle, high = np.percentile(waits, [50, 99]) * 1000
    print(
        f"{clients} clients: {len(waits) / taken:,.0f} requests a second, "
        f"{cpu / len(waits) * 1e6:.0f} µs of the daemon's CPU each; "
        f"median {middle:.0f} ms, 99% within {high:.0f} ms; all there after kill -9"
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.send", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="0 leaves the files out")
    parser.add_argument("--seconds", type=float, default=30, help="0 leaves the clients out")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print(f"Load average: {os.getloadavg()[0]:.1f}")
    if options.rows:
        beside_import(options.rows, options.runs)
    for _ in range(options.runs if options.seconds else 0):
        one_event_a_request(50, options.seconds)


if __name__ == "__main__":
    main()
