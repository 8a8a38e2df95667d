"""OpenML and PMLB on a loopback port, with the addresses and answers of OpenML's REST API and PMLB's repository."""

import gzip
import hashlib
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

API = "/api/v1/json"
CLOSED_PORT = "http://127.0.0.1:9"
BUSY = json.dumps({"error": {"code": "107", "message": "Database connection error"}}).encode()
NO_RESULTS = json.dumps({"error": {"code": "372", "message": "No results"}}).encode()


def arff(attributes, rows):
    header = [f"@attribute {attribute}" for attribute in attributes]
    return "\n".join(["% made up", "@relation test", *header, "@data", *rows, ""])


def flowers(shift=0, n_rows=20):
    rows = [f"{i + shift},{i % 3}.5,{'ab'[i % 2]}" for i in range(n_rows)]
    return arff(["length numeric", "width real", "class {a,b}"], rows)


def lone_if_one(values):
    return values[0] if len(values) == 1 else values


class Repositories:
    def __init__(self):
        self.bodies = {}  # by path
        self.redirects = {}
        self.statuses = {}
        self.cut_off = set()
        self.busy = {}  # by path, the statuses of the next answers
        self.before_answer = lambda path: None
        self.compresses = True
        self.requests = []
        self.sets = {}

    def answer(self, question, content):
        self.bodies[f"{API}/{question}"] = json.dumps(content).encode()

    def add_set(self, number, name, text, targets=("class",), ignored=(), row_id=None, n_rows=None, **about):
        """Returns the path of its file."""
        path = f"/data/v1/download/{number}/{name}.arff"
        self.bodies[path] = text.encode()
        self.sets[number] = about = {
            "id": str(number),
            "name": name,
            "version": "1",
            "description": "Made up.",
            "format": "ARFF",
            "licence": "Public",
            "url": f"https://api.openml.org{path}",
            "default_target_attribute": ",".join(targets),
            "status": "active",
            "md5_checksum": hashlib.md5(text.encode()).hexdigest(),
        } | about
        features = [
            {
                "index": str(i),
                "name": column,
                "data_type": "nominal" if kind[0] == "{" else kind if kind in ("string", "date") else "numeric",
                "is_target": json.dumps(column in targets),
                "is_ignore": json.dumps(column in ignored),
                "is_row_identifier": json.dumps(column == row_id),
                "number_of_missing_values": "0",
            }
            | ({"nominal_value": re.findall(r"'[^']*'|[^,{}]+", kind)} if kind[0] == "{" else {})
            for i, (column, kind) in enumerate(re.findall(r"@attribute (\S+) (.+)", text))
        ]
        size = {
            "name": "NumberOfInstances",
            "value": f"{n_rows or len(text.partition('@data')[2].strip().splitlines())}.0",
        }
        self.answer(f"data/{number}", {"data_set_description": about})
        self.answer(f"data/features/{number}", {"data_features": {"feature": features}})
        self.answer(f"data/qualities/{number}", {"data_qualities": {"quality": [size]}})
        return path

    def add_suite(self, alias, tasks):
        """`tasks` has for each task's id the dataset's id, the target and the kind of task."""
        ids = {"data": {"data_id": lone_if_one([str(task[0]) for task in tasks.values()])}}
        ids["tasks"] = {"task_id": lone_if_one(list(map(str, tasks)))}
        self.answer(f"study/{alias}", {"study": {"main_entity_type": "task", **ids}})
        for number, (data_id, target, kind) in tasks.items():
            data = {"name": "source_data", "data_set": {"data_set_id": str(data_id), "target_feature": target}}
            inputs = [data, {"name": "cost_matrix", "cost_matrix": []}]
            self.answer(f"task/{number}", {"task": {"task_type": f"Supervised {kind}", "input": inputs}})

    def add_pmlb(self, name, text, metadata):
        """Returns the path to which Git LFS redirects."""
        self.bodies[f"/datasets/{name}/metadata.yaml"] = metadata.encode()
        self.redirects[f"/datasets/{name}/{name}.tsv.gz"] = path = f"/media/{name}.tsv.gz"
        self.bodies[path] = gzip.compress(text.encode())
        return path

    def _listing(self, path):
        if asked := re.fullmatch(
            rf"{API}/data/list/data_name/([^/]+)/limit/2(?:/data_version/(\d+))?(?:/status/(\w+))?/?", path
        ):
            found = [
                {"did": number, "name": about["name"], "version": int(about["version"]), "status": about["status"]}
                for number, about in sorted(self.sets.items())
                if about["name"].lower() == asked[1]
                and asked[2] in (None, about["version"])
                and about["status"] == (asked[3] or "active")
            ]
            return json.dumps({"data": {"dataset": found[:2]}}).encode() if found else None
        return None

    def respond(self, handler):
        path = handler.path
        self.requests.append(path)
        self.before_answer(path)
        status, body, headers = self.statuses.get(path, 200), self.bodies.get(path) or self._listing(path), {}
        if self.busy.get(path):
            status, body = self.busy[path].pop(), BUSY
        elif path in self.redirects:
            status, body, headers = 302, b"", {"Location": self.redirects[path]}
        elif body is None:
            status, body = (412, NO_RESULTS) if path.startswith(API) else (404, b"Not Found")
        elif self.compresses and "gzip" in handler.headers.get("Accept-Encoding", ""):
            body, headers = gzip.compress(body, 1), {"Content-Encoding": "gzip"}
        handler.send_response(status)
        for header in (headers | {"Content-Length": str(len(body))}).items():
            handler.send_header(*header)
        handler.end_headers()
        handler.wfile.write(body[: len(body) // 2] if path in self.cut_off else body)


@contextmanager
def serving(port=0) -> Iterator[tuple[Repositories, str]]:
    repositories = Repositories()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            repositories.respond(self)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield repositories, f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
