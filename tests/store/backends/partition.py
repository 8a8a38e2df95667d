"""Two network namespaces on one wire: a driver's host, and the gateway to its S3 server."""

import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from tests.conftest import needs

GATEWAY, HOST = "192.0.2.1", "192.0.2.2"
_SEND_LISTENER = f"""
import socket
listener = socket.create_server(("{GATEWAY}", 0))
socket.send_fds(socket.socket(fileno=0), [b"."], [listener.fileno()])
"""


class Network:
    def __init__(self, gateway_pid, host_pid):
        self._at_gateway, self.on_host = (["nsenter", f"--net=/proc/{pid}/ns/net"] for pid in (gateway_pid, host_pid))
        _ip(self._at_gateway, f"link add wire type veth peer name wire netns {host_pid}")
        for inside, address in ((self._at_gateway, GATEWAY), (self.on_host, HOST)):
            for command in (f"address add {address}/24 dev wire", "link set wire up", "link set lo up"):
                _ip(inside, command)

    def listener(self):
        """A socket at the gateway's address, for this process to serve."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            subprocess.run([*self._at_gateway, sys.executable, "-c", _SEND_LISTENER], stdin=theirs, check=True)
            return socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])

    def cut(self):
        """The host's packets are lost without notice, so its kernel keeps sending them again."""
        _ip(self.on_host, f"neighbour replace {GATEWAY} lladdr 02:00:00:00:00:01 nud permanent dev wire")

    def heal(self):
        _ip(self.on_host, f"neighbour delete {GATEWAY} dev wire")


def _ip(inside, command):
    subprocess.run([*inside, "ip", *command.split()], check=True)


@contextmanager
def network():
    """The namespaces last as long as a process in each, which ends when its input is closed."""
    for command in ("ip", "unshare", "nsenter"):
        needs(shutil.which(command), f"{command} is not installed")
    needs(not subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode, "namespaces need root")
    command = ["unshare", "-n", "sh", "-c", "echo up && exec cat"]
    with ExitStack() as stack:
        keepers = [
            stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            for _ in range(2)
        ]
        assert [keeper.stdout.readline() for keeper in keepers] == [b"up\n"] * 2
        yield Network(*(keeper.pid for keeper in keepers))
