"""SeaweedFS on loopback, and a relay in front of it that can misbehave."""

import http.client
import json
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

from tests.support import until

KEY, SECRET, READER_KEY = "KEYOFTHETESTS", "secret-of-the-tests", "KEYOFTHEREADER"
# The relay drops headers that are signed, so its bucket takes unsigned requests.
BUCKET, OPEN_BUCKET = "cubes", "open"
IDENTITIES = [
    {"name": "writer", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]},
    {"name": "reader", "credentials": [{"accessKey": READER_KEY, "secretKey": SECRET}], "actions": ["Read", "List"]},
    {"name": "anonymous", "actions": [f"{action}:{OPEN_BUCKET}" for action in ("Read", "Write", "List")]},
]


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [bound.getsockname()[1] for bound in sockets]


class Seaweed:
    def __init__(self, process, log, port):
        self._process, self._log = process, log
        self.port, self.endpoint = port, f"http://127.0.0.1:{port}"
        once = Config(retries={"total_max_attempts": 1}, proxies={})
        self.client = Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=once,
        )
        self._knocking = threading.Thread(target=self._knock, daemon=True)
        self._knocking.start()

    def _knock(self):
        """It is the first write that makes the server prepare its volumes."""
        until(lambda: self._process.poll() is not None or self.takes_writes())

    def ready(self):
        self._knocking.join()
        assert self._process.poll() is None and self.takes_writes(), self._log.read_text()
        assert {link.laddr.ip for link in self._process.net_connections() if link.status == "LISTEN"} == {"127.0.0.1"}
        return self

    def objects(self, store):
        """The ETag of every key that starts like the store."""
        bucket, prefix = store.removeprefix("s3://").split("/", 1)
        listed = self.client.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])
        return {item["Key"]: item["ETag"] for item in listed}

    def takes_writes(self):
        try:
            for bucket in (BUCKET, OPEN_BUCKET):
                if bucket not in [listed["Name"] for listed in self.client.list_buckets()["Buckets"]]:
                    self.client.create_bucket(Bucket=bucket)
                self.client.put_object(Bucket=bucket, Key="ready", Body=b"ready")
        except (BotoCoreError, ClientError):
            return False
        return True


@contextmanager
def seaweed(folder):
    servers = ("s3", "master", "volume", "filer")
    names = [f"{server}.port{kind}" for server in servers for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    (folder / "identities.json").write_text(json.dumps({"identities": IDENTITIES}))
    options = ports | {
        **dict.fromkeys(("ip", "ip.bind", "s3.ip.bind"), "127.0.0.1"),
        "dir": ".",
        "s3.config": "identities.json",
        "s3.port.iceberg": 0,
        "s3.localSocket": "s3.sock",
        "filer.localSocket": "filer.sock",
        "master.telemetry": "false",
        "master.electionTimeout": "100ms",
        "master.heartbeatInterval": "20ms",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 32,
    }
    command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    with (folder / "log").open("w") as log:
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
    try:
        yield Seaweed(process, folder / "log", ports["s3.port"])
    finally:
        process.kill()
        process.wait()
        for server in servers:
            Path(f"/tmp/seaweedfs-{server}-grpc-{ports[f'{server}.port.grpc']}.sock").unlink(missing_ok=True)


def error_answer(status, code, message=""):
    return status, {}, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()


class Relay(ThreadingHTTPServer):
    """Hands each request to `meddle(request, forward)`, which returns the answer, or None to hang up."""

    def __init__(self, port, certificate=None, listener=None):
        """It listens on loopback, unless it is given a socket. `certificate` is a pair of files, for HTTPS."""
        super().__init__(("127.0.0.1", 0), _Request)
        if listener:
            self.socket.close()
            self.socket = listener
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        host, own_port = self.socket.getsockname()
        self.upstream, self.endpoint = port, f"{'https' if certificate else 'http'}://{host}:{own_port}"
        self.meddle, self.before_body = self.pass_on, lambda request: None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @staticmethod
    def pass_on(request, forward):
        return forward()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients get killed."""


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_expect_100(self):
        self.server.before_body(self)
        return super().handle_expect_100()

    def do_GET(self):
        body = self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        del self.headers["Authorization"], self.headers["Expect"]

        def forward():
            connection = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
            connection.request(self.command, self.path, body, dict(self.headers))
            response = connection.getresponse()
            answer = response.status, dict(response.getheaders()), response.read()
            connection.close()
            return answer

        if (answer := self.server.meddle(self, forward)) is None:
            self.close_connection = True
            return
        status, headers, content = answer
        self.send_response_only(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass
