"""Processes to watch, and a run that can be held half-way."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from importlib.util import find_spec
from pathlib import Path

import psutil
import xarray as xr
from platformdirs import user_cache_path

import sweep
from tests.conftest import needs
from tests.support import COMMAND, assert_same, ended, n_done, toml, until

SOURCE = Path(sweep.__file__).parents[1]
KERNEL_CACHE = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("sweep")


class Process(subprocess.Popen):
    log_file: Path

    @property
    def log(self):
        return self.log_file.read_text()

    def until(self, condition):
        """Wait for something that this process must live to see."""

        def check():
            ended = self.poll() is not None
            value = condition()
            assert value or not ended, self.log
            return value

        return until(check)

    def says(self, text):
        self.until(lambda: text in self.log)

    def ends(self, code):
        assert self.wait(120) == code, self.log
        assert "Traceback" not in self.log, self.log
        return self.log

    def descendants(self):
        return psutil.Process(self.pid).children(recursive=True)


class Gated:
    """gated.toml, whose first blocks finish and whose others wait until `open` is called."""

    def __init__(self, project, gate, client):
        self.project, self.gate, self.client = project, gate, client
        waiting = f'{{ learner = "own.First", name = "first", gate = "{gate}", free = 2 }}'
        algorithms = f'[{{ learner = "knn", selector = "random", k = 3 }}, {waiting}]'
        (project / "gated.toml").write_text(toml(algorithms=algorithms, noise='[{ model = "none" }]'))

    def run(self, spawn, cluster, store="cube.zarr", before=(), env=None, options=()):
        words = ("run", "gated.toml", "--store", store, "--cluster", cluster, *options)
        return spawn(*before, *COMMAND, *words, cwd=self.project, env=env)

    def held(self):
        """The live processes that are waiting at the gate."""
        fits = sorted((path.name.split("-") for path in self.gate.glob("*-*")), key=lambda fit: int(fit[1]))
        processes = []
        for pid in {int(pid) for pid, _ in fits[2:]}:
            with suppress(psutil.NoSuchProcess):
                processes.append(psutil.Process(pid))
        return alive(processes)

    def half_done(self):
        return self.held() and n_done("cube.zarr")

    def open(self):
        (self.gate / "open").touch()

    def assert_right(self):
        sweep.run("gated.toml", "undisturbed.zarr", self.client)
        assert not sweep.status("undisturbed.zarr")["failed"].any()
        assert_same("cube.zarr", "undisturbed.zarr")


class Sleepy:
    """sleepy.toml: two blocks, each of which sleeps for longer than a wall time."""

    MODULE = """
import os, time

class Model:
    def __init__(self, variant=0):
        self.variant = variant

    def fit(self, X, y):
        self.label = y[self.variant % len(y)]
        if fits := os.environ.get("FITS"):
            for event in ("began", "ended"):
                fit, age = f"{self.variant}/{X[:3].sum()}", time.time() - int(os.environ["STARTED"])
                with open(fits, "a") as log:
                    log.write(f"{event} {fit} {os.environ['ROUND']} {os.uname().nodename} {age}\\n")
                time.sleep(2 if event == "began" else 0)

    def predict(self, X):
        return [self.label] * len(X)
