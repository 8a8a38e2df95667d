"""A result as the text that its command prints. The terminal's own format is in `cli`."""

from dataclasses import replace

from sweep.analysis.rerun_hints import is_call
from sweep.analysis.results import Contrast, Result, TableResult
from sweep.reporting.tables.display import DisplayTable
from sweep.reporting.tables.latex import latex
from sweep.reporting.tables.layouts import display, display_effects
from sweep.reporting.tables.text_formats import as_csv, as_json, markdown, with_source

FOR_PROGRAMS = {"csv": as_csv, "json": as_json}
_FOR_READERS = {"markdown": markdown, "latex": latex}


def in_format(result: Result, format: str, long: bool = False) -> Result:
    """With the options of the output at the end of its command."""
    options = f" --long --format {format}" if long else f" --format {format}"
    return (
        result if not result.command or is_call(result.command) else replace(result, command=result.command + options)
    )


def layout(result: TableResult, long: bool = False) -> DisplayTable:
    return display_effects(result) if long and isinstance(result, Contrast) else display(result)


def exported(result: TableResult, format: str, long: bool = False, saved: bool = False) -> str:
    """What `result.command` gives with `--format`, and with `--long` and `--out` if asked, less the last newline."""
    result = in_format(result, format, long)
    if format in FOR_PROGRAMS:
        return FOR_PROGRAMS[format](with_source(result) if saved else result.frame)
    return _FOR_READERS[format](layout(result, long))
