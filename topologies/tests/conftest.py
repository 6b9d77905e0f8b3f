"""Fixtures for live tests. Each test that uses one runs in all three deployments."""

from importlib.util import find_spec

import pytest

from topologies.lab.prerequisites import GATED, ML_KEM_OPENSSL, Deployment

if find_spec("mininet"):
    from topologies.lab.topology import Lab
else:
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="module", params=GATED, ids=str)
def deployment(request):
    """Narrow it with `@pytest.mark.parametrize("deployment", [...], indirect=True)`."""
    deployment = Deployment(request.param)
    if lack := deployment.lacks():
        pytest.skip(f"{deployment}: {lack}")
    return deployment


@pytest.fixture
def lab(deployment):
    """A network of the test's own, whose gate is not started yet."""
    with Lab(deployment) as lab:
        yield lab


@pytest.fixture(scope="module")
def enforcing_lab(deployment):
    """A network that a module's tests share, enforcing topologies/example.yaml."""
    with Lab(deployment) as lab:
        lab.gate.start()
        yield lab


@pytest.fixture(scope="module")
def impaired_lab(deployment):
    """Like `enforcing_lab`, with an impairing link on each side of the gate."""
    with Lab(deployment, impaired=True) as lab:
        lab.gate.start()
        yield lab


@pytest.fixture(scope="session")
def ml_kem_openssl():
    if not ML_KEM_OPENSSL.exists():
        pytest.skip("no OpenSSL with ML-KEM: make test-tools installs one with micromamba")
    return ML_KEM_OPENSSL


def pytest_terminal_summary(terminalreporter):
    for deployment in GATED:
        if lack := deployment.lacks():
            message = f"NOT TESTED LIVE: {deployment}, because {lack}"
            terminalreporter.write_sep("!", message, yellow=True, bold=True)
