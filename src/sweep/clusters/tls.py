"""Who can reach a cluster: certificates, and a warning where there are none."""

import ipaddress
import ssl
from urllib.parse import urlsplit

from distributed import Security

from sweep.clusters.settings import Existing
from sweep.errors import InputError, warn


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


def client_security(settings: Existing) -> Security:
    """Dask's own TLS settings, overridden by the cluster file's."""
    given = {"tls_ca_file": settings.ca_file, "tls_client_cert": settings.cert, "tls_client_key": settings.key}
    security = Security(**{name: str(path) for name, path in given.items() if path})
    if not str(settings.address).startswith("tls://"):
        if security.require_encryption:
            raise InputError(f"Dask's settings require encryption, and {settings.address} has none. Use tls://.")
        return security
    try:
        context = security.get_connection_args("client")["ssl_context"]
    except OSError as error:
        why = (
            "they are not PEM files, or the key is not the certificate's" if isinstance(error, ssl.SSLError) else error
        )
        raise InputError(f"Cannot load the certificates for {settings.address}: {why}.") from None
    if context is None:
        raise InputError(
            f"{settings.address} needs certificates. Give ca_file, cert and key in a cluster file, or set "
            "distributed.comm.tls.ca-file, .client.cert and .client.key in Dask's configuration."
        )
    return security


def warn_if_open(address: str) -> None:
    if address.startswith("tcp://") and not is_loopback(address):
        warn(f"{address} is plain TCP: whoever can reach it can read your data and run code there. Use TLS.")


def is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
