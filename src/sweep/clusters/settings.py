"""What `--cluster` may be. It is read and checked with nothing started and nothing connected."""

import json
import os
import re
import shutil
import ssl
from dataclasses import MISSING, dataclass, field, fields, replace
from importlib.util import find_spec
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, TypeVar, get_args
from urllib.parse import urlsplit

import psutil
from dask.utils import parse_bytes
from distributed import Security

from sweep.errors import InputError, choices
from sweep.spec.load import read_toml
from sweep.spec.model import shown

_MOST_PROCESSES = 1_000_000
_LONGEST_USELESS_SECONDS = 120  # of a job; whoever writes such a number means minutes
_LEAST_MEMORY = 200e6  # for each worker, which has to load NumPy, Numba and scikit-learn


@dataclass(frozen=True, kw_only=True)
class Existing:
    address: str | None = None
    scheduler_file: Path | None = None
    ca_file: Path | None = None
    cert: Path | None = None
    key: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Local:
    workers: int | None = None


@dataclass(frozen=True, kw_only=True)
class Launched:
    cores: int  # single-threaded workers in each job, or on each host
    python: str | None = None
    interface: str | None = None
    local_directory: str | None = None
    scheduler_host: str | None = None
    scheduler_port: int | None = None
    tls: bool = True


@dataclass(frozen=True, kw_only=True)
class Ssh(Launched):
    hosts: list[str]
    memory: str | None = None
    user: str | None = None
    port: int | None = None
    key_file: Path | None = None
    known_hosts: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Batch(Launched):
    system: ClassVar[str]
    commands: ClassVar[tuple[str, ...]]

    memory: str
    walltime: str
    jobs: int = 1
    queue: str | None = None
    account: str | None = None
    job_extra_directives: list[str] = field(default_factory=list)
    job_directives_skip: list[str] = field(default_factory=list)
    job_script_prologue: list[str] = field(default_factory=list)
    log_directory: Path = field(default_factory=lambda: Path("sweep-logs").absolute())


@dataclass(frozen=True, kw_only=True)
class Slurm(Batch):
    system = "SLURM"
    commands = ("sbatch", "squeue", "scancel")


@dataclass(frozen=True, kw_only=True)
class Pbs(Batch):
    system = "PBS"
    commands = ("qsub", "qstat", "qdel")

    resource_spec: str | None = None


@dataclass(frozen=True, kw_only=True)
class Sge(Batch):
    system = "SGE"
    commands = ("qsub", "qstat", "qdel")

    resource_spec: str | None = None


ClusterSettings = Existing | Local | Ssh | Batch
LAUNCHERS: dict[str, type[ClusterSettings]] = {"local": Local, "ssh": Ssh, "slurm": Slurm, "pbs": Pbs, "sge": Sge}
SomeSettings = TypeVar("SomeSettings", bound=ClusterSettings)


def read_cluster(cluster: str | os.PathLike[str]) -> ClusterSettings:
    if not isinstance(cluster, str | os.PathLike):
        raise InputError(
            f"cluster should be an address or a path, not a {type(cluster).__name__}. "
            "For a Dask cluster object, pass client=Client(cluster)."
        )
    text = os.fspath(cluster)
    path = Path(text).expanduser()
    if "://" in text or (re.fullmatch(r"[^/]+:\d+", text) and not path.exists()):
        return Existing(address=_address(text))
    if not path.is_file():
        beside = [str(file) for file in sorted(path.parent.glob("*")) if file.suffix in (".toml", ".json")]
        near = choices(path, beside).partition("Allowed")[0]
        raise InputError(
            f"The cluster {text!r} is no file. {near}Give an address (tcp://HOST:PORT or tls://HOST:PORT), "
            "a scheduler file, or a TOML cluster file."
        )
    if path.suffix.lower() != ".toml":
        return Existing(address=_scheduler_file(path))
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
            typos = [
                f"Is {key!r} meant to be {wanted!r}? "
                for wanted in ("launcher", "address", "scheduler_file")
                for key in content
                if "Did you mean" in choices(key, [wanted]) and not key.endswith(("_host", "_port", "key_file"))
            ]
            raise InputError(
                f"launcher is missing. {''.join(typos[:1])}Give launcher ({', '.join(LAUNCHERS)}) to start a "
                "cluster, or address or scheduler_file to use one that exists."
            )
        return _existing(_settings(Existing, content, folder))
    launcher = content.pop("launcher")
    if not isinstance(launcher, str) or launcher not in LAUNCHERS:
        raise InputError(f"launcher = {shown(launcher)}: not allowed. {choices(launcher, LAUNCHERS)}")
    settings = _settings(LAUNCHERS[launcher], content, folder)
    if isinstance(settings, Ssh | Batch) and settings.memory is not None:
        _check_memory(settings.memory, settings.cores)
    if isinstance(settings, Ssh):
        if not settings.hosts:
            raise InputError("hosts = []: should not be empty.")
        settings = replace(settings, hosts=[host.strip("[]") for host in settings.hosts])
    if isinstance(settings, Batch):
        settings = replace(settings, walltime=_walltime(settings))
        if re.search(r"\s", str(settings.log_directory)):
            raise InputError(
                f"log_directory = {shown(settings.log_directory)}: a job's header cannot hold a path with spaces. "
                "Set log_directory to another folder."
            )
    return settings


