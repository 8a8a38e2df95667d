import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

PUBLIC_DATA = os.environ.pop("SWEEP_DATA", None)
# No test may reach a publisher: unless a test starts a server, downloads meet a closed local port.
os.environ["SWEEP_KEEL_URL"] = "http://127.0.0.1:9"


def needs(available, reason):
    """Skip without a resource, except in CI, which must provide all of them."""
    if not available:
        (pytest.fail if os.environ.get("SWEEP_TESTS_MUST_RUN") else pytest.skip)(reason)


@pytest.fixture
def public_data(monkeypatch):
    needs(PUBLIC_DATA and Path(PUBLIC_DATA, "keel").is_dir(), "SWEEP_DATA does not hold the KEEL sets")
    monkeypatch.setenv("SWEEP_DATA", PUBLIC_DATA)
    return Path(PUBLIC_DATA)
