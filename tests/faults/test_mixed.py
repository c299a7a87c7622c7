"""The short fault run. `tests/benchmarks/chaos.py` is the long one."""

from tests.faults.mixed import FAULTS, mixed_run


def test_every_kind_of_fault_under_load_leaves_exact_counts():
    with mixed_run(seed=1) as run:
        run.inject(run.random.sample(FAULTS, len(FAULTS)))
