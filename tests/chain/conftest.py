import pytest
from distributed import Client


@pytest.fixture(scope="module")
def threads():
    """Workers in this process, which see its tables."""
    options = {
        "n_workers": 1,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": None,
    }
    options |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "worker_dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, set_as_default=False, **options) as client:
        yield client
