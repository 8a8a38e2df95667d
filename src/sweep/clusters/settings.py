"""What `--cluster` may be, and the keys that each kind of cluster file may have."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar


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
