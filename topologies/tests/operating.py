"""What the tests of faults and operations share."""

import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from topologies.lab import clients
from topologies.lab.prerequisites import Deployment
from topologies.lab.servers import Server
from topologies.lab.waiting import wait_until

# The opposite of topologies/example.yaml, as far as the servers of `Site` go.
REVERSED = "name: reversed-policy\nextends: baseline\ngroups: [x25519]\n"
WITH_SWITCH = (Deployment.SWITCH_XDP, Deployment.SWITCH_CONTROLLER)


def only(*deployments):
    return pytest.mark.parametrize("deployment", deployments, indirect=True, ids=str)


def device(lab, number=0):
    return lab.gate.status()["devices"][number]


def wait_for_device(lab, number=0, **values):
    wait_until(lambda: values.items() <= device(lab, number).items(), f"a device with {values}")


def error_of(result):
    assert (result.returncode, result.stdout) == (2, ""), result
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr.strip()


def files_of_gate(lab):
    return sorted(path.name for path in lab.directory.glob(f"{lab.gate.control.name}*"))


def has_xdp(node, interface):
    return "prog/xdp" in node.run("ip", "link", "show", interface).stdout


def crosses(lab):
    ping = lab.client.run("ping", "-c1", "-W0.3", lab.new_address(), check=False)
    return ping.returncode == 0


class Site:
    """Servers for each version on each of two groups, of which a policy allows one."""

    def __init__(self, lab, versions=("1.3", "1.2"), client=None, server=None):
        self.lab, self.client = lab, client
        self.servers = {
            (version, group): Server(lab, version, group, node=server)
            for version in versions
            for group in ("P-256", "X25519")
        }

    def visit(self, version, group):
        return clients.python(self.lab, self.servers[version, group].port, node=self.client)

    def allowed_groups(self):
        """The groups that get through. All versions must agree, and the rest must be refused."""
        outcomes = {(group, self.visit(version, group).outcome) for version, group in self.servers}
        assert len(outcomes) == 2 and {o for _, o in outcomes} <= {"served", "refused"}, outcomes
        return {group for group, outcome in outcomes if outcome == "served"}


class Traffic:
    """Visits a site's servers in turn, from a thread, for as long as the `with` lasts."""

    def __init__(self, site):
        self.site, self.attempts = site, []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._visit, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.flow()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def _visit(self):
        while not self._stopping.wait(0.01):
            for version, group in self.site.servers:
                self.attempts.append((group, self.site.visit(version, group)))

    def flow(self, count=12):
        goal = len(self.attempts) + count
        wait_until(lambda: len(self.attempts) >= goal, f"{count} more handshakes")

    @property
    def outcomes(self):
        return {(group, attempt.outcome) for group, attempt in self.attempts}

    @property
    def addresses(self):
        return Counter(attempt.address for _, attempt in self.attempts)


@contextmanager
def undisturbed(site):
    """Traffic in which every allowed handshake must be served, and every other refused."""
    with Traffic(site) as traffic:
        yield traffic
        traffic.flow()
    assert traffic.outcomes == {("P-256", "served"), ("X25519", "refused")}


def logged_addresses(events):
    return Counter(event["server_ip"] for event in events)
