"""A cluster that someone else started, and that goes on running."""

import asyncio
import socket
import ssl
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from urllib.parse import urlsplit

from distributed import Client, Security
from distributed.comm.core import connect

from sweep.clusters.base import Cluster, Notify, dask_silenced
from sweep.clusters.dashboard import announcement_of_existing
from sweep.clusters.remote.monitoring import MonitoredCluster
from sweep.clusters.settings import Existing, client_security
from sweep.clusters.tls import warn_if_open
from sweep.errors import RunError

_CONNECT_SECONDS = 4
_ANSWER_SECONDS = 6


@contextmanager
def existing_cluster(
    given: Client | Existing, packages: Mapping[str, str], notify: Notify, dashboard: bool = False
) -> Iterator[Cluster]:
    """A caller's client stays open."""
    opened = nullcontext(given) if isinstance(given, Client) else connected(str(given.address), client_security(given))
    with opened as client, closing(MonitoredCluster(client, packages, notify)) as cluster:
        if client is given:
            warn_if_open(cluster.address)
        if dashboard:
            cluster.dashboard = announcement_of_existing(client)
        yield cluster


@contextmanager
def connected(address: str, security: Security) -> Iterator[Client]:
    warn_if_open(address)
    with dask_silenced():
        try:
            # In a thread, since a notebook's own has an event loop already.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(asyncio.run, _check_scheduler_answers(address, security)).result()
            client = Client(address, security=security, set_as_default=False)
        except Exception as error:  # what answers on a wrong port can fail Dask's parser in any way
            raise RunError(f"Cannot reach a Dask scheduler at {address}: {_reason(address, error)}.") from error
        with closing(client):
            yield client


async def _check_scheduler_answers(address: str, security: Security) -> None:
    """A Client would wait forever on a port that accepts the connection and then says nothing."""
    async with asyncio.timeout(_ANSWER_SECONDS):
        comm = await connect(address, timeout=_CONNECT_SECONDS, **security.get_connection_args("client"))
        try:
            await comm.write({"op": "identity", "reply": True})
            identity = await comm.read()
        finally:
            comm.abort()
    if "workers" not in identity:
        raise ValueError(f"a {identity['type']} answered")


def _reason(address: str, error: BaseException) -> str:
    causes = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(cause)
    if isinstance(error, ImportError):
        return f"its Python packages are incompatible with this machine's. {error}"
    if refusal := next((cause for cause in causes if isinstance(cause, ssl.SSLCertVerificationError)), None):
        if "not yet valid" in str(refusal):
            return "its certificate is not yet valid by this machine's clock, which may be behind"
        return "its certificate has expired, or is not signed by our ca_file"
    # Dask reports most failures to connect as a timeout, so the system is asked itself.
    parts = urlsplit(address)
    try:
        socket.create_connection((parts.hostname, parts.port or 0), timeout=1).close()
    except ConnectionRefusedError:
        return "nothing listens there"
    except (socket.gaierror, UnicodeError):
        return "the host's name is unknown"
    except OSError as failure:
        return f"{failure.strerror or 'no answer'}. Check the address, and that a firewall lets it through"
    if isinstance(error, TimeoutError):
        return "the port is open, but gives no answer. Check the port"
    if address.startswith("tls://"):
        return "the connection was closed. Check that it is a scheduler with TLS, and that it trusts our certificate"
    return "the connection was closed. Check that it is a scheduler, and use tls:// if it has TLS"
