import contextlib

import pytest

from tests.standin.model import write_model
from tests.standin.pods import StandinPod
from tests.support.patience import patient_clients  # noqa: F401
from tests.support.redis_server import RedisServer
from tests.support.routers import Router
from tests.support.waiting import wait_for


class Service:
    """Starts pods and routers around one Redis, and stops them all."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.model = write_model(folder / "model")
        self.redis = stack.enter_context(RedisServer())

    def pods(self, *names, model=None, cache=True, **settings):
        redis_url = self.redis.url if cache else None
        pods = [StandinPod(name, model or self.model, redis_url, **settings) for name in names]
        for pod in pods:
            self._stack.callback(pod.launch().kill)
        return [pod.wait() for pod in pods]

    def router(self, pods, **settings):
        configs = [pod.config for pod in pods]
        settings = {"patient": True, "learns": False} | settings
        return self._stack.enter_context(Router(self.folder, configs, **settings))


@pytest.fixture
def service(tmp_path):
    """For a test that breaks something."""
    with contextlib.ExitStack() as stack:
        yield Service(tmp_path, stack)


@pytest.fixture(scope="session")
def shared_service(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        service = Service(tmp_path_factory.mktemp("service"), stack)
        pods = service.pods("a", "b", max_model_len=2**21, host_blocks=2**20)
        yield service, pods, service.router(pods)


@pytest.fixture
def pods(shared_service):
    """Two pods that tests share, so prompts must be fresh."""
    yield shared_service[1]
    for pod in shared_service[1]:
        pod.reset()


@pytest.fixture
def router(shared_service, pods):
    router = shared_service[2]
    before = router.snapshot
    yield router
    fields = set(before.__struct_fields__) - {"version"}
    router.push(**{field: getattr(before, field) for field in fields})
    wait_for(router.wait().idle)
