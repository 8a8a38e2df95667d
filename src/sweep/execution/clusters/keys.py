"""A key and a certificate that last for one run. Only those who hold them can join the cluster."""

from distributed import Security


def new_pem() -> str:
    temporary = Security.temporary()
    return f"{temporary.tls_ca_file}{temporary.tls_client_key}"


def security_of(pem: str | None) -> Security:
    """The same certificate in every role. Without one, plain TCP, whatever Dask's settings say."""
    if pem is None:
        return Security(require_encryption=False)
    certificate = pem[: pem.index("-----BEGIN PRIVATE KEY")]
    roles = {f"tls_{role}_{part}": pem for role in ("client", "scheduler", "worker") for part in ("cert", "key")}
    return Security(require_encryption=True, tls_ca_file=certificate, **roles)