"""

    def __init__(self, project, fits, wall_seconds):
        self.fits, variants = fits, list(range(wall_seconds // 2 + 1))
        self.n_cells, self.prologue = 2 * len(variants), [f"export FITS={fits} ROUND=$$ STARTED=$sweep_started"]
        self.stops_after = wall_seconds * 5 / 6
        (project / "sleepy.py").write_text(self.MODULE)
        (project / "sleepy.toml").write_text(
            'datasets = [{ path = "kinds.csv", target = "kind" }]\nsplits = { kind = "kfold", folds = 2 }\n'
            f'algorithms = [{{ learner = "sleepy.Model", variant = {variants} }}]\n'
        )

    def events(self, kind):
        """Each is a fit, its job, and that job's host and age."""
        lines = self.fits.read_text().splitlines() if self.fits.exists() else []
        return [line.split()[1:] for line in lines if line.startswith(kind)]

    def assert_finished_in_rounds(self, store, client):
        """By two shards of one worker each."""
        began = self.events("began")
        last_job = {fit: job for fit, job, *_ in began}
        assert len(last_job) == self.n_cells and len({job for _, job, *_ in began}) >= 4
        assert len({(fit, job) for fit, job, *_ in began}) == len(began)
        # Only what was in progress when its job stopped is repeated. A cell ends a moment after its fit.
        repeated = [float(age) for fit, job, _, age in self.events("ended") if job != last_job[fit]]
        assert all(age > self.stops_after - 1 for age in repeated)
        status = sweep.status(store)
        assert status["done"].sum() == self.n_cells and not status.attrs["jobs"]
        assert not list(Path(store).glob("status/live-*"))
        assert (xr.open_zarr(store)["status"] == 1).all()
        sweep.run("sleepy.toml", "single.zarr", client)
        assert_same(store, "single.zarr")


class Sshd:
    """The keys of a host, a user and a stranger, and servers that admit the user."""

    def __init__(self, folder):
        self.program, self.folder = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin"), folder
        needs(self.program, "sshd is not installed")
        needs_module("asyncssh")
        import asyncssh

        for name in ("host", "user", "stranger"):
            key = asyncssh.generate_private_key("ssh-ed25519")
            (folder / name).touch(0o600)
            key.write_private_key(folder / name)
            key.write_public_key(folder / f"{name}.pub")
            (folder / f"{name}.known").write_text(f"* {key.export_public_key().decode()}")
        (folder / "tmp").mkdir()
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # which the system's service would make

    def start(self, spawn, address, port, before=(), env=None):
        folder = self.folder
        env = {"TMPDIR": folder / "tmp", "HOME": folder, "NUMBA_CACHE_DIR": KERNEL_CACHE} | (env or {})
        (config := folder / f"{address}.config").write_text(
            f"ListenAddress [{address}]:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
            "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"SetEnv {' '.join(f'{name}={value}' for name, value in env.items())}\n"
        )
        server = spawn(*before, self.program, "-D", "-e", "-f", config)
        server.says("Server listening")
        return server


def certify(folder):
    """As in docs/running.md."""
    needs(shutil.which("openssl"), "openssl is not installed")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=dask -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return {"ca_file": str(folder / "cert.pem"), "cert": str(folder / "cert.pem"), "key": str(folder / "key.pem")}


def alive(processes):
    return [process for process in processes if not ended(process)]


def gpus_seen(gated):
    """By each of the processes that run the user's code."""
    return sorted(process.environ()["CUDA_VISIBLE_DEVICES"] for process in gated.held())


def needs_module(name):
    needs(find_spec(name), f"{name} is not installed")


def listening(processes):
    """The host and port of each socket on which any of the processes listens."""
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found |= {tuple(link.laddr) for link in process.net_connections() if link.status == psutil.CONN_LISTEN}
    return found


def pages(processes):
    """For each of the processes' ports that speaks HTTP, what its site map lists besides itself."""
    found = []
    for host, port in listening(processes):
        with closing(HTTPConnection(host, port, timeout=60)) as connection, suppress(ConnectionError, HTTPException):
            connection.request("GET", "/sitemap.json")
            found.append(set(json.load(connection.getresponse())["paths"]) - {"/sitemap.json"})
    return found


def dashboard_of(driver):
    """The address that a run prints, once its status page is seen to answer."""
    address = driver.until(lambda: re.search(r"Dashboard: http://(127\.0\.0\.1):(\d+)/status", driver.log))
    host, port = address[1], int(address[2])
    with closing(HTTPConnection(host, port, timeout=60)) as connection:
        connection.request("GET", "/status")
        page = connection.getresponse()
        assert page.status == 200 and b"Bokeh" in page.read()
    return host, port


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def write_cluster(name, **keys):
    Path(name).write_text("".join(f"{key} = {json.dumps(value, default=os.fspath)}\n" for key, value in keys.items()))
    return name


def python_command():
    """For a shell that has not inherited our environment."""
    return shlex.join(["env", f"PYTHONPATH={SOURCE}", sys.executable])
