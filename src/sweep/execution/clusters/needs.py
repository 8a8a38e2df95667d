"""What this machine must have for each kind of cluster."""

import shutil
import ssl
from importlib.util import find_spec

import psutil
from distributed import Security

from sweep.errors import InputError, choices
from sweep.execution.clusters.settings import Batch, Existing, Settings, Ssh


def check_needs(settings: Settings) -> None:
    if isinstance(settings, Existing):
        client_security(settings)
    elif isinstance(settings, Ssh):
        _check_extra("ssh", "asyncssh")
    elif isinstance(settings, Batch):
        _check_extra("jobqueue", "dask_jobqueue", *(["cryptography"] if settings.tls else []))
        for command in settings.commands:
            if not shutil.which(command):
                raise InputError(
                    f"{settings.system}'s command `{command}` is not on the PATH. "
                    "Run sweep on a machine that can submit jobs, such as a login node."
                )
        interfaces = psutil.net_if_addrs()
        if settings.interface and not settings.scheduler_host and settings.interface not in interfaces:
            raise InputError(
                f'interface = "{settings.interface}": this machine has none of that name. '
                f"{choices(settings.interface, interfaces)} If only the nodes have it, set scheduler_host too."
            )


def _check_extra(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise InputError(
                f"This launcher needs the package {module.replace('_', '-')}. "
                f"Install the extra {extra!r}: in sweep's folder, pip install '.[{extra}]'"
            )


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
