"""What the reconciler relies on, held against both runtimes."""

import json
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest

from deployments import actions, allocation, snapshots
from deployments.models import Role
from deployments.reconciler import health
from deployments.runtimes.local.supervisor import Supervisor
from deployments.runtimes.logs import LogQuery, LogRun
from deployments.runtimes.registry import runtime_of
from inference.client import PodClient
from router.client import RouterClient
from tests.support.install import STANDIN
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.django_db, pytest.mark.timeout(600)]


@pytest.fixture
def local_workspace(workspace, settings):
    settings.KEEPWARM_ENGINE_PYTHON = STANDIN
    supervisor = Supervisor(settings.HOME)
    supervisor.forget_programs()
    process = supervisor.launch()
    wait_for(supervisor.pid, 60)
    yield workspace
    supervisor.shut_down()
    process.wait(90)
    supervisor.forget_programs()


@pytest.fixture(params=["local", pytest.param("cluster", marks=pytest.mark.cluster)])
def place(request):
    return request.getfixturevalue(f"{request.param}_workspace")


@pytest.fixture
def runtime(place):
    return runtime_of(place.region)


@pytest.fixture
def bot(place, runtime, model):
    service = actions.deploy(place, {"name": "bot", "model": model})
    assert runtime.maintain(service) == []
    eventually(lambda: runtime.prepare(service, Role.INFERENCE).done)
    return service


def eventually(condition):
    return wait_for(condition, 180, 0.25)


def started(runtime, service, role):
    pod = allocation.add_pod(service, role)
    runtime.start(pod)
    return pod


def await_answer(runtime, pod):
    eventually(lambda: pod.name in runtime.processes(pod.service) and health.answers(pod, runtime))


def lines(runtime, pod, run=LogRun.CURRENT, search=""):
    return runtime.read_log(pod, LogQuery(run, search)).lines


def test_a_region_says_what_it_has_and_who_is_near(place, runtime):
    capacity = runtime.capacity(place.region.resource_groups.get())
    assert capacity.cores
    assert capacity.memory > 1 << 30
    assert any(ip_address("127.0.0.1") in ip_network(own) for own in runtime.own_addresses())
    assert [ip_network(cidr) for cidr in runtime.vpc_addresses(place.region.vpcs.get())]


def test_a_pod_that_was_never_started_has_nothing(runtime, bot):
    pod = allocation.add_pod(bot, Role.INFERENCE)
    assert runtime.processes(bot) == {}
    assert runtime.log(pod) == lines(runtime, pod) == runtime.command_line(pod) == []
    assert not health.answers(pod, runtime)
    assert runtime.stop(pod)


def test_a_pod_runs_is_resumed_as_it_was_and_leaves_only_its_log(runtime, bot):
    redis, pod = (started(runtime, bot, role) for role in (Role.REDIS, Role.INFERENCE))
    await_answer(runtime, redis)
    await_answer(runtime, pod)
    assert {name: each.run for name, each in runtime.processes(bot).items()} == {
        "bot-1": 1,
        "bot-redis": 1,
    }
    command = runtime.command_line(pod)
    assert "--max-model-len" in command
    assert not {bot.secret, bot.redis_password} & set(" ".join(command).split())

    eventually(lambda: runtime.stop(pod))
    assert runtime.stop(pod)
    assert list(runtime.processes(bot)) == ["bot-redis"]
    assert not health.answers(pod, runtime)
    assert len(lines(runtime, pod, search="STAND-IN engine bot-1")) == 1

    pod.service = actions.update(bot, {"engine": {"max_model_len": 1024}})
    runtime.resume(pod)
    await_answer(runtime, pod)
    assert runtime.command_line(pod) == command
    assert PodClient(runtime.reach(pod.url), bot.secret).info().max_model_len == 8192

    eventually(lambda: runtime.stop(pod))
    runtime.forget(pod)
    assert runtime.log(pod) == []


def test_a_pod_that_exits_is_restarted_and_its_earlier_runs_can_be_read(runtime, bot, model):
    fault = Path(model, "standin.json")
    fault.write_text(json.dumps({"fail": "No room"}))
    pod = started(runtime, bot, Role.INFERENCE)
    eventually(lambda: (seen := runtime.processes(bot).get(pod.name)) and seen.run > 1)
    before = runtime.log_version(pod, LogRun.CURRENT)
    fault.unlink()
    await_answer(runtime, pod)

    for run in (LogRun.FIRST, LogRun.PREVIOUS):
        assert "ValueError: No room" in lines(runtime, pod, run)
    eventually(lambda: lines(runtime, pod, search="listens"))
    assert not lines(runtime, pod, search="No room")
    assert runtime.read_log(pod, LogQuery()).has_restarted
    assert not runtime.read_log(pod, LogQuery(lines=1)).complete
    assert runtime.log_version(pod, LogRun.CURRENT) != before
    assert "No room" in runtime.log(pod)[0]
    assert "listens" in runtime.log(pod)[-1]


def test_a_router_starts_from_the_snapshot_which_goes_with_the_service(runtime, bot):
    assert not runtime.has_snapshot(bot)
    version = snapshots.store(bot).version
    assert runtime.has_snapshot(bot)
    router = started(runtime, bot, Role.ROUTER)
    await_answer(runtime, router)
    assert RouterClient(runtime.reach(router.url), bot.secret).state().snapshot_version == version

    eventually(lambda: runtime.halt(bot) and runtime.stop(router))
    runtime.remove(bot)
    assert not runtime.has_snapshot(bot)
