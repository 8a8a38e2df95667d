import os
import re
import termios
from pathlib import Path

import psutil
import pytest

import sweep
from sweep.execution.progress import Terminal
from sweep.store.storage import Storage
from tests.store.harness import TINY
from tests.support import assert_same, ended, n_done, toml, until


def shown(printed):
    """The lines that a terminal is left with."""
    lines = []
    for line in printed.split("\n"):
        text = ""
        for piece in line.split("\r"):
            text = piece + text[len(piece) :]
        lines.append(text.rstrip())
    return lines


def test_a_terminal_keeps_one_bar_below_the_messages_and_within_its_width():
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 21))
    with open(theirs, "w") as stream, open(ours, "rb", 0) as printed:  # noqa: PTH123
        screen = Terminal(stream)
        screen.draw("a long bar, far wider than the window")
        screen.say("note")
        screen.draw("last")
        screen.close()
        screen.say("end")
        text = b""
        while b"end\r\n" not in text:
            text += printed.read(1000)
    assert shown(text.decode()) == ["note", "last", "end", ""]
    assert max(map(len, re.split("[\r\n]", text.decode()))) == 20


@pytest.mark.slow
def test_python_shows_progress_and_the_summary_on_stderr_unless_told_not_to(project, client, capsys):
    sweep.run(TINY, "quiet.zarr", client, progress=False)
    sweep.resume("quiet.zarr", client, progress=False)
    assert capsys.readouterr() == ("", "")
    sweep.run(TINY, "cube.zarr", client)
    out, err = capsys.readouterr()
    assert not out and "\r" not in err
    *_, bar, summary = err.splitlines()
    assert "100%  2/2 cells  0:00:00 left" in bar and summary.startswith("cube.zarr: computed 2 cells in ")
    sweep.resume("cube.zarr")
    assert capsys.readouterr().err.startswith("cube.zarr: nothing computed; 2 already done, 0 failed")


@pytest.fixture
def kernel(project):
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc", ip="kernel")
    manager.start_kernel(cwd=project, env=os.environ | {"IPYTHONDIR": str(project / "ipython")})
    connection = manager.client()
    try:
        connection.start_channels()
        connection.wait_for_ready(120)
        yield manager, connection
    finally:
        connection.stop_channels()
        manager.shutdown_kernel(now=True)


def outputs(connection, request):
    """Of one cell, as (kind, content), once it has ended."""
    found = []
    while True:
        message = connection.get_iopub_msg(timeout=200)
        if message["parent_header"].get("msg_id") == request:
            if message["content"].get("execution_state") == "idle":
                return found
            found.append((message["msg_type"], message["content"]))


def printed(cell):
    return "".join(content["text"] for kind, content in cell if kind == "stream" and content["name"] == "stdout")


@pytest.mark.slow
def test_a_kernel_redraws_one_line_and_goes_on_after_an_interruption(project, client, kernel):
    manager, connection = kernel
    gate = project / "gate"
    gate.mkdir()
    algorithms = f'{{ learner = "own.First", gate = "{gate}", free = 4 }}'
    Path("gated.toml").write_text(toml(algorithms=algorithms))
    code = "import sweep\ncube = sweep.run('gated.toml', 'cube.zarr', workers=1)"
    request = connection.execute(code, stop_on_error=False)
    until(lambda: len(list(gate.iterdir())) > 4 and n_done("cube.zarr"))
    process = psutil.Process(manager.provisioner.pid)
    family = process.children(recursive=True)
    manager.interrupt_kernel()
    first = outputs(connection, request)
    assert [content["ename"] for kind, content in first if kind == "error"] == ["KeyboardInterrupt"]
    assert "Interrupted. What had finished is saved." in printed(first)
    assert family and until(lambda: all(map(ended, family))) and not process.children()
    assert Storage("cube.zarr").holder() is None
    kept = n_done("cube.zarr")
    assert 0 < kept < 15

    (gate / "open").touch()
    second = outputs(connection, connection.execute(code))
    assert re.search(rf"computed {15 - kept} cells in .* {kept} already done", printed(second))
    bars = [(kind, content) for kind, content in second if kind.endswith("display_data")]
    assert [kind for kind, _ in bars] == ["display_data"] + ["update_display_data"] * (len(bars) - 1)
    assert len(bars) > 1 and len({content["transient"]["display_id"] for _, content in bars}) == 1
    assert "100%" in bars[-1][1]["data"]["text/plain"]
    assert not [content for kind, content in second if kind == "error" or content.get("name") == "stderr"]
    assert not process.children()
    sweep.run("gated.toml", "undisturbed.zarr", client)
    assert_same("cube.zarr", "undisturbed.zarr")
