"""A store's files at each moment of a run, and copies that mix two moments."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from sweep.store.backends.folder import Folder
from tests.support import files


def cube_files(store):
    return {key: content for key, content in files(store).items() if not key.endswith(".lock")}


@contextmanager
def recording(store):
    """Collects the store's files before the first write and after each."""
    moments, write = [], Folder.write

    def write_and_record(folder, key, content):
        if not moments:
            moments.append(cube_files(store))
        write(folder, key, content)
        moments.append(moments[-1] | {key: content})

    with patch.object(Folder, "write", write_and_record):
        yield moments


def laid_out(contents, store="copy.zarr"):
    shutil.rmtree(store, ignore_errors=True)
    for key, content in contents.items():
        Path(store, key).parent.mkdir(parents=True, exist_ok=True)
        Path(store, key).write_bytes(content)
    return Path(store)


def mixed(earlier, later, from_earlier):
    """A file that is taken from a moment when it did not exist is absent."""
    chosen = {key: (earlier if from_earlier(key) else later).get(key) for key in sorted(later)}
    return {key: content for key, content in chosen.items() if content is not None}


def random_mix(moments, chance):
    """Files in the order of their names or in any order, with a commit somewhere in between; or a single odd one."""
    commits = [i for i in range(1, len(moments)) if _statuses(moments[i]) != _statuses(moments[i - 1])]
    # A moment just after a write of `status` has the most to lose.
    candidates = chance.choice([[0, *commits], range(len(moments))])
    earlier, later = (moments[i] for i in sorted(chance.sample(candidates, 2)))
    changed = sorted(key for key in later if earlier.get(key) != later[key]) or ["zarr.json"]
    if chance.random() < 0.7:
        chance.shuffle(changed)
    n_first = chance.choice([1, 2, chance.randrange(len(changed) + 1)])
    first, first_is_earlier = set(changed[:n_first]), chance.random() < 0.6
    return mixed(earlier, later, lambda key: (key in first) == first_is_earlier)


def _statuses(contents):
    return {key: content for key, content in contents.items() if key.startswith("status/c")}


def without_digests(contents, lacking=()):
    """The same cube in format 1, as the release from before digests writes it."""

    def is_kept(path):
        return not any(name in path for name in ("_digest", "diagnostics_k", "skip_reason", *lacking))

    root = json.loads(contents["zarr.json"])
    root["attributes"]["format_version"] = 1
    del root["attributes"]["n_requested"]
    nodes = root["consolidated_metadata"]["metadata"]
    root["consolidated_metadata"]["metadata"] = {path: node for path, node in nodes.items() if is_kept(path)}
    return {key: content for key, content in contents.items() if is_kept(key)} | {
        "zarr.json": json.dumps(root).encode()
    }
