"""An exception as the text that the cube stores: its message, and a short traceback with source lines."""

import bdb
import sysconfig
import traceback
from pathlib import Path
from types import TracebackType

from sweep.schema import Cause
from sweep.trial import breakpoints
from sweep.trial.breakpoints import BREAKPOINT_ADVICE, BreakpointInRun

_SWEEP = f"{Path(__file__).parents[1]}/"
_STANDARD_LIBRARY = f"{sysconfig.get_path('stdlib')}/"
# Every cause is kept in the cube's root document.
_MOST_USER_FRAMES, _MOST_OTHER_FRAMES, _MOST_CHAINED, _LONGEST_LINE = 6, 4, 2, 160


def cause_of(step: str, error: BaseException) -> Cause:
    if isinstance(error, BreakpointInRun | bdb.BdbQuit):
        message = BREAKPOINT_ADVICE
    else:
        message = f"{type(error).__name__}: {' '.join(str(error).split())}"[:1000].removesuffix(": ")
    lines = _frames(error)
    for _ in range(_MOST_CHAINED):
        earlier = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        if earlier is None or not earlier.__traceback__:
            break
        # Without its message, whose numbers could make a cause of every cell.
        lines, error = [*_frames(earlier), f"{type(earlier).__name__}, which led to:", *lines], earlier
    return Cause(step, _printable(message), "\n".join(map(_printable, lines)))


def in_real_files(cause: Cause, copy: str, folder: Path) -> Cause:
    """For code that ran from a temporary copy of the modules in `folder`."""
    real = _printable(str(folder))
    return cause._replace(
        error=cause.error.replace(copy, real), traceback=cause.traceback.replace(_printable(copy), real)
    )


def passes_through_user_code(error: BaseException) -> bool:
    return any(_is_users(frame) for frame in traceback.extract_tb(error.__traceback__))


def from_outside_code(whole: TracebackType | None) -> TracebackType | None:
    """Without the frames of sweep that lead to the method. Whole, if the error arose in sweep itself."""
    rest = whole
    while rest and rest.tb_frame.f_code.co_filename.startswith(_SWEEP):
        rest = rest.tb_next
    return rest or whole


def _frames(error: BaseException) -> list[str]:
    """The last few, and the user's own however deep in a library the error arose."""
    frames = list(traceback.extract_tb(from_outside_code(error.__traceback__)))
    if isinstance(error, BreakpointInRun | bdb.BdbQuit):
        frames = [frame for frame in frames if frame.filename not in (breakpoints.__file__, bdb.__file__)]
    users = [i for i, frame in enumerate(frames) if _is_users(frame)]
    shown = {*users[:1], *users[1 - _MOST_USER_FRAMES :], *range(len(frames))[-_MOST_OTHER_FRAMES:]}
    lines = []
    for i, frame in enumerate(frames):
        if i in shown:
            lines.append(f"{_installed_name(frame.filename) or frame.filename}:{frame.lineno} in {frame.name}")
            if frame.line:
                lines.append(f"    {frame.line[:_LONGEST_LINE]}")
        elif i == 0 or i - 1 in shown:
            lines.append("...")
    return lines


def _is_users(frame: traceback.FrameSummary) -> bool:
    is_compiled = frame.filename.startswith("<frozen") or frame.filename.endswith((".pyx", ".pxi", ".tp"))
    return not is_compiled and not _installed_name(frame.filename)


def _installed_name(path: str) -> str | None:
    """Without the place of the installation, so that workers on different machines report one cause."""
    if path.startswith(_SWEEP):
        return f"sweep/{path.removeprefix(_SWEEP)}"
    for folder in ("/site-packages/", "/dist-packages/", _STANDARD_LIBRARY):
        if folder in path:
            return path.rpartition(folder)[2]
    return None


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
