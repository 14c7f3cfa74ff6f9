import os
from unittest import mock

import hypothesis
import pytest
from django.conf import settings

from deployments.runtimes.local import tools
from tests.support.redis_server import RedisServer

pytest_plugins = [
    "tests.support.places",
    "tests.support.hub",
    "tests.support.history",
    "tests.support.browser",
    "tests.support.cluster",
]

# The same examples on every run, and no clock. `--hypothesis-profile=long` looks for new ones.
hypothesis.settings.register_profile(
    "default",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.register_profile(
    "long", hypothesis.settings.get_profile("default"), derandomize=False, max_examples=2000
)
# Hypothesis also draws constants from whatever source is imported, so any edit, or another order of
# tests, would change the examples.
mock.patch("hypothesis.internal.conjecture.providers.is_local_module_file", lambda _: False).start()


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run real vLLM and a real browser")


def pytest_collection_modifyitems(config, items):
    lacking = set() if config.getoption("--all") else {"engine", "browser"}
    # Collecting alone fetches what the tests need, for a cluster that has no way out.
    if not (os.environ.get("KEEPWARM_TEST_KUBECONFIG") or config.getoption("--collect-only")):
        lacking.add("cluster")
    left_out = [item for item in items if any(map(item.get_closest_marker, lacking))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish(session):
    """Installs Redis and the engine as the product does, outside any test's time limit."""
    cache = settings.KEEPWARM_CACHE
    redis = tools.redis_server(cache, settings.KEEPWARM_REDIS_SERVER)
    os.environ["KEEPWARM_REDIS_SERVER"] = str(redis)
    if any(item.get_closest_marker("engine") for item in session.items):
        engine = tools.engine_python(cache, settings.KEEPWARM_ENGINE_PYTHON, "cpu", lambda *_: None)
        os.environ["KEEPWARM_ENGINE_PYTHON"] = str(engine)


@pytest.fixture
def redis_server():
    with RedisServer() as server:
        yield server
