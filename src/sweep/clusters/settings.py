"""What `--cluster` may be. It is read and checked with nothing started and nothing connected."""

import json
import os
import re
import shutil
import ssl
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import urlsplit

import psutil
from dask.utils import parse_bytes
from distributed import Security
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from sweep.clusters.gpus import granted_gpus
from sweep.errors import InputError, choices, near_miss
from sweep.spec.load import read_toml
from sweep.spec.model import OneOrMore, StrictModel, ZeroOrMore, shown, validated

_LONGEST_USELESS_SECONDS = 120  # of a job; whoever writes such a number means minutes
_LEAST_MEMORY = 200e6  # for each worker, which has to load NumPy, Numba and scikit-learn


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("should be text in quotes")
    if not value.strip():
        raise ValueError("should not be empty")
    return value


def _beside_cluster_file(value: object, info: ValidationInfo) -> Path:
    return Path(info.context or "") / Path(_text(value)).expanduser()


def _existing_file(value: object, info: ValidationInfo) -> Path:
    if not (path := _beside_cluster_file(value, info)).is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _enough_for_cores(memory: str, info: ValidationInfo) -> str:
    try:
        size, cores = parse_bytes(memory), info.data.get("cores", 1)
    except (ValueError, IndexError, OverflowError):
        raise ValueError('should be a size, such as "16 GB"') from None
    if size / cores < _LEAST_MEMORY:
        raise ValueError(
            f"too little for cores = {cores}. It is shared by that many workers, "
            f'and each needs {_LEAST_MEMORY / 1e6:.0f} MB to start. Write it with a unit, as in "16 GB"'
        )
    return memory


