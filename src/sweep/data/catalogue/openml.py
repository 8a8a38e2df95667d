"""OpenML's datasets and suites.

scikit-learn's `fetch_openml` downloads a set, checks its MD5 and parses it. It knows no suites, and cannot name a set
without downloading it, so those questions go to OpenML's JSON API directly.
"""

import json
import os
import re
import urllib.request
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote

import numpy as np

from sweep.arrays import Floats, Task
from sweep.data.catalogue.cache import TIMEOUT_SECONDS, address, announce, cached, damaged, download
from sweep.data.dataset import Source
from sweep.data.limits import check_shape
from sweep.data.reading.table import NUL, Origin, Segment, Table
from sweep.data.text import caseless
from sweep.errors import InputError, listing, warn

OPENML_URL = "https://www.openml.org"
SUITE = re.compile(r"s/.+|cc18|openml-.+", re.IGNORECASE)  # what can only be a suite
_OPENML_HOST = re.compile(r"^https?://([\w-]+\.)?openml\.org(?=/)")
_NUMBER = re.compile(r"[0-9]{1,9}")
_PLAIN_VALUE = re.compile(r"[\w.+<>=-]+")
_PARSED_MB_AT_ONCE = 32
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
    values: list[str]  # of a nominal one
    is_target: bool
    is_ignored: bool

    @property
    def is_plain(self) -> bool:
        """Whether none of its values needs quotes."""
        return self.is_numeric or (bool(self.values) and all(map(_PLAIN_VALUE.fullmatch, self.values)))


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
    targets, ignored = [one.name for one in features if one.is_target], [one.name for one in features if one.is_ignored]
    for key in ("target", "group", "text"):
        if (name := getattr(source, key)) and caseless(name) in map(caseless, ignored):
            raise InputError(f"{what}: {key} = {name!r} is a column that OpenML says to ignore, so it is not fetched.")
    if len(targets) > 1 and source.target is None:
        raise InputError(f"{what} has {len(targets)} targets: {listing(targets)}. Choose one with `target`.")
    path = cached(what, Path("openml", "sets", f"{data_id}.zip"), _server(), partial(_fetch, data_id, features))
    try:
        with zipfile.ZipFile(path) as saved, saved.open("values.npy") as file:
            values, columns = np.lib.format.read_array(file), json.loads(saved.read("columns.json"))
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise damaged(path, error) from error
    names = [name for name, _ in columns]
    nominal: dict[int, Any] = {
        i: [text.strip().replace(NUL, "\ufffd") for text in texts]
        for i, (_, texts) in enumerate(columns)
        if texts is not None
    }
    cells: list[list[Segment]] = [
        [_texts(column, nominal[i]) if i in nominal else column] for i, column in enumerate(values.T)
    ]
    cells += [[np.full(len(values), np.nan)] for _ in ignored]
    target_positions = {i for i, name in enumerate(names) if name in targets}
    creators = listing(_listed(about.get("creator") or []))
    return Table(
        what,
        [*names, *ignored],  # these are there to be reported as left out
        cells,
        [Origin(f"{what}, row", np.arange(1, len(values) + 1))],
        nominal=nominal,
        numeric=set(range(len(names))) - nominal.keys(),
        unused=set(range(len(names), len(names) + len(ignored))) | (target_positions if len(targets) > 1 else set()),
        target=min(target_positions, default=None),
        credit=(
            f"OpenML's {about['name']}, version {about['version']} ({OPENML_URL}/d/{data_id})",
            creators and f"by {creators}",
            f"licence {about.get('licence') or 'not stated'}",
            str(about.get("citation") or about.get("paper_url") or ""),
        ),
    )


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
            with error, suppress(ValueError, LookupError, TypeError, HTTPException):
                reason = "{message}, code {code}".format_map(json.load(error)["error"])
            raise Refused(f"OpenML does not give {what} ({reason[:200]}).") from error
        checked(path)

    path = cached(what, Path("openml", "api", question.strip("/").replace("/", "-") + ".json"), _server(), write)
    try:
        return checked(path)
    except (OSError, ValueError) as error:
        raise damaged(path, error) from error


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
            list(map(str, _listed(one.get("nominal_value", [])))),
            one["is_target"] == "true",
            "true" in (one["is_ignore"], one["is_row_identifier"]),
        )
        for one in _listed(answer["data_features"]["feature"])
    ]


def _n_rows(answer: Any) -> int:
    qualities = {one["name"]: one.get("value") for one in _listed(answer.get("data_qualities", {}).get("quality", []))}
    return int(float(qualities.get("NumberOfInstances") or 0))


