"""Tables as the studies and the page on performance hold them."""

from collections.abc import Iterable


def show(rows: Iterable[dict]) -> None:
    """The keys of the first row are the headings. Each row is printed as it arrives."""
    for number, row in enumerate(rows):
        if number == 0:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        print("|", " | ".join(map(str, row.values())), "|", flush=True)
    print()
