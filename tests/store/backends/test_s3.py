"""Stores on a real S3 server."""

import json
import os
import re
import signal
import sys
import threading
from pathlib import Path

import pytest
import xarray as xr

import sweep
from sweep.store.backends.base import LOCK
from tests.store.harness import TINY, OtherProcess, Sweep, done_cells
from tests.store.s3_servers import BUCKET, KEY, READER_KEY, SECRET
from tests.support import assert_same, cli, start, toml, until

SHORT_LEASE = {"SWEEP_LEASE_SECONDS": "1"}
pytestmark = pytest.mark.slow


def key_of(store, key=""):
    return f"{store.split('/', 3)[3]}/{key}"


def refusal(action, *arguments):
    with pytest.raises(sweep.InputError) as caught:
        action(*arguments)
    assert "\n" not in str(caught.value) and SECRET not in str(caught.value)
    return str(caught.value)


def test_a_cube_on_s3_is_planned_run_grown_resumed_and_queried(s3, seaweed, run, reference, client):
    assert sweep.plan("small.toml", s3)["done"].sum() == 0 and not seaweed.objects(s3)
    assert refusal(sweep.open, s3) == f"There is no cube at {s3}."
    small = run(s3, ratios="0.3")
    assert sweep.plan("small.toml", s3)["done"].sum() == (small["status"] == 1).sum()
    grown = run(s3 + "/")
    assert ((grown["run"] == 1) == ((grown["ratio"] == 1) & (grown["status"] == 1))).all()
    assert_same(s3, reference)
    before = seaweed.objects(s3)
    assert sweep.resume(s3, client).identical(grown) and seaweed.objects(s3) == before
    assert cli("query", s3, "--format", "csv").stdout.count("\n") == len(sweep.query(reference)) + 1
    plain = xr.open_zarr(s3, chunks=None, storage_options={"skip_instance_cache": True})
    assert plain["mse"].variable.equals(grown["mse"].variable)
    for key in (key for key in before if key.endswith(("zarr.json", LOCK))):
        content = seaweed.client.get_object(Bucket=BUCKET, Key=key)["Body"].read().decode()
        assert not any(setting in content for setting in (KEY, SECRET, seaweed.endpoint))


def test_a_chunk_lost_on_s3_is_named_and_recomputed(s3, seaweed, tiny):
    expected = done_cells(tiny.run(s3))
    seaweed.client.delete_object(Bucket=BUCKET, Key=key_of(s3, "rows/prediction/c.0"))
    assert "damaged: missing or corrupt chunks rows/prediction/c.0" in refusal(sweep.predictions, s3)
    assert done_cells(tiny.run(s3, recompute=True)) == expected


@pytest.mark.parametrize("suffix", ["/thesis.tex", "/zarr.json", "/deep/down", ""])
def test_a_prefix_that_is_not_our_cube_is_never_written(s3, seaweed, suffix):
    seaweed.client.put_object(Bucket=BUCKET, Key=key_of(s3)[:-1] + suffix, Body=b'{"zarr_format": 3}')
    before = seaweed.objects(s3)
    assert "not a sweep cube" in refusal(sweep.run, TINY, s3)
    assert seaweed.objects(s3) == before


def test_a_folder_marker_and_a_neighbour_with_a_longer_name_are_not_in_the_way(s3, seaweed, tiny):
    for key in (key_of(s3), key_of(s3 + ".old", "zarr.json")):
        seaweed.client.put_object(Bucket=BUCKET, Key=key, Body=b"")
    assert len(done_cells(tiny.run(s3))) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no AWS credentials were found; set AWS_ACCESS"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "rejects the AWS credentials"),
        ({"AWS_ACCESS_KEY_ID": READER_KEY}, "Cannot write the store .* denies access"),
        ({"AWS_PROFILE": "absent"}, r"profile \(absent\) could not be found"),
        ({"AWS_ENDPOINT_URL": f"http://me:{SECRET}@127.0.0.1:9"}, "no answer from http://127.0.0.1:9"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1:9"}, "Invalid endpoint: 127.0.0.1:9"),
    ],
)
def test_wrong_settings_get_one_clear_line(s3, seaweed, monkeypatch, settings, message):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert re.search(message, refusal(sweep.run, TINY, s3))
    assert not seaweed.objects(s3)


def test_a_missing_bucket_is_named_and_not_created(s3, seaweed):
    for action in (sweep.status, lambda store: sweep.run(TINY, store), lambda store: sweep.plan(TINY, store)):
        assert "there is no bucket 'absent'" in refusal(action, "s3://absent/cube.zarr")
    assert "absent" not in str(seaweed.client.list_buckets()["Buckets"])


@pytest.mark.parametrize(
    ("store", "message"),
    [
        (f"gs://me:{SECRET}@bucket/cube", "cannot be at gs://. Give the path of a folder, or s3://"),
        ("simplecache::s3://bucket/cube", "cannot be at simplecache::s3://"),
        (f"s3://{KEY}:{SECRET}@bucket/cube", "with no credentials"),
        (f"s3://bucket/cube?secret={SECRET}", "with no credentials"),
        ("s3://", "s3://bucket/prefix"),
        (Path("s3://bucket/cube"), "a Path drops one of the slashes"),
    ],
)
def test_other_urls_are_refused_without_being_repeated(project, store, message):
    before = set(project.iterdir())
    assert message in refusal(sweep.run, TINY, store)
    assert set(project.iterdir()) == before


