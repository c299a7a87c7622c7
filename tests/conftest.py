from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.services.kafka import Broker

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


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
        pytest.skip("../shared/data is not beside the checkout")
    return directory