def _fetch(data_id: str, features: list[_Feature], path: Path) -> None:
    """Save the parsed set, so that later runs need not import scikit-learn, nor depend on its version."""
    what, n_rows = f"openml:{data_id}", 0
    with suppress(Refused):
        n_rows = _ask(what, f"data/qualities/{data_id}", _n_rows)
    check_shape(what, n_rows, len(features), "It was not downloaded.")
    announce(f"{what} ({description(data_id)['name']})")
    wanted = [one for one in features if not one.is_ignored]
    # pandas is many times faster and reads dates, but takes a quoted % for the start of a comment.
    is_plain = all(one.is_plain for one in features)
    is_sparse = str(description(data_id).get("format")).lower() == "sparse_arff"
    parsers = ["liac-arff"] if is_sparse else ["pandas", "liac-arff"] if is_plain else ["liac-arff", "pandas"]
    errors = []
    for parser in parsers:
        try:
            values, categories = _coded(_fetch_openml(data_id, features, parser, path.parent), wanted, n_rows)
            break
        except (InputError, OSError, HTTPException, EOFError, zlib.error):
            raise
        except Exception as error:  # parsers raise errors of any type
            if "md5 checksum" in str(error):
                raise ValueError("its MD5 checksum is not the one that OpenML states") from error
            errors.append(error)
    else:
        raise ValueError(f"scikit-learn cannot read it: {str(errors[0])[:200]}") from errors[0]
    columns = json.dumps([(one.name, categories.get(one.name)) for one in wanted])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as saved:  # NumPy's level is far slower
        saved.writestr("columns.json", columns)
        with saved.open("values.npy", "w", force_zip64=True) as file:
            np.save(file, values)


def _fetch_openml(data_id: str, features: list[_Feature], parser: str, scratch: Path) -> Any:
    from sklearn import config_context
    from sklearn.datasets import fetch_openml

    # Left to itself, pandas may take the codes of a nominal column for numbers.
    texts = {i: str for i, one in enumerate(features) if not one.is_numeric}
    quietly = warnings.catch_warnings(action="ignore")  # `table` gives those that matter
    with _requests_to_server(), quietly, config_context(working_memory=_PARSED_MB_AT_ONCE):
        bunch = fetch_openml(
            data_id=int(data_id),
            target_column=None,  # all columns come as one table, and rows that lack a target are no error
            data_home=os.fspath(scratch),
            parser=parser,
            read_csv_kwargs={"float_precision": "round_trip", "dtype": texts},
        )
    if parser == "pandas":  # which knows only double quotes
        for name in (one.name for one in features if not one.is_numeric and not one.is_ignored):
            bunch.data[name] = bunch.data[name].str.replace(r"^'(.*)'$", r"\1", regex=True)
    return bunch


@contextmanager
def _requests_to_server() -> Iterator[None]:
    """`fetch_openml` takes neither an address nor a time limit, so urllib gives both to its requests."""
    installed = vars(urllib.request)["_opener"]  # urllib has a setter only
    usual = installed or urllib.request.build_opener()

    class Opener(urllib.request.OpenerDirector):
        def open(self, fullurl: Any, data: Any = None, timeout: Any = None) -> Any:
            if isinstance(fullurl, urllib.request.Request) and _OPENML_HOST.match(fullurl.full_url):
                timeout = TIMEOUT_SECONDS
                if _server() != OPENML_URL:
                    fullurl.full_url = _OPENML_HOST.sub(lambda _: _server(), fullurl.full_url)
            return usual.open(fullurl, data, timeout)

    urllib.request.install_opener(Opener())
    try:
        yield
    finally:
        urllib.request.install_opener(installed)


def _coded(bunch: Any, features: list[_Feature], n_rows: int) -> tuple[Floats, dict[str, list[str]]]:
    """All columns as numbers, and by column the texts that its numbers stand for."""
    shape = bunch.data.shape[0], len(features)
    check_shape("This set", *shape)
    if hasattr(bunch.data, "toarray"):
        bunch.data.resize(max(shape[0], n_rows), shape[1])  # scikit-learn loses last rows that are all 0
        return bunch.data.toarray(order="F"), bunch.categories
    values, categories = np.empty(shape, order="F"), {}
    for i, feature in enumerate(features):
        column = bunch.data[feature.name]
        if feature.is_numeric:
            values[:, i] = column.to_numpy(float, na_value=np.nan)
        else:
            codes, texts = column.factorize()
            values[:, i], categories[feature.name] = np.where(codes < 0, np.nan, codes), list(map(str, texts))
            if feature.is_plain and not {*feature.values} >= {text.strip() for text in categories[feature.name]}:
                raise ValueError(f"column {feature.name!r} has values that it does not declare")
    return values, categories


def _texts(codes: Floats, categories: list[str]) -> Segment:
    return NUL.join(np.array([*categories, ""], object)[np.nan_to_num(codes, nan=-1).astype(int)])
