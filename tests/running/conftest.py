"""Real console, Celery, supervisor, Redis and router, with the stand-in engine."""

from pathlib import Path

import pytest

from tests.support.hub import running_hub
from tests.support.install import Install


def pytest_collection_modifyitems(items):
    """Any test here may be the one that starts the install or ends it."""
    for item in items:
        if item.path.parent == Path(__file__).parent and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(400))


@pytest.fixture(scope="package")
def shared_install(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    with (
        running_hub(folder / "hub") as hub,
        Install(folder, HF_ENDPOINT=hub.url, HF_HUB_CACHE=folder / "hub-cache") as install,
    ):
        install.hub = hub
        yield install.up()


@pytest.fixture
def install(shared_install):
    yield shared_install
    shared_install.delete_all()
