import pytest


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run real vLLM and a real browser")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all"):
        return
    slow = [i for i in items if i.get_closest_marker("engine") or i.get_closest_marker("browser")]
    config.hook.pytest_deselected(items=slow)
    items[:] = [item for item in items if item not in slow]


@pytest.fixture
def redis_server():
    from tests.support.redis_server import RedisServer

    with RedisServer() as server:
        yield server
