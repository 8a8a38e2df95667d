import re
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

import sweep
from tests.clusters.harness import dashboard_of, listening, needs_module, write_cluster
from tests.store.harness import TINY


@pytest.mark.slow
def test_the_dashboard_is_the_only_port_and_is_on_loopback(gated, spawn):
    needs_module("bokeh")
    file = write_cluster("local.toml", launcher="local", workers=1)
    driver = gated.run(spawn, file, options=["--dashboard", "--no-progress"])
    address = dashboard_of(driver)
    driver.until(gated.held)
    assert listening([psutil.Process(driver.pid), *driver.descendants()]) == {address}
    with closing(HTTPConnection(*address, timeout=60)) as connection:
        connection.request("GET", "/info/main/workers.html")
        (logs,) = re.findall(r'href="\.\./(logs/[^"]+)"', connection.getresponse().read().decode())
        connection.request("GET", f"/info/{logs}")
        assert connection.getresponse().status == 200
    gated.open()
    log = driver.ends(0)
    assert "0 failed" in log and "Computing" not in log and "left" not in log


def test_without_bokeh_the_extra_is_named_and_no_store_is_made(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    with pytest.raises(sweep.InputError, match=r"needs bokeh.*\[dashboard\]"):
        sweep.run("small.toml", dashboard=True)
    assert not Path("store").exists()


@pytest.mark.slow
def test_a_running_cluster_gets_no_port_opened(project, client, capsys):
    sweep.run(TINY, "cube.zarr", client, dashboard=True, progress=False)
    assert capsys.readouterr() == ("", "This cluster was started without a dashboard, and a run cannot add one.\n")
