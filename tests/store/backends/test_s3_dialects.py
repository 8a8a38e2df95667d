"""What other S3 servers are known to do, played by a relay in front of SeaweedFS."""

import base64
import hashlib
import shutil
import subprocess
import time

import pytest

import sweep
from sweep.store.backends.base import LOCK
from tests.conftest import needs
from tests.store.harness import TINY, Sweep, done_cells
from tests.store.s3_servers import Relay, error_answer

pytestmark = pytest.mark.slow
REFUSED = error_answer(412, "PreconditionFailed")


def is_released(seaweed, store):
    bucket, prefix = store.removeprefix("s3://").split("/", 1)
    return seaweed.client.head_object(Bucket=bucket, Key=f"{prefix}/{LOCK}")["ContentLength"] == 0


@pytest.mark.parametrize("quoted", [False, True], ids=["bare as on Ceph", "quoted as in the standard"])
def test_a_server_that_takes_one_spelling_of_an_etag(relay, seaweed, tiny, quoted):
    def one_spelling(request, forward):
        etag = request.headers["If-Match"]
        return REFUSED if etag and etag.startswith('"') != quoted else forward()

    relay.meddle = one_spelling
    with tiny.begun(relay.store) as (writer, results):  # creates the lease
        writer.commit(results[:1])
        with pytest.raises(sweep.InputError, match="being written by process"):
            tiny.run(relay.store)
    tiny.run(relay.store)  # replaces one that was given back
    assert is_released(seaweed, relay.store)
    assert done_cells(relay.store) == done_cells(tiny.run("undisturbed.zarr"))


def test_a_server_that_refuses_every_etag_is_named_and_no_rival_is(relay, tiny):
    tiny.run(used := f"{relay.store}/used")
    relay.meddle = lambda request, forward: REFUSED if request.headers["If-Match"] else forward()
    for store in (used, f"{relay.store}/new"):
        with pytest.raises(sweep.InputError, match=r"refuses a write whose condition \(If-Match\) holds"):
            sweep.run(TINY, store)
    assert sweep.status(f"{relay.store}/new").empty


def test_the_spelling_that_is_used_must_also_keep_a_wrong_etag_out(relay, tiny):
    def refuse_quoted_and_ignore_bare(request, forward):
        if (request.headers["If-Match"] or "").startswith('"'):
            return REFUSED
        del request.headers["If-Match"]
        return forward()

    relay.meddle = refuse_quoted_and_ignore_bare
    with pytest.raises(sweep.InputError, match="does not honour conditional writes"):
        sweep.run(TINY, relay.store)


def test_over_https_a_body_is_sent_whole_with_its_checksum(relay, seaweed, tiny, monkeypatch):
    needs(shutil.which("openssl"), "openssl is not installed")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=relay -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{command} {names}".split(), check=True, capture_output=True)

    def no_chunks_or_new_checksums(request, forward):
        if "aws-chunked" in str(request.headers) or "checksum" in str(request.headers).lower():
            return error_answer(501, "NotImplemented")
        digest = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        is_intact = request.command != "PUT" or request.headers["Content-MD5"] == digest
        return forward() if is_intact else error_answer(400, "BadDigest")

    with Relay(seaweed.port, certificate=("cert.pem", "key.pem")) as secure:
        secure.meddle = no_chunks_or_new_checksums
        monkeypatch.setenv("AWS_ENDPOINT_URL", secure.endpoint)
        with pytest.raises(sweep.InputError, match="for a private authority set AWS_CA_BUNDLE"):
            sweep.status(relay.store)
        monkeypatch.setenv("AWS_CA_BUNDLE", "cert.pem")
        assert done_cells(tiny.run(relay.store)) == done_cells(tiny.run("undisturbed.zarr"))


def test_a_write_that_is_not_implemented_is_reported_in_the_servers_words(relay):
    unknown = error_answer(501, "NotImplemented", "No such encoding.")
    relay.meddle = lambda request, forward: unknown if request.command == "PUT" else forward()
    with pytest.raises(sweep.InputError, match=r"does not implement part of a write \(No such encoding\)"):
        sweep.run(TINY, relay.store)


@pytest.mark.parametrize("seconds", [0.1, pytest.param(1.0, id="as on R2")])
def test_a_server_that_limits_the_writes_to_one_key(relay, seaweed, tiny, seconds):
    written, throttled = {}, []

    def throttle(request, forward):
        if request.command == "PUT":
            is_first_release = not request.body and b"" not in throttled
            if is_first_release or time.monotonic() < written.get(request.path, -seconds) + seconds:
                throttled.append(request.body)
                return error_answer(429, "TooManyRequests")
            written[request.path] = time.monotonic()
        return forward()

    relay.meddle = throttle
    assert done_cells(tiny.run(relay.store)) == done_cells(Sweep().run("undisturbed.zarr"))
    assert b"" in throttled and is_released(seaweed, relay.store)
