import compileall
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from recallwatch.cli.process import tune_process
from tests.services.kafka import Broker
from tests.services.needs import needs_service, shares_module_fixture

tune_process()
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whichever of our modules are loaded. The examples would then
# change with each edit, and with the tests that ran before.
providers._get_local_constants = lambda: providers._local_constants

# These take longest, so the run would end by waiting for them if they did not start first.
LONGEST_FIRST = ["test_mixed.py", "faults", "cluster", "daemon"]
SLOW = [
    "estimate/test_acceptance.py",
    "daemon/test_what_the_topics_hold.py",
    "demo/test_demo.py",
    "state/test_crashes.py",
    "cluster/test_sums.py",
    "store/test_any_order.py",
    "test_the_fuzzing_stays_within_bounds",
]


def pytest_sessionstart(session):
    """Where Python is told to write no bytecode, each process that a test starts would compile it all."""
    if not hasattr(session.config, "workerinput"):
        compileall.compile_dir(session.config.rootpath / "daemon", quiet=2)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if needs_service(item):
            item.add_marker("service")
        elif any(name in item.nodeid for name in SLOW):
            item.add_marker("slow")
        # Long tests are spread over the workers one by one.
        if shares_module_fixture(item) or not any(map(item.get_closest_marker, ("service", "slow"))):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))
    if hasattr(config, "workerinput"):
        items.sort(key=_turn)


def _turn(item):
    is_service = bool(item.get_closest_marker("service"))
    places = [is_service and name not in item.path.parts[-2:] for name in LONGEST_FIRST]
    return not is_service, not item.get_closest_marker("slow"), places


@pytest.fixture(scope="session")
def broker():
    """A broker that tests share, each on topics of its own. A test that stops one starts its own."""
    with Broker() as running:
        yield running


@pytest.fixture(scope="session")
def shared_data():
    """Real data sets, kept beside the checkout because they are not ours to distribute."""
    directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("This test needs real data sets in ../shared/data, which the project does not ship.")
    return directory
