"""Asking another process which code it has.

The question travels as text for the built-in `eval`: a function pickled by name would need this package
at the other end, and one pickled by value the same version of Python.
"""

from collections.abc import Iterable, Mapping

Revisions = Mapping[str, str | None]  # by package; None if it is absent

_PROGRAM = """
import importlib, importlib.util, sys

def answer(names):
    importlib.invalidate_caches()
    found = importlib.util.find_spec("sweep")
    # A mere folder of that name, as in the working directory, is found too.
    if found is None or found.origin is None:
        return {"sweep": None}
    try:
        from sweep.methods.outside.revisions import installed_revision
    except Exception as error:
        return {"sweep": f"unknown, {type(error).__name__}: {error}"}
    # What a process has imported is not changed by a later upgrade of the files.
    loaded = vars(sys.modules["sweep"]).setdefault("_revisions_when_loaded", {})
    for name in names:
        if name not in loaded or name not in sys.modules:
            loaded[name] = installed_revision(name)
    return {name: loaded[name] for name in names}
"""

_own_revision: dict[str, str] = {}


def question(names: Iterable[str]) -> str:
    """An expression whose value is the `Revisions` of the process that evaluates it."""
    return f"(lambda space: exec({_PROGRAM!r}, space) or space['answer']({list(names)!r}))({{}})"


def as_loaded(packages: Mapping[str, str]) -> dict[str, str]:
    """The revisions to demand. The driver, too, goes on running the sweep that it first loaded."""
    if "sweep" in packages:
        _own_revision.setdefault("sweep", packages["sweep"])
    return {name: _own_revision.get(name, revision) for name, revision in packages.items()}


def objection(found: Revisions, wanted: Mapping[str, str]) -> str | None:
    """Why a process cannot take part, as the end of a sentence about it."""
    for name, revision in found.items():
        if revision is None:
            return f"lacks the package {name}"
        if revision != wanted.get(name, revision):
            return f"has other code of {name} ({revision}; the driver has {wanted[name]})"
    return None
