"""The options of all commands, and how a command names those that it takes."""

from collections.abc import Callable
from enum import StrEnum
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any, NamedTuple

import typer

Command = Callable[..., None]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


class Option(NamedTuple):
    """Its name is that of the public function's parameter. Unless it is given, that keeps its default."""

    help: str
    metavar: str | None = None
    kind: Any = str
    default: Any = None  # `...` if it must be given
    flags: tuple[str, ...] = ()  # if not just its name
    least: int | None = None
    is_argument: bool = False

    def parameter(self, name: str) -> Parameter:
        if self.is_argument:
            declared = typer.Argument(self.default, metavar=self.metavar, help=self.help)
        else:
            flags = self.flags or (f"--{name.replace('_', '-')}",)
            declared = typer.Option(self.default, *flags, metavar=self.metavar, help=self.help, min=self.least)
        return Parameter(name, Parameter.KEYWORD_ONLY, default=declared, annotation=self.kind)


def argument(metavar: str, help: str, kind: Any = str) -> Option:
    """A metavar in brackets stands for one that may be left out."""
    return Option(help, metavar, kind, None if metavar.startswith("[") else ..., is_argument=True)


def flag(help: str) -> Option:
    return Option(help, kind=bool, default=False)


def repeated(help: str, metavar: str, *flags: str) -> Option:
    return Option(help, metavar, list[str], flags=flags)


# Those that several commands take. Arguments are in capitals.
OPTIONS = {
    "STORE": argument("STORE", "A cube, such as store/demo.zarr."),
    "SPEC": argument("SPEC", "A TOML file, or a preset such as demo."),
    "where": repeated("Such as ratio=0.2, k=1,3, noise_rate=0.1..0.3, 'dataset!=iris' or 'algorithm=knn-*'.", "K=V"),
    "spec": Option("Keep only the cells that this spec or preset asks for.", "SPEC"),
    "format": Option("How to print the table.", kind=Format, default=Format.table),
    # Running
    "store": Option("The cube. Default: store/<spec name>.zarr."),
    "shard": Option(
        "Only the Ith of N shares, which may run at once into one store. auto: by the job's array or srun task.", "I/N"
    ),
    "workers": Option("Worker processes. Default: one for each core.", kind=int, least=1),
    "cluster": Option("tcp://… or tls://…, a scheduler file, or a TOML file that starts a cluster."),
    "recompute": flag("Discard and redo outdated or damaged cells."),
    "keep_results": flag("Accept a change of code, library or revision as harmless."),
    "retry_failed": flag("Try failed cells again."),
    "fail_fast": flag("Stop at the first failed cell."),
    "dashboard": flag("Open Dask's dashboard on loopback, and print its address."),
    "progress": Option("Show progress and time left on stderr.", None, bool, True, ("--progress/--no-progress",)),
    # Tables
    "metric": repeated("From `sweep list metrics`, or module:function. Default: accuracy and mse.", "M"),
    "better": Option("For a metric that does not say.", "higher|lower"),
    "pooled": flag("Score the joined predictions of each repeat's folds. Not for tests on one dataset."),
    "across_ratios": flag("Set each algorithm at each ratio, as ALGORITHM@RATIO, against the rest."),
    "reference": Option("Test each other algorithm against this one.", "ALGORITHM"),
    "reference_at": repeated(
        "Take the reference from, say, ratio=1. Alone: each algorithm against itself, also at space=baseline.", "K=V"
    ),
    "test": Option("corrected (the default), student, welch, paired, wilcoxon or bayes.", "T"),
    "correction": Option("holm (the default), over the whole table, or none.", "C"),
    "alpha": Option("The level of the tests, and 1 − that of the intervals. Default: 0.05.", "A", float),
    "rope": Option(
        "For bayes: gaps within ±R are none. For errors such as mse, R is a share. Default: 0.01.", "R", float
    ),
    "posthoc": Option("For ranks: nemenyi (the default), or wilcoxon with Holm's correction.", "T"),
    "pairs": flag("Print the test of each pair of algorithms instead."),
    "long": flag("A row for each comparison, with interval and effect size."),
    "plot": Option("Draw it, as .png, .svg or .pdf.", "FILE", Path),
    "out": Option("Save the table, with its command and runs.", "FILE", Path),
    # Datasets
    "target": Option("The column to predict.", "COLUMN"),
    "task": Option("classification or regression. Default: inferred."),
    "drop": repeated("Ignore this column. May be repeated.", "COLUMN"),
}


def takes(names: str, **own: Option) -> Callable[[Command], Command]:
    """A command with these options: the `own`, and others from the table. It gets those that have a value."""

    def command(function: Command) -> Command:
        def with_given(**options: Any) -> None:
            function(**{name: value for name, value in options.items() if value is not None})

        options = {name.lower(): own.get(name) or OPTIONS[name] for name in names.split()} | own
        signature = Signature([option.parameter(name) for name, option in options.items()])
        vars(with_given)["__signature__"] = signature
        with_given.__name__, with_given.__doc__ = function.__name__.rstrip("_"), function.__doc__
        return with_given

    return command
