"""Every recipe and format, through a real broker and one daemon."""

import time
from collections import Counter

from tests.decode.recipes import every_case, on_broker
from tests.decode.registry import Registry
from tests.services.daemon import OUTCOMES, Daemon


def test_every_recipe_and_format_with_the_registry_away_at_first(broker):
    now = time.time_ns() // 10**9 * 1000
    with Registry() as registry:
        cases = {name: build(now) for name, build in every_case(registry).items()}
        monitors = {}
        for name, case in cases.items():
            monitors |= {f"{name}.{key}": one for key, one in on_broker(broker, [case]).items()}
        registry.failure = (503, {})
        daemon = Daemon(broker, monitors)
        try:
            daemon.launch()
            daemon.wait_for(lambda: "answers HTTP 503" in daemon.log(), what="word of the registry")
            assert daemon.status("/-/ready") != 200
            registry.failure = None
            for name, case in cases.items():
                for key, counts in case.outcomes.items():
                    monitor = f"{name}.{key}"
                    scrape = daemon.wait_for_outcomes(
                        zip(OUTCOMES, (*counts, 0), strict=True), monitor=monitor
                    )
                    reasons = Counter()
                    for sample in scrape.all("rejected_events_total", monitor=monitor):
                        reasons[sample.labels["reason"]] += sample.value
                    assert +reasons == Counter(case.rejected.get(key, []))
        finally:
            daemon.close()
