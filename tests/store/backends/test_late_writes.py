"""A driver loses touch with S3, and another takes over with --recompute and a new seed."""

import hashlib
import json
import os
import subprocess
import threading
import time
from itertools import count
from pathlib import Path

import pytest

import sweep
from sweep.store.backends import lease, s3
from sweep.store.backends.base import LOCK, ROOT
from sweep.store.backends.bucket import S3Object
from sweep.store.storage import Storage
from tests.store.backends.partition import network
from tests.store.harness import Sweep, done_cells
from tests.store.s3_servers import OPEN_BUCKET, Relay, error_answer
from tests.support import COMMAND, until

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*Taking over")]
STORE = "s3://memory"
ONE_OF_EACH_KIND = (ROOT, "status/", "accuracy/", "scores_digest/", "rows/prediction/", "rows/prediction_start/")
SPEC = """
datasets = [{ path = "kinds.csv", target = "kind" }]
splits = { kind = "holdout", test_size = 0.2, repeats = 2 }
algorithms = [{ learner = "knn", k = 1 }]
noise = [{ model = "uniform", rate = 0.2 }]
"""


def is_status_write(request):
    return request.command == "PUT" and "/status/c" in request.path


def take_the_lease(seaweed, store):
    """As a successor does that has waited out a term of one second, and has ended."""
    seaweed.client.put_object(Bucket=OPEN_BUCKET, Key=f"{store.rpartition('/')[2]}/{LOCK}", Body=b"")
    time.sleep(1)


def test_a_write_is_not_tried_again_once_the_lease_is_lost(relay, seaweed, tiny, monkeypatch):
    monkeypatch.setenv("SWEEP_LEASE_SECONDS", "1")
    monkeypatch.setattr(lease, "_TERMS_OF_RETRIES", 100)
    attempts = count(1)

    def take_over_during_the_first_attempt(request, forward):
        if not is_status_write(request) or next(attempts) > 1:
            return forward()
        take_the_lease(seaweed, relay.store)
        return error_answer(503, "SlowDown")

    with tiny.begun(relay.store) as (writer, results):
        relay.meddle = take_over_during_the_first_attempt
        with pytest.raises(sweep.RunError, match="lost its lease"):
            writer.commit(results)
    assert done_cells(relay.store) == {}


def test_a_write_that_lands_after_the_lease_is_lost_is_reported_by_its_writer(relay, seaweed, tiny, monkeypatch):
    monkeypatch.setenv("SWEEP_LEASE_SECONDS", "1")

    def take_over_first(request, forward):
        if is_status_write(request):
            take_the_lease(seaweed, relay.store)
        return forward()

    with tiny.begun(relay.store) as (writer, results):
        relay.meddle = take_over_first
        with pytest.raises(sweep.RunError, match="lost its lease"):
            writer.commit(results)
    assert len(done_cells(relay.store)) == 2


@pytest.mark.parametrize("heals", ["before the successor commits", "after it has ended"])
def test_a_driver_behind_a_real_partition(relay, seaweed, heals):
    """The partition begins between the headers and the body of a commit's `status`, which stays in the kernel."""
    successor, store, status_writes, late = Sweep(seed=1), relay.store, count(1), []
    expected, is_cut = done_cells(successor.run("undisturbed.zarr")), threading.Event()
    Path("tiny.toml").write_text(SPEC)
    with network() as wire, Relay(seaweed.port, listener=wire.listener()) as gateway:

        def cut_at_the_first_commit(request):
            if is_status_write(request) and next(status_writes) == 2:  # the first is of the run's start
                wire.cut()
                is_cut.set()

        def note_late_writes(request, forward):
            answer = forward()
            is_of_the_cube = not request.path.endswith(LOCK) and "/status/live-" not in request.path
            if is_cut.is_set() and request.command == "PUT" and is_of_the_cube:
                late.append((is_status_write(request), answer[0]))
            return answer

        def heal():
            wire.heal()
            until(lambda: late, seconds=200)

        gateway.before_body, gateway.meddle = cut_at_the_first_commit, note_late_writes
        command = [*wire.on_host, *COMMAND, "run", "tiny.toml", "--store", store, "--workers", "1"]
        settings = os.environ | {"AWS_ENDPOINT_URL": gateway.endpoint, "SWEEP_LEASE_SECONDS": "3"}
        with subprocess.Popen(command, env=settings, stderr=subprocess.PIPE, text=True) as driver:
            try:
                until(lambda: is_cut.is_set() or driver.poll() is not None, seconds=200)
                assert is_cut.is_set(), driver.stderr.read()
                with successor.begun(store, recompute=True) as (writer, results):
                    if heals == "after it has ended":
                        writer.commit(results)
                    else:
                        heal()
                        with pytest.raises(sweep.InputError, match="is damaged"):
                            sweep.query(store)
                        with pytest.raises(sweep.InputError, match="is damaged"):
                            sweep.copy(store, "copy.zarr")
                if heals == "after it has ended":
                    heal()
                    assert done_cells(store) == expected
                complaint = driver.communicate(timeout=200)[1]
            finally:
                driver.kill()
    assert late == [(True, 412 if heals == "after it has ended" else 200)]
    assert driver.returncode == 1 and ("lost its lease" in complaint or "no answer from" in complaint), complaint
    assert done_cells(successor.run(store, recompute=True)) == expected


