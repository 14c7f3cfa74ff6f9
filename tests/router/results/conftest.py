import contextlib

import pytest

from tests.router.conftest import Service
from tests.support.redis_server import RedisCluster
from tests.support.results import Cached
from tests.support.waiting import wait_for


@pytest.fixture(scope="session")
def shared_cached(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        service = Service(tmp_path_factory.mktemp("cached"), stack)
        cluster = stack.enter_context(RedisCluster())
        pods = service.pods("a", cache=False, max_model_len=2**18)
        routers = [service.router(pods) for _ in range(2)]
        yield Cached(routers, pods[0], cluster.urls)


@pytest.fixture
def cached(shared_cached):
    """Two router replicas, each with a disk of its own, and a Redis Cluster of three shards."""
    shared_cached.reset()
    yield shared_cached
    shared_cached.pod.reset()
    wait_for(shared_cached.router.idle)


@pytest.fixture
def breakable(service):
    """The same with one Redis, `service.redis`, for a test that breaks something."""
    pods = service.pods("a", cache=False)
    routers = [service.router(pods) for _ in range(2)]
    return Cached(routers, pods[0], [service.redis.url])
