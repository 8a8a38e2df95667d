"""Dask's dashboard on a scheduler that sweep starts. It has no login, so it listens on loopback only."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING
from warnings import catch_warnings, filterwarnings

from sweep.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

LOOPBACK = "127.0.0.1"
ADDRESS = f"{LOOPBACK}:8787"  # Dask takes a free port if its usual one is in use
# Only those that the pages need: no metrics, JSON or proxy to the workers.
_ROUTES = ["distributed.http.scheduler.info", "distributed.http.statics"]


def check_bokeh() -> None:
    if not find_spec("bokeh"):
        raise InputError("The dashboard needs bokeh, which the extra `dashboard` installs: pip install '.[dashboard]'.")


@contextmanager
def serving_pages() -> Iterator[None]:
    """For the time in which a scheduler with a dashboard starts."""
    import dask

    with dask.config.set({"distributed.scheduler.http.routes": list(_ROUTES)}), catch_warnings():
        filterwarnings("ignore", r"Port \d+ is already in use")
        yield


def port_of(client: "Client") -> int:
    return int(client.scheduler_info()["services"]["dashboard"])


def announcement(port: int, machines: str = "this machine") -> str:
    return f"Dashboard: http://{LOOPBACK}:{port}/status (until the run ends; every user of {machines} can open it)"


def announcement_of_existing(client: "Client") -> str:
    if "dashboard" not in client.scheduler_info()["services"]:
        return "This cluster was started without a dashboard, and a run cannot add one."
    return f"Dashboard: {client.dashboard_link} (the cluster's own, if it was started with one)"