def _walltime(settings: Batch) -> str:
    """In a spelling that the batch system knows. SLURM has the most, and reads a bare number as minutes."""
    given = f"walltime = {shown(settings.walltime)}"
    if not (parts := re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9}(?::\d{1,9}){0,2})", settings.walltime)):
        raise InputError(f'{given}: should be written as "HH:MM:SS".')
    if isinstance(settings, Slurm):
        return settings.walltime
    days, numbers = parts[1], [int(number) for number in parts[2].split(":")]
    if not days and len(numbers) == 1 and numbers[0] <= _LONGEST_USELESS_SECONDS:
        raise InputError(
            f'{given}: {settings.system} reads a bare number as seconds, too few for any work. Write it as "HH:MM:SS".'
        )
    hours, minutes, seconds = [*numbers, 0, 0][:3] if days else [0, 0, *numbers][-3:]
    minutes, seconds = divmod(((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + seconds, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


def _existing(settings: Existing) -> Existing:
    if settings.address and settings.scheduler_file:
        raise InputError("Give either address or scheduler_file.")
    address = _scheduler_file(settings.scheduler_file) if settings.scheduler_file else _address(settings.address or "")
    if (settings.ca_file or settings.cert or settings.key) and not address.startswith("tls://"):
        raise InputError(f"Certificates are given, but {address} is not encrypted. Did you mean tls://?")
    return replace(settings, address=address)


def _check_memory(memory: str, cores: int) -> None:
    try:
        size = parse_bytes(memory)
    except (ValueError, IndexError, OverflowError):
        raise InputError(f'memory = {shown(memory)}: should be a size, such as "16 GB".') from None
    if size / cores < _LEAST_MEMORY:
        raise InputError(
            f"memory = {shown(memory)}: too little for cores = {cores}. It is shared by that many workers, "
            f'and each needs {_LEAST_MEMORY / 1e6:.0f} MB to start. Write it with a unit, as in "16 GB".'
        )


def _settings(kind: type[SomeSettings], content: dict[str, Any], folder: Path) -> SomeSettings:
    keys = {declared.name: declared for declared in fields(kind)}
    for key, value in content.items():
        if key not in keys:
            raise InputError(f"{key} = {shown(value)}: unknown key. {choices(key, keys)}")
    values = {key: _value(key, value, keys[key].type, folder) for key, value in content.items()}
    for key, declared in keys.items():
        if key not in content and declared.default is MISSING and declared.default_factory is MISSING:
            raise InputError(f"{key} is missing.")
    return kind(**values)


def _value(key: str, value: Any, annotation: Any, folder: Path) -> Any:
    kind = get_args(annotation)[0] if isinstance(annotation, UnionType) else annotation

    def require(holds: bool, what: str) -> None:
        if not holds:
            raise InputError(f"{key} = {shown(value)}: {what}.")

    if kind is bool:
        require(isinstance(value, bool), "should be true or false")
    elif kind is int:
        require(type(value) is int and value >= 1, "should be a whole number, at least 1")
        most = 65535 if key.endswith("port") else _MOST_PROCESSES
        require(value <= most, f"should be at most {most}")
    elif kind == list[str]:
        items = value if isinstance(value, list) else [value]
        require(all(isinstance(item, str) and item.strip() for item in items), "should be a list of texts in quotes")
        return items
    else:
        require(isinstance(value, str), "should be text in quotes")
        require(bool(value.strip()), "should not be empty")
        if kind is Path:
            path = folder / Path(value).expanduser()
            require(key == "log_directory" or path.is_file(), f"there is no file {path}")
            return path
    return value


def check_requirements(settings: ClusterSettings) -> None:
    """Refuse a cluster for which this machine lacks a certificate, a package, a command or an interface."""
    if isinstance(settings, Existing):
        client_security(settings)
    elif isinstance(settings, Ssh):
        _check_extra("ssh", "asyncssh")
    elif isinstance(settings, Batch):
        _check_extra("jobqueue", "dask_jobqueue")
        if settings.tls:
            _check_extra("jobqueue", "cryptography")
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