class BucketInMemory:
    """Conditional writes with the ETags of S3, which repeat when the content does."""

    def __init__(self):
        self.objects, self.before_request = {}, lambda key, write: None

    def etag(self, key):
        return hashlib.md5(self.objects[key]).hexdigest() if key in self.objects else None

    def apply(self, key, content, replacing):
        if self.etag(key) != replacing:
            return None
        self.objects[key] = content
        return self.etag(key)

    def get(self, key, retry_seconds):
        self.before_request(key, None)
        return S3Object(self.objects[key], self.etag(key), 0.0) if key in self.objects else None

    def put(self, key, content, replacing, *_, **__):
        self.before_request(key, (key, content, replacing))
        return self.apply(key, content, replacing)

    def etags(self, prefix, retry_seconds, most=None):
        self.before_request(None, None)
        return {key: self.etag(key) for key in sorted(self.objects) if key.startswith(prefix)}


def writes_in_flight(bucket, run):
    """Each write of a run that sweep reads again, with the objects as they were just before it."""
    found = []

    def record(key, write):
        if write and key != LOCK and not key.endswith(f"/{ROOT}") and ROOT in bucket.objects:
            found.append((write, {key: content for key, content in bucket.objects.items() if key != LOCK}))

    bucket.before_request = record
    with run.begun(STORE, recompute=True) as (writer, results):
        for block in results:
            writer.commit([block])
    return found


def take_over(bucket, run, late_write, moment):
    """The late write arrives before the run's n-th request that bears on its key, or else after the run.

    Returns the objects just after it has landed, if it did, and whether that was after the run.
    """
    requests, landed = count(), []

    def arrive():
        if bucket.apply(*late_write):
            landed.append(dict(bucket.objects))

    def arrive_at_the_moment(key, write):
        if key in (None, late_write[0]) and next(requests) == moment:
            arrive()

    bucket.before_request = arrive_at_the_moment
    try:
        with run.begun(STORE, recompute=True) as (writer, results):
            for block in results:
                writer.commit([block])
    except sweep.RunError as error:
        assert landed and "another process has changed" in str(error)
    bucket.before_request = lambda key, write: None
    if is_after := next(requests) <= moment:
        arrive()
    return landed, is_after


@pytest.mark.parametrize(
    ("earlier", "keys"),
    [
        ("first run", "status/"),
        ("recompute", ONE_OF_EACH_KIND),
    ],
    ids=["status", "each kind of file"],
)
def test_a_write_that_arrives_at_any_moment_is_refused_harmless_or_named(tiny, monkeypatch, earlier, keys):
    bucket, runs = BucketInMemory(), [tiny, Sweep(seed=1), Sweep(seed=2)]
    monkeypatch.setattr(s3, "Bucket", lambda name: bucket)
    monkeypatch.setattr(Storage, "each", lambda self, action, items: [action(item) for item in items])
    monkeypatch.setattr("sweep.store.layout._CELLS_PER_CHUNK", 2)
    monkeypatch.setattr("sweep.store.layout._ENTRIES_PER_CHUNK", 128)
    expected = [done_cells(run.run(f"{seed}.zarr")) for seed, run in enumerate(runs)]
    if earlier == "recompute":
        runs[2].run(STORE)

    def is_damaged(objects):
        """If not, its cells are those of the seed that the root document names."""
        bucket.objects = dict(objects)
        try:
            cells = done_cells(STORE)
        except sweep.InputError as error:
            assert "is damaged" in str(error)
            return True
        seed = json.loads(objects[ROOT])["attributes"]["protocol"].get("definition", {}).get("seed", 0)
        assert cells.items() <= expected[seed].items()
        return False

    outcomes = set()
    for write, objects in writes_in_flight(bucket, runs[0]):
        for moment in count() if write[0].startswith(keys) else ():
            bucket.objects = dict(objects)
            landed, is_after = take_over(bucket, runs[1], write, moment)
            if not landed:
                outcomes.add("refused")
                assert done_cells(STORE) == expected[1]
            else:
                damage = [is_damaged(state) for state in (landed[0], bucket.objects)]
                outcomes.add("named" if any(damage) else "harmless")
                assert done_cells(runs[1].run(STORE, recompute=True)) == expected[1]
            if is_after:
                break
    assert outcomes == {"refused", "harmless", "named"}
