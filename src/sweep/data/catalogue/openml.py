"""OpenML's datasets and suites, from its JSON API and its ARFF files."""

import hashlib
import json
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote

import numpy as np

from sweep.arrays import Floats, Task
from sweep.data.catalogue.cache import address, announce, cached, download
from sweep.data.dataset import Source
from sweep.data.findings import Reading, ask, taken
from sweep.data.limits import check_shape
from sweep.data.reading.columns import Column
from sweep.data.reading.formats import arff
from sweep.data.reading.segments import NUL, Numbers, Texts
from sweep.data.reading.table import Table
from sweep.data.text import EXCERPT, caseless
from sweep.errors import InputError, listing, warn

OPENML_URL = "https://www.openml.org"
SUITE = re.compile(r"s/.+|cc18|openml-.+", re.IGNORECASE)  # what can only be a suite
_OPENML_HOST = re.compile(r"^https?://([\w-]+\.)?openml\.org(?=/)")
_NUMBER = re.compile(r"[0-9]{1,9}")
_GAPS = ("?", "")
_REFUSED = 412  # OpenML's status for every error of its own, which the body explains
_TASKS: dict[str, Task] = {"Supervised Classification": "classification", "Supervised Regression": "regression"}

Answer = TypeVar("Answer")


class Refused(InputError):
    """OpenML has no such thing, or will not give it."""


class SuiteTask(NamedTuple):
    data_id: str
    target: str | None
    task: Task | None


class _Feature(NamedTuple):
    name: str
    is_numeric: bool
    is_target: bool
    is_ignored: bool


def identify(given: str) -> tuple[str, str]:
    """The id of `61`, `iris` or `iris@1`, and the words of its label. A name keeps the id that it first had here."""
    if SUITE.fullmatch(given):
        raise InputError(f'this is a suite. Write suite = "openml:{given}".')
    data_id = str(int(given)) if _NUMBER.fullmatch(given) else _id_of_name(given)
    return data_id, f"{description(data_id)['name'][:60]}-{data_id}"


def description(data_id: str) -> dict[str, Any]:
    def read(answer: Any) -> dict[str, Any]:
        found = answer["data_set_description"]
        return {**found, "name": str(found["name"]), "version": found["version"]}

    return _ask(f"openml:{data_id}", f"data/{data_id}", read)


def suite(given: str) -> list[SuiteTask]:
    """By the suite's id or alias. Its tasks say what to predict, which need not be a set's default target."""
    what, alias = f"openml:{given}", given.removeprefix("s/")
    alias = "99" if alias.lower() in ("cc18", "openml-cc18") else _part_of_address(alias)
    task_ids = _ask(what, f"study/{alias}", lambda answer: list(map(int, _listed(answer["study"]["tasks"]["task_id"]))))

    def read(answer: Any) -> SuiteTask:
        task = answer["task"]
        data = {entry["name"]: entry for entry in _listed(task["input"])}["source_data"]["data_set"]
        return SuiteTask(str(int(data["data_set_id"])), data.get("target_feature"), _TASKS.get(task.get("task_type")))

    return list(dict.fromkeys(_ask(f"task {number} of {what}", f"task/{number}", read) for number in task_ids))


def table(data_id: str, source: Source) -> Table:
    what, about = f"openml:{data_id}", description(data_id)
    if about.get("status") != "active":
        warn(f"{source.name}: OpenML marks this set as {about.get('status')}. See {OPENML_URL}/d/{data_id}.")
    for kind in ("error", "warning"):
        if about.get(kind):
            warn(f"{source.name}: OpenML has recorded this {kind} for the set: {str(about[kind])[:200]!r}.")
    features = _ask(what, f"data/features/{data_id}", _features)
    targets, ignored = _targets(what, about, features, source), [one.name for one in features if one.is_ignored]
    for key in ("target", "group", "text", "time"):
        if (name := getattr(source, key)) and caseless(name) in map(caseless, ignored):
            raise InputError(f"{what}: {key} = {name!r} is a column that OpenML says to ignore, so it is not fetched.")
    file = Path("openml", "sets", f"{data_id}.zip")
    values, columns = cached(what, file, _server(), partial(_fetch, data_id, features), _saved)
    found, names = Table(what, [], unit="row").numbered(np.arange(len(values)) + 1), [name for name, _ in columns]
    for i, (name, texts) in enumerate(columns):
        if texts is None:
            found.numeric.add(found.add_column(name, [Numbers(values[:, i])]))
        else:
            found.nominal[i] = categories = [text.strip().replace(NUL, "\ufffd") for text in texts]
            spelled = np.array([*categories, ""], object)[np.nan_to_num(values[:, i], nan=-1).astype(int)]
            found.add_column(name, [Texts.of(spelled.tolist())])
    # These are there to be reported as left out.
    unused = {found.add_column(name, [Numbers(np.full(len(values), np.nan))]) for name in ignored}
    unused |= {names.index(name) for name in _also_ignored(about, names, targets, source)}
    target_positions = {i for i, name in enumerate(names) if name in targets}
    creators = listing(_listed(about.get("creator") or []))
    return replace(
        found,
        unused=unused | target_positions if len(targets) > 1 else unused,
        target=min(target_positions, default=None),
        credit=(
            f"OpenML's {about['name']}, version {about['version']} ({OPENML_URL}/d/{data_id})",
            creators and f"by {creators}",
            f"licence {about.get('licence') or 'not stated'}",
            str(about.get("citation") or about.get("paper_url") or ""),
        ),
    )


