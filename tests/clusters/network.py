"""Hosts in network namespaces on one bridge, 50 ms apart."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.conftest import needs

PATH = f"{os.environ['PATH']}:/usr/sbin"
LINK_SECONDS = 0.025  # a packet crosses two links


class Namespace:
    """With its own network, mounts and host name. `inside` goes before a command."""

    def __init__(self, spawn, name="localhost"):
        for command in ("ip", "unshare", "nsenter"):
            needs(shutil.which(command, path=PATH), f"{command} is not installed")
        needs(not subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode, "namespaces need root")
        script = f"hostname {name} && ip link set lo up && echo up && exec sleep 1h"
        holder = spawn("unshare", "--net", "--mount", "--uts", "sh", "-c", script, env={"PATH": PATH})
        holder.says("up\n")
        self.pid = holder.pid
        self.inside = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", "env", f"PATH={PATH}"]

    def run(self, script):
        done = subprocess.run([*self.inside, "sh", "-ec", script], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def runs(self, process):
        return Path(f"/proc/{process.pid}/ns/net").samefile(f"/proc/{self.pid}/ns/net")


class Network:
    def __init__(self, spawn, private):
        """Only the driver's host sees what is in the folder `private`."""
        self._spawn, self._private, self._n_hosts = spawn, private, 0
        self.switch = Namespace(spawn)
        self.switch.run("ip link add bridge0 type bridge; ip link set bridge0 up")

    def host(self, address, is_driver=False):
        self._n_hosts += 1
        host = Namespace(self._spawn, f"host{self._n_hosts}")
        host.address, host.port = address, f"port{self._n_hosts}"
        link = Path(__file__).with_name("slow_link.py")
        self._spawn(*self.switch.inside, sys.executable, "-I", link, host.port, "eth0", LINK_SECONDS).says("linked")
        self.switch.run(f"ip link set eth0 netns {host.pid}; ip link set {host.port} master bridge0 up")
        prefix = "64 nodad" if ":" in address else "24"
        host.run(f"ip address add dev eth0 {address}/{prefix}; ip link set eth0 up")
        if is_driver:
            host.inside += ["env", f"--chdir={self._private}"]  # entering other mounts leaves the working directory
        else:
            host.run(f"mount -t tmpfs hidden {self._private}")
        return host

    def cut_off(self, host):
        """Its packets vanish, and neither end is told."""
        self.switch.run(f"ip link set {host.port} nomaster")

    def reconnect(self, host):
        self.switch.run(f"ip link set {host.port} master bridge0")


def clock_off_by(minutes, folder):
    """The environment of a process whose clock is wrong."""
    needs(shutil.which("cc"), "no C compiler is installed")
    library, source = folder / f"clock{minutes}.so", Path(__file__).with_name("wrong_clock.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    env = {"LD_PRELOAD": str(library), "CLOCK_ERROR": str(60 * minutes)}
    shown = subprocess.run(
        [sys.executable, "-IS", "-c", "import time; print(time.time())"], env=env, capture_output=True
    )
    assert round((float(shown.stdout) - time.time()) / 60) == minutes
    return env