def test_the_missing_extra_is_named(monkeypatch):
    for module in ("s3", "bucket", "lease"):
        monkeypatch.delitem(sys.modules, f"sweep.store.backends.{module}", raising=False)
        monkeypatch.delattr(f"sweep.store.backends.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "s3fs", None)
    assert "pip install 'sweep-cube[s3]'" in refusal(sweep.open, "s3://bucket/cube")


def test_a_paused_writer_is_replaced_and_writes_nothing_when_it_wakes(s3, seaweed, tiny):
    with OtherProcess(tiny, s3, os.environ | SHORT_LEASE) as paused:
        assert paused.commit() == "committed"
        paused.process.send_signal(signal.SIGSTOP)
        until(lambda: "Being written" not in str(sweep.status(s3).attrs["notes"]))
        with pytest.warns(sweep.SweepWarning, match=f"process {paused.process.pid} .* Taking over in 1 s"):
            successor = tiny.begun(s3)
            writer, results = successor.__enter__()
        before = seaweed.objects(s3)
        paused.process.send_signal(signal.SIGCONT)
        assert f"lost its lease to another writer, process {os.getpid()} on" in paused.commit()
        assert paused.answer() == "closed"
        assert {key for key, _ in seaweed.objects(s3).items() ^ before.items()} <= {key_of(s3, LOCK)}
        writer.commit(results)
        successor.__exit__(None, None, None)
    assert done_cells(s3) == done_cells(tiny.run("undisturbed.zarr"))


def test_a_lease_from_another_machine_is_waited_out_whatever_its_process_id(s3, seaweed, tiny):
    with tiny.begun(s3):
        claim = json.load(seaweed.client.get_object(Bucket=BUCKET, Key=key_of(s3, LOCK))["Body"])
    claim |= {"holder": "process 4194305 on far", "pid": 4194305, "pid_space": "far", "seconds": 1}
    seaweed.client.put_object(Bucket=BUCKET, Key=key_of(s3, LOCK), Body=json.dumps(claim).encode())
    with pytest.warns(sweep.SweepWarning, match="held by process 4194305 on far"):
        assert len(done_cells(tiny.run(s3))) == 2


@pytest.mark.filterwarnings("ignore:.*Taking over")
def test_a_write_that_arrives_after_a_takeover_undoes_nothing(relay, tiny):
    held, may_go, answers = threading.Event(), threading.Event(), []

    def hold_first_accuracy(request, forward):
        if request.command == "PUT" and "/accuracy/c" in request.path and not held.is_set():
            held.set()
            may_go.wait()
            answers.append(forward())
            return answers[0]
        return forward()

    relay.meddle = hold_first_accuracy
    with OtherProcess(tiny, relay.store, os.environ | SHORT_LEASE) as late:
        late.order()
        until(held.is_set)
        late.process.send_signal(signal.SIGSTOP)
        expected = done_cells(Sweep(seed=1).run(relay.store, recompute=True))
        may_go.set()
        assert until(lambda: answers)[0][0] == 412
        late.process.send_signal(signal.SIGCONT)
        assert "lost its lease" in late.answer()
    assert done_cells(relay.store) == expected


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
def test_a_server_that_ignores_a_condition_is_refused(relay, tiny, header):
    def ignore(request, forward):
        del request.headers[header]
        return forward()

    relay.meddle = ignore
    assert "does not honour conditional writes" in refusal(sweep.run, TINY, relay.store)
    assert sweep.status(relay.store).empty


def test_lost_answers_and_a_busy_server_are_sat_out(relay, tiny):
    troubles = {
        f"/{LOCK}": ["lose", "lose", "pass", "pass", "lose", "conflict", "lose"],
        "/accuracy/c.0.0.0.0.0": ["lose"],
        "/rows/prediction/c.0": ["busy", "conflict"],
        "/zarr.json": ["lose", "lose"],
    }

    def trouble(request, forward):
        waiting = troubles.get("/" + request.path.split("/", 3)[-1]) if request.command == "PUT" else None
        kind = waiting.pop(0) if waiting else "pass"
        if kind in ("busy", "conflict"):
            status, code = (503, "SlowDown") if kind == "busy" else (409, "ConditionalRequestConflict")
            return status, {}, f"<Error><Code>{code}</Code></Error>".encode()
        answer = forward()
        return answer if kind == "pass" else None

    relay.meddle = trouble
    assert done_cells(tiny.run(relay.store)) == done_cells(tiny.run("undisturbed.zarr"))
    assert not any(troubles.values())


@pytest.mark.filterwarnings("ignore:.*Taking over")
def test_a_server_that_stays_away_ends_the_run_and_is_not_taken_for_damage(relay, tiny, monkeypatch):
    monkeypatch.setenv("SWEEP_LEASE_SECONDS", "1")
    with tiny.begun(relay.store) as (writer, results):
        writer.commit(results[:1])
        relay.meddle = lambda request, forward: None if "/accuracy/c" in request.path else forward()
        with pytest.raises(sweep.RunError, match=r"no answer from .* All that was committed is intact"):
            writer.commit(results[1:])
    assert "no answer from" in refusal(lambda: sweep.run(TINY, relay.store, recompute=True))
    relay.meddle = relay.pass_on
    assert len(done_cells(relay.store)) == 1
    assert done_cells(tiny.run(relay.store)) == done_cells(tiny.run("undisturbed.zarr"))


def test_a_run_is_seen_and_stopped_through_the_bucket(s3, seaweed, project):
    (project / "gate").mkdir()
    waiting = f'[{{ learner = "own.First", gate = "{project / "gate"}" }}]'
    (project / "gated.toml").write_text(toml(algorithms=waiting))
    with start("run", "gated.toml", "--store", s3, "--workers", 1) as run:
        try:
            until(lambda: any(Path("gate").iterdir()) and sweep.status(s3).attrs["running"])
            assert f"Stopped process {run.pid} on" in sweep.stop(s3)
            assert run.wait(60) == 130
        finally:
            run.kill()
    assert not [key for key in seaweed.objects(s3) if "live-" in key]
