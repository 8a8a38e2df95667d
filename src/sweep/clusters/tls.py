"""Who can reach a cluster: its addresses and certificates, and a warning where there are none."""

import ipaddress
from datetime import UTC, datetime
from urllib.parse import urlsplit

from distributed import Security

from sweep.errors import warn


def new_pem() -> str:
    """A key and a certificate for one run. Only those who hold them can join its cluster."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=sweep")
    # Valid at any time, since the hosts' clocks may differ. Nothing trusts it once the run has ended.
    ever = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *ever)
    pem = serialization.Encoding.PEM
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (certificate + private).decode()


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


def bracketed(host: str) -> str:
    """As an address needs an IPv6 host."""
    return f"[{host}]" if host.count(":") > 1 and "[" not in host else host


def is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
