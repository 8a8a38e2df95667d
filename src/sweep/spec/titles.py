"""The readable names that `[titles]` gives to labels."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sweep.errors import InputError, listing, near_miss, quoted, warn

MAX_TITLE_CHARACTERS = 100


def titles_in(table: Mapping[str, Any]) -> dict[str, str]:
    """By label. TOML reads a bare key with a dot, such as `hubness-0.3`, as a table within a table."""
    return dict(_flattened(table, ""))


def titles_by_spec(runs: Iterable[Mapping[str, Any]]) -> dict[object, dict[str, str]]:
    """From a cube's log, with the spec that ran last at the end.

    A spec's titles replace its earlier ones, except for labels that it no longer has: all dicts count as one spec.
    """
    latest: dict[object, dict[str, str]] = {}
    for run in runs:
        for i, table in enumerate(run.get("copy", {}).get("titles", ())):  # of the specs that a copy displaced
            latest[run["started"], i] = titles_in(table)
        earlier = latest.pop(spec := (run.get("name"), run.get("folder")), {})
        asked = {label for labels in run["asked"].values() for label in labels} if "asked" in run else earlier
        kept = {label: title for label, title in earlier.items() if label not in asked}
        latest[spec] = kept | titles_in(run.get("spec", {}).get("titles") or {})
    return latest


def _flattened(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def check_titles(table: Mapping[str, Any], axes: list[list[str]]) -> None:
    """`axes` has the labels of the spec's datasets, algorithms and noise settings."""
    titles = titles_in(table)
    for label, title in titles.items():
        if not isinstance(title, str) or not title.strip():
            raise InputError(f'titles.{label}: should be a text, such as "1-NN (ours)".')
        if len(title) > MAX_TITLE_CHARACTERS or len(title.splitlines()) > 1 or "\0" in title:
            raise InputError(f"titles.{label}: a title is one line of up to {MAX_TITLE_CHARACTERS} characters.")
    for labels in axes:
        shown_as: dict[str, str] = {}
        for label in labels:
            title = titles.get(label, label).strip()
            if (first := shown_as.setdefault(title, label)) != label:
                raise InputError(f"titles: {first} and {label} would both be shown as {quoted(title)}.")
    known = {label for labels in axes for label in labels}
    # Not an error: the store may hold that label from another spec.
    if unknown := [label for label in titles if label not in known]:
        hint = near_miss(unknown[0], known)
        warn(f"titles: this spec has no dataset, algorithm or noise setting {listing(unknown, 5)}. {hint}".rstrip())
