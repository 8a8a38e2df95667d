"""Griffe extensions that make the API reference read as `help` does."""

import inspect
from importlib import import_module
from itertools import groupby

import griffe


class FilledDocstrings(griffe.Extension):
    """The estimators' docstrings hold marks such as `$metric`, which are filled in when the class is made."""

    def on_class_instance(self, *, cls: griffe.Class, **_: object) -> None:
        if cls.docstring and cls.path.startswith("sweep.estimators."):
            cls.docstring.value = inspect.getdoc(getattr(import_module(cls.module.path), cls.name))


class JoinedParameters(griffe.Extension):
    """Griffe repeats the text of an entry such as `store, metric, where` for each name. This keeps it as one."""

    def on_object(self, *, obj: griffe.Object, **_: object) -> None:
        if not obj.docstring or not obj.path.startswith(("sweep.api.", "sweep.estimators.")):
            return
        for section in obj.docstring.parsed:
            if isinstance(section, griffe.DocstringSectionParameters):
                groups = groupby(section.value, lambda parameter: parameter.description or parameter.name)
                section.value = [_joined(list(parameters)) for _, parameters in groups]


def _joined(parameters):
    if len(parameters) == 1:
        return parameters[0]
    names = ", ".join(parameter.name for parameter in parameters)
    return griffe.DocstringParameter(names, description=parameters[0].description)
