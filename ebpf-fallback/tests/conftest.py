import os
from contextlib import closing

import pytest
from engines import Controller, Fallback, Xdp


@pytest.fixture(scope="module")
def engine(request):
    """A live engine, with tables of its own for each module."""
    if request.param is not Controller and os.geteuid():
        pytest.skip("loading the XDP program needs root")
    engine = request.param()
    with closing(engine.gate):
        yield engine


def pytest_generate_tests(metafunc):
    chosen = any(
        mark.args[0] == "engine" for mark in metafunc.definition.iter_markers("parametrize")
    )
    if "engine" in metafunc.fixturenames and not chosen:
        kinds = getattr(metafunc.module, "ENGINES", (Xdp, Fallback, Controller))
        metafunc.parametrize("engine", kinds, indirect=True, scope="module")
