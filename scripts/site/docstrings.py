"""A Griffe extension that gives the API reference the docstrings that `help` shows."""

import inspect
from importlib import import_module

import griffe


class FilledDocstrings(griffe.Extension):
    """The estimators' docstrings hold marks such as `$metric`, which are filled in when the class is made."""

    def on_class_instance(self, *, cls: griffe.Class, **_: object) -> None:
        if cls.docstring and cls.path.startswith("sweep.estimators."):
            cls.docstring.value = inspect.getdoc(getattr(import_module(cls.module.path), cls.name))