def _targets(what: str, about: dict[str, Any], features: list[_Feature], source: Source) -> list[str]:
    """The description and the list of features both name them, and may disagree."""
    flagged = [one.name for one in features if one.is_target]
    described = _columns_named(about.get("default_target_attribute"), [one.name for one in features])
    if len(flagged) == len(described) == 1 and flagged != described:
        if source.target is None:
            readings = (Reading(f"To predict {name!r}", {"target": name}) for name in (*described, *flagged))
            ask(f"{what}: OpenML's description and its list of features name different targets", *readings)
        return flagged
    targets = list(dict.fromkeys([*flagged, *described]))
    if len(targets) > 1 and source.target is None:
        raise InputError(f"{what} has {len(targets)} targets: {listing(targets)}. Choose one with `target`.")
    return targets


def _also_ignored(about: dict[str, Any], names: list[str], targets: list[str], source: Source) -> list[str]:
    """The columns that the description says to ignore, though the list of features does not."""
    listed = [
        name for key in ("ignore_attribute", "row_id_attribute") for name in _columns_named(about.get(key), names)
    ]
    decided = [*(targets if source.target is None else [source.target]), source.group or "", *source.keep, *source.drop]
    if found := [name for name in listed if caseless(name) not in map(caseless, decided)]:
        taken(f"{source.name}: OpenML says to ignore {listing(map(repr, found), 5)}", undo={"keep": found})
    return found


def _columns_named(value: Any, names: list[str]) -> list[str]:
    """A description gives one name, a list, or names with commas between them."""
    texts = [str(text) for text in _listed(value or [])]
    parts = {part.strip(" \"'") for text in texts for part in ([text] if text in names else text.split(","))}
    return [name for name in names if name in parts]


def _server() -> str:
    return address("SWEEP_OPENML_URL", OPENML_URL)


def _listed(value: Any) -> list[Any]:
    """OpenML's JSON is made from XML, so a list of one is a lone value."""
    return value if isinstance(value, list) else [value]


def _part_of_address(text: str) -> str:
    if not re.fullmatch(r"\w[^/\\\0]{0,99}", text):
        raise InputError("expected an id or a name, as in openml:61, openml:iris or openml:iris@1.")
    return quote(text, safe="")


def _ask(what: str, question: str, read: Callable[[Any], Answer], otherwise: str | None = None) -> Answer:
    """What `read` takes from the API's answer, which is kept for good. `otherwise` is asked if OpenML refuses."""

    def checked(path: Path) -> Answer:
        try:
            return read(json.loads(path.read_bytes()))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError("it is not the answer that OpenML's API gives") from error

    def write(path: Path, asked: str = question) -> None:
        try:
            download(f"{_server()}/api/v1/json/{asked}", path)
        except HTTPError as error:
            if error.code != _REFUSED:
                raise
            if otherwise and asked != otherwise:
                write(path, otherwise)
                return
            reason = "no reason given"
            with error, suppress(ValueError, LookupError, TypeError):
                reason = "{message}, code {code}".format_map(json.load(error)["error"])
            raise Refused(f"OpenML does not give {what} ({reason[:200]}).") from error

    file = Path("openml", "api", question.strip("/").replace("/", "-") + ".json")
    return cached(what, file, _server(), write, checked)


