"""Runs across a slow network, among hosts that share neither the data, nor the store, nor the time."""

import shutil
import sys
import time
from contextlib import suppress

import psutil
import pytest

from sweep.clusters.tls import bracketed
from tests.clusters.harness import Sshd, alive, certify, python_command, write_cluster
from tests.clusters.network import PATH, Network, clock_off_by
from tests.conftest import needs
from tests.support import until

IPV4, IPV6 = "10.9.0.{}", "fd00:9::{}"
pytestmark = pytest.mark.slow


@pytest.fixture
def network(spawn, project, gated):
    spec = project / "gated.toml"  # with enough blocks for a worker that joins late
    spec.write_text(spec.read_text().replace("folds = 3", "folds = 3, repeats = 3"))
    return Network(spawn, project)


def fitting(gated, host):
    """The live processes on that host that have come to the gate."""
    found = []
    for pid in {int(path.name.partition("-")[0]) for path in gated.gate.glob("*-*")}:
        with suppress(psutil.Error, OSError):
            if host.runs(process := psutil.Process(pid)):
                found.append(process)
    return alive(found)


def by_ssh(spawn, folder, hosts, reached_at=None):
    """The last host's clock is behind."""
    server = Sshd(folder)
    for host in hosts:
        server.start(spawn, host.address, 22, host.inside, clock_off_by(-5, folder) if host is hosts[-1] else {})
    addresses = reached_at or [host.address for host in hosts]
    keys = {"key_file": folder / "user", "known_hosts": folder / "host.known", "python": python_command()}
    return write_cluster("ssh.toml", launcher="ssh", hosts=addresses, cores=1, **keys)


def cut_off_while_it_sends_results(network, gated, driver, hosts):
    driver.until(lambda: all(fitting(gated, host) for host in hosts))
    network.cut_off(hosts[-1])
    gated.open()
    time.sleep(3)
    assert driver.poll() is None, driver.log  # the blocks of that host are still out
    network.reconnect(hosts[-1])


@pytest.mark.parametrize("family", [IPV6, IPV4])
def test_ssh_across_a_network_with_a_short_partition(network, gated, spawn, tmp_path_factory, family):
    here, *hosts = (network.host(family.format(i), is_driver=i == 1) for i in (1, 2, 3))
    assert hosts[0].run(f"ls {gated.project}") == ""
    driver = gated.run(spawn, by_ssh(spawn, tmp_path_factory.mktemp("sshd"), hosts), before=here.inside)
    driver.until(lambda: fitting(gated, hosts[-1]))
    assert fitting(gated, hosts[-1])[0].environ()["CLOCK_ERROR"] == "-300"
    cut_off_while_it_sends_results(network, gated, driver, hosts)
    driver.ends(0)
    gated.assert_right()


def test_a_host_that_is_cut_off_for_long_is_given_up_and_joins_again(network, gated, spawn, tmp_path_factory):
    here, *hosts = (network.host(IPV4.format(i), is_driver=i == 1) for i in (1, 2, 3))
    driver = gated.run(spawn, by_ssh(spawn, tmp_path_factory.mktemp("sshd"), hosts), before=here.inside)
    before = driver.until(lambda: fitting(gated, hosts[0]) and fitting(gated, hosts[1]))
    network.cut_off(hosts[1])
    until(lambda: "another takes its place" in driver.log, 150)
    network.reconnect(hosts[1])
    driver.until(lambda: set(fitting(gated, hosts[1])) - set(before))
    until(lambda: not alive(before))
    gated.open()
    driver.ends(0)
    gated.assert_right()


def test_ssh_to_a_host_behind_nat(network, gated, spawn, tmp_path_factory):
    needs(shutil.which("nft", path=PATH), "nft is not installed")
    here, host = network.host("10.9.0.1", is_driver=True), network.host("192.168.9.2")
    host.run("ip route add default via 192.168.9.254")
    network.switch.run("""
        ip address add 10.9.0.254/24 dev bridge0; ip address add 192.168.9.254/24 dev bridge0
        echo 1 > /proc/sys/net/ipv4/ip_forward
        nft 'add table ip nat; add chain ip nat entry { type nat hook prerouting priority -100; }'
        nft add rule ip nat entry ip daddr 10.9.0.254 tcp dport 22 dnat to 192.168.9.2
    """)
    gated.open()
    file = by_ssh(spawn, tmp_path_factory.mktemp("sshd"), [host], reached_at=["10.9.0.254"])
    gated.run(spawn, file, before=here.inside).ends(0)
    gated.assert_right()


@pytest.mark.parametrize("family", [IPV4, IPV6])
def test_a_running_cluster_with_tls_across_a_network(network, gated, spawn, tmp_path_factory, family):
    here, head, *hosts = (network.host(family.format(i), is_driver=i == 1) for i in (1, 2, 3, 4))
    tls = certify(folder := tmp_path_factory.mktemp("tls"))
    address = f"tls://{bracketed(head.address)}:8786"

    def dask(host, *words, env=None):
        options = [f"--tls-{key.replace('_', '-')}={path}" for key, path in tls.items()]
        options += ["--host", bracketed(host.address), "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return spawn(*host.inside, sys.executable, "-m", "dask", *words, *options, env=env)

    dask(head, "scheduler", "--port", 8786).says("Scheduler at")
    for host in hosts:
        dask(host, "worker", address, "--nthreads", 1, env=clock_off_by(5, folder) if host is hosts[-1] else None)
    file = write_cluster("tls.toml", address=address, **tls)
    behind = gated.run(spawn, file, before=here.inside, env=clock_off_by(-5, folder))
    assert "not yet valid by this machine's clock" in behind.ends(1)
    driver = gated.run(spawn, file, before=here.inside)
    cut_off_while_it_sends_results(network, gated, driver, hosts)
    driver.ends(0)
    gated.assert_right()
