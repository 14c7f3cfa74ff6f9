import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from deployments.runtimes.local.survivor import is_alive
from tests.journeys.newcomer import Newcomer
from tests.support.install import Install


@pytest.fixture(scope="session")
def newcomer():
    # Not in pytest's own folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="keepwarm-newcomer-") as home:
        yield Newcomer(Path(home))


@pytest.fixture(scope="session")
def wheel(newcomer):
    return newcomer.install_wheel()


@pytest.fixture(scope="session")
def engine(newcomer):
    return newcomer.borrow(Path(os.environ["KEEPWARM_ENGINE_PYTHON"]))


@pytest.fixture
def installed(newcomer, request):
    """Afterwards it is stopped as by Ctrl-C, which must leave nothing behind."""

    def shared_memory():
        return {file for file in Path("/dev/shm").iterdir() if file.stat().st_uid == newcomer.uid}

    @contextlib.contextmanager
    def run(program, engine):
        folder, before = newcomer.folder(request.node.name[:40]), shared_memory()
        variables = newcomer.variables | {"KEEPWARM_ENGINE_PYTHON": engine}
        with Install(folder, program, **variables) as install:
            yield install
            processes = install.processes()
            assert {process.uids().real for process in processes} == {newcomer.uid} != {0}
            assert install.interrupt() == 0
            assert not list(filter(is_alive, processes))
            assert shared_memory() <= before

    return run
