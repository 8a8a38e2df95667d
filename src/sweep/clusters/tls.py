"""Who can reach a cluster: certificates, and a warning where there are none."""

import ipaddress
from urllib.parse import urlsplit

from distributed import Security

from sweep.errors import warn


def new_pem() -> str:
    """A key and a certificate for one run. Only those who hold them can join its cluster."""
    temporary = Security.temporary()
    return f"{temporary.tls_ca_file}{temporary.tls_client_key}"


def security_of(pem: str | None) -> Security:
    """The same certificate in every role. Without one, plain TCP, whatever Dask's settings say."""
    if pem is None:
        return Security(require_encryption=False)
    certificate = pem[: pem.index("-----BEGIN PRIVATE KEY")]
    roles = {f"tls_{role}_{part}": pem for role in ("client", "scheduler", "worker") for part in ("cert", "key")}
    return Security(require_encryption=True, tls_ca_file=certificate, **roles)


def warn_if_open(address: str) -> None:
    if address.startswith("tcp://") and not is_loopback(address):
        warn(f"{address} is plain TCP: whoever can reach it can read your data and run code there. Use TLS.")


def is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