def _id_of_name(given: str) -> str:
    """As in scikit-learn, a name alone means its oldest active version."""
    name, marked, version = given.partition("@")
    if marked and not _NUMBER.fullmatch(version):
        raise InputError("after @ comes the number of a version, as in openml:iris@1.")

    def read(answer: Any) -> list[tuple[int, int]]:
        first, *others = sorted((int(one["version"]), int(one["did"])) for one in _listed(answer["data"]["dataset"]))
        return [first, *others]

    what, search = f"openml:{given}", f"data/list/data_name/{_part_of_address(name.lower())}/limit/2"
    if version:
        search += f"/data_version/{version}"
        return str(_ask(what, search, read, otherwise=f"{search}/status/deactivated")[0][1])
    try:
        (oldest, data_id), *others = _ask(what, f"{search}/status/active/", read)
    except Refused as error:
        raise Refused(f"{error} No active set has this name. A deactivated one needs its id or @VERSION.") from error
    if others:
        warn(
            f"openml:{given} has several active versions, which may differ in all but the name. This is version "
            f"{oldest}: write openml:{data_id} to keep to it."
        )
    return str(data_id)


def _features(answer: Any) -> list[_Feature]:
    return [
        _Feature(
            one["name"],
            one["data_type"] in ("numeric", "real", "integer"),
            one["is_target"] == "true",
            "true" in (one["is_ignore"], one["is_row_identifier"]),
        )
        for one in _listed(answer["data_features"]["feature"])
    ]


def _n_rows(answer: Any) -> int:
    qualities = {one["name"]: one.get("value") for one in _listed(answer.get("data_qualities", {}).get("quality", []))}
    return int(float(qualities.get("NumberOfInstances") or 0))


def _fetch(data_id: str, features: list[_Feature], path: Path) -> None:
    """Save the parsed set, which later runs read many times faster than its ARFF file."""
    what, about, n_rows = f"openml:{data_id}", description(data_id), 0
    with suppress(Refused):
        n_rows = _ask(what, f"data/qualities/{data_id}", _n_rows)
    check_shape(what, n_rows, len(features), "It was not downloaded.")
    announce(f"{what} ({about['name']})")
    file = _arff_file(about, path.with_suffix(".arff"))
    try:
        rows = arff.read(file, Source(name=what))
    except InputError as error:
        raise ValueError(str(error).replace(str(file), "its ARFF file")) from error
    check_shape(what, rows.n_rows, len(features))
    if len(rows.names) != len(features):
        raise ValueError(f"its file has {len(rows.names):,} columns, and OpenML lists {len(features):,}")
    wanted = {i: one for i, one in enumerate(features) if not one.is_ignored}
    values, columns = np.empty((rows.n_rows, len(wanted)), order="F"), []
    for place, (i, feature) in enumerate(wanted.items()):
        values[:, place], texts = _coded(Column(rows, i), feature.is_numeric)
        columns.append((feature.name, texts))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as saved:  # NumPy's level is far slower
        saved.writestr("columns.json", json.dumps(columns))
        with saved.open("values.npy", "w", force_zip64=True) as entry:
            np.save(entry, values)


def _saved(path: Path) -> tuple[Floats, list[tuple[str, list[str] | None]]]:
    with zipfile.ZipFile(path) as saved, saved.open("values.npy") as file:
        return np.lib.format.read_array(file), json.loads(saved.read("columns.json"))


def _arff_file(about: dict[str, Any], path: Path) -> Path:
    url = str(about.get("url"))
    if not url.startswith(("http://", "https://")):
        raise ValueError("its description gives no address of a file")
    download(url if _server() == OPENML_URL else _OPENML_HOST.sub(lambda _: _server(), url), path, compressed=True)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False))
    if digest.hexdigest() != about.get("md5_checksum"):
        raise ValueError("its MD5 checksum is not the one that OpenML states")
    return path


def _coded(column: Column, is_numeric: bool) -> tuple[Floats, list[str] | None]:
    """The column as numbers, and the texts that they stand for, if any."""
    if is_numeric:
        for text in column.texts(np.flatnonzero(np.isnan(column.values))):
            if not column.is_missing(text):
                raise ValueError(f"the numeric column {column.name!r} holds {text[:EXCERPT]!r}")
        return column.values, None
    codes: dict[str, int] = {}
    coded = [np.nan if text in _GAPS else codes.setdefault(text, len(codes)) for text in column.texts()]
    return np.array(coded, np.float64), list(codes)