Text = Annotated[str, BeforeValidator(_text)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Port = Annotated[int, Field(ge=1, le=65535)]
Folder = Annotated[Path, BeforeValidator(_beside_cluster_file)]
File = Annotated[Path, BeforeValidator(_existing_file)]
Memory = Annotated[Text, AfterValidator(_enough_for_cores)]


class _Settings(StrictModel):
    model_config = ConfigDict(defer_build=True)  # a run needs one kind


class Existing(_Settings):
    address: Text | None = None
    scheduler_file: File | None = None
    ca_file: File | None = None
    cert: File | None = None
    key: File | None = None

    @model_validator(mode="after")
    def _with_address(self) -> Self:
        if self.address and self.scheduler_file:
            raise InputError("Give either address or scheduler_file.")
        self.address = _scheduler_file(self.scheduler_file) if self.scheduler_file else _address(self.address or "")
        if (self.ca_file or self.cert or self.key) and not self.address.startswith("tls://"):
            raise InputError(f"Certificates are given, but {self.address} is not encrypted. Did you mean tls://?")
        return self


class Local(_Settings):
    workers: Count | None = None
    gpus: Count | None = None


class Launched(_Settings):
    cores: Count  # single-threaded workers in each job, or on each host
    gpus: Count | None = None  # likewise
    python: Text | None = None
    interface: Text | None = None
    local_directory: Text | None = None
    scheduler_host: Text | None = None
    scheduler_port: Port | None = None
    tls: bool = True


class Ssh(Launched):
    hosts: OneOrMore[Annotated[Text, AfterValidator(lambda host: host.strip("[]"))]]
    memory: Memory | None = None
    user: Text | None = None
    port: Port | None = None
    key_file: File | None = None
    known_hosts: File | None = None


class Batch(Launched):
    system: ClassVar[str]
    commands: ClassVar[tuple[str, ...]]

    memory: Memory
    walltime: Text
    jobs: Count = 1
    queue: Text | None = None
    account: Text | None = None
    job_extra_directives: ZeroOrMore[Text] = Field(default_factory=list)
    job_directives_skip: ZeroOrMore[Text] = Field(default_factory=list)
    job_script_prologue: ZeroOrMore[Text] = Field(default_factory=list)
    log_directory: Folder = Field(default_factory=lambda: Path("sweep-logs").absolute())

    @field_validator("walltime")
    @classmethod
    def _as_the_system_spells_it(cls, walltime: str) -> str:
        if not re.fullmatch(r"(\d{1,9}-)?\d{1,9}(:\d{1,9}){0,2}", walltime):
            raise ValueError('should be written as "HH:MM:SS"')
        if cls is Slurm:
            return walltime
        if walltime.isdigit() and int(walltime) <= _LONGEST_USELESS_SECONDS:
            raise ValueError(
                f'{cls.system} reads a bare number as seconds, too few for any work. Write it as "HH:MM:SS"'
            )
        minutes, seconds = divmod(_seconds(walltime), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"

    @property
    def seconds(self) -> int:
        """Of the wall time; 0 for no limit. Only SLURM's can be a bare number, which is of minutes."""
        return _seconds(self.walltime) * (60 if self.walltime.isdigit() else 1)


def _seconds(walltime: str) -> int:
    days, _, clock = walltime.rpartition("-")
    numbers = [int(number) for number in clock.split(":")]
    hours, minutes, seconds = [*numbers, 0, 0][:3] if days else [0, 0, *numbers][-3:]
    return ((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + seconds


class Slurm(Batch):
    system = "SLURM"
    commands = ("sbatch", "squeue", "scancel")


class Pbs(Batch):
    system = "PBS"
    commands = ("qsub", "qstat", "qdel")

    resource_spec: Text | None = None


class Sge(Batch):
    system = "SGE"
    commands = ("qsub", "qstat", "qdel")

    resource_spec: Text | None = None


ClusterSettings = Existing | Local | Ssh | Batch
LAUNCHERS: dict[str, type[ClusterSettings]] = {"local": Local, "ssh": Ssh, "slurm": Slurm, "pbs": Pbs, "sge": Sge}


def read_cluster(cluster: str | os.PathLike[str]) -> ClusterSettings:
    if not isinstance(cluster, str | os.PathLike):
        raise InputError(
            f"cluster should be an address or a path, not a {type(cluster).__name__}. "
            "For a Dask cluster object, pass client=Client(cluster)."
        )
    text = os.fspath(cluster)
    path = Path(text).expanduser()
    if "://" in text or (re.fullmatch(r"[^/]+:\d+", text) and not path.exists()):
        return Existing.model_construct(address=_address(text))
    if not path.is_file():
        beside = [str(file) for file in sorted(path.parent.glob("*")) if file.suffix in (".toml", ".json")]
        cause = f"The cluster {text!r} is no file. {near_miss(path, beside)}".rstrip()
        raise InputError(
            f"{cause} Give an address (tcp://HOST:PORT or tls://HOST:PORT), a scheduler file, or a TOML cluster file."
        )
    if path.suffix.lower() != ".toml":
        return Existing.model_construct(address=_scheduler_file(path))
    content = read_toml(path)
    try:
        return _parse(content, path.absolute().parent)
    except InputError as error:
        raise InputError(f"{text}: {error}") from None


def _address(text: str) -> str:
    address = text if "://" in text else f"tcp://{text}"
    scheme = address.partition("://")[0]
    if scheme not in ("tcp", "tls"):
        raise InputError(f"{text}: the protocol {scheme!r} is not supported. {choices(scheme, ['tcp', 'tls'])}")
    try:
        parts = urlsplit(address)
        if parts.hostname and parts.port and parts.path in ("", "/"):
            return f"{scheme}://{parts.netloc}"
    except ValueError:
        pass
    raise InputError(f"{text}: an address needs a host and a port, as in {scheme}://HOST:8786.")


def _scheduler_file(path: Path) -> str:
    try:
        address = str(json.loads(path.read_bytes())["address"])
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(
            f"{path} is not a scheduler file, which is JSON with an address, as `dask scheduler --scheduler-file` "
            "writes it. The name of a cluster file ends in .toml."
        ) from None
    return _address(address)


def _parse(content: dict[str, Any], folder: Path) -> ClusterSettings:
    if "launcher" not in content:
        if not content.keys() & {"address", "scheduler_file"}:
            raise InputError(
                f"launcher is missing. Give launcher ({', '.join(LAUNCHERS)}) to start a "
                "cluster, or address or scheduler_file to use one that exists."
            )
        return validated(Existing, content, folder)
    launcher = content.pop("launcher")
    if not isinstance(launcher, str) or launcher not in LAUNCHERS:
        raise InputError(f"launcher = {shown(launcher)}: not allowed. {choices(launcher, LAUNCHERS)}")
    return validated(LAUNCHERS[launcher], content, folder)


def check_requirements(settings: ClusterSettings) -> None:
    """Refuse a cluster for which this machine lacks a certificate, a GPU, a package, a command or an interface."""
    if isinstance(settings, Existing):
        client_security(settings)
    elif isinstance(settings, Local):
        granted_gpus(settings.gpus or 0)
    elif isinstance(settings, Ssh):
        _check_extra("ssh", "asyncssh")
    elif isinstance(settings, Batch):
        check_submitting(settings)
        if settings.tls:
            _check_extra("jobqueue", "cryptography")
        interfaces = psutil.net_if_addrs()
        if settings.interface and not settings.scheduler_host and settings.interface not in interfaces:
            raise InputError(
                f'interface = "{settings.interface}": this machine has none of that name. '
                f"{choices(settings.interface, interfaces)} If only the nodes have it, set scheduler_host too."
            )


def check_submitting(settings: Batch) -> None:
    _check_extra("jobqueue", "dask_jobqueue")
    for command in settings.commands:
        if not shutil.which(command):
            raise InputError(
                f"{settings.system}'s command `{command}` is not on the PATH. "
                "Run sweep on a machine that can submit jobs, such as a login node."
            )


def _check_extra(extra: str, module: str) -> None:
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
