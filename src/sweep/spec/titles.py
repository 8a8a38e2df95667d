"""The readable names that `[titles]` gives to labels."""

from collections.abc import Iterator, Mapping
from typing import Any

from sweep.errors import InputError, listing, near_miss, quoted, warn

MAX_TITLE_CHARACTERS = 100


def titles_in(table: Mapping[str, Any]) -> dict[str, str]:
    """By label. TOML reads a bare key with a dot, such as `hubness-0.3`, as a table within a table."""
    return dict(_flattened(table, ""))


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
