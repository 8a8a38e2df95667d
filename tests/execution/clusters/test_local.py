import psutil

from tests.execution.clusters.harness import alive, listening
from tests.support import COMMAND, until


def test_the_default_run_listens_on_loopback_only_and_leaves_no_process(gated, spawn):
    driver = spawn(*COMMAND, "run", "gated.toml", cwd=gated.project)
    driver.until(gated.held)
    processes = [psutil.Process(driver.pid), *driver.descendants()]
    assert listening(processes[:1])
    assert listening(processes[1:])
    assert {host for host, _ in listening(processes)} == {"127.0.0.1"}
    driver.kill()
    until(lambda: not alive(processes))
