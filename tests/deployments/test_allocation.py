import pytest

from deployments import actions, allocation, configs
from deployments.errors import Refused
from deployments.fit.resources import Capacity, Gpu
from deployments.models import Role
from deployments.runtimes.local import machine
from deployments.units import GIB
from inference.config.command import engine_command, engine_environment


def test_pods_get_cores_of_their_own_until_there_are_none_left(workspace, model):
    service = actions.deploy(workspace, {"name": "a", "model": model, "cores_per_pod": 2})
    cores = [allocation.add_pod(service, Role.INFERENCE).cores for _ in range(3)]
    assert cores == [[0, 1], [2, 3], [0, 1]]


def test_a_rolling_restart_on_a_full_machine_ends_with_every_core_in_use(workspace, model):
    service = actions.deploy(workspace, {"name": "a", "model": model, "replicas": 2})
    old = [allocation.add_pod(service, Role.INFERENCE) for _ in range(2)]
    service = actions.restart(service)
    for pod in old:
        allocation.add_pod(service, Role.INFERENCE)
        pod.delete()
    assert [pod.cores for pod in service.pods.all()] == [[0, 1], [2, 3]]


def test_pods_get_only_their_groups_gpus_and_never_the_same_one(workspace, model, monkeypatch):
    cards = tuple(Gpu(f"GPU-{n}", "Card", 24 * GIB) for n in range(5))
    monkeypatch.setattr(machine, "capacity", lambda: Capacity((0,), 256 * GIB, 256 * GIB, cards))
    workspace.region.resource_groups.update(gpus=[card.uuid for card in cards[1:]])
    spec = {"model": model, "template": "single-machine-multi-gpu"}
    first, second = (actions.deploy(workspace, spec | {"name": name}) for name in "ab")

    pods = [
        configs.pod_config(allocation.add_pod(s, Role.INFERENCE), model) for s in (first, second)
    ]
    visible = [engine_environment(pod)["CUDA_VISIBLE_DEVICES"] for pod in pods]
    assert visible == ["GPU-1,GPU-2", "GPU-3,GPU-4"]
    assert "--tensor-parallel-size 2" in " ".join(engine_command(pods[0]))
    with pytest.raises(Refused, match="which has 0 free"):
        actions.deploy(workspace, spec | {"name": "c"})


def test_a_stopped_service_frees_its_memory_and_must_fit_again_to_start(workspace, model):
    spec = {"model": model, "context_cache": {"capacity": "9GiB"}}
    first = actions.deploy(workspace, spec | {"name": "a"})
    with pytest.raises(Refused, match="Needs"):
        actions.deploy(workspace, spec | {"name": "b"})
    first = actions.stop(first)
    actions.deploy(workspace, spec | {"name": "b"})
    with pytest.raises(Refused, match="Needs"):
        actions.start(first)


def test_a_service_takes_its_addresses_from_its_vswitch_until_that_is_full(workspace, model):
    workspace.region.vpcs.get().vswitches.create(name="small", cidr="127.9.9.0/28")
    spec = {"model": model, "network": {"vswitch": "small"}}
    assert actions.deploy(workspace, spec | {"name": "a"}).endpoint.startswith("http://127.9.9.10:")
    with pytest.raises(Refused, match="vSwitch small"):
        actions.deploy(workspace, spec | {"name": "b"})


def test_only_a_public_service_listens_beyond_the_machine(service):
    def listens_on(service):
        return configs.replica_config(allocation.add_pod(service, Role.ROUTER), "", "").host

    assert listens_on(service).startswith("127.")
    assert listens_on(actions.update(service, {"network": {"public": True}})) == "0.0.0.0"


def test_a_catalogue_model_brings_its_parsers_unless_told_otherwise(workspace, hub):
    hub.publish("Qwen/Qwen3-8B")
    spec = {"name": "a", "model": "Qwen3-8B", "engine": {"reasoning_parser": "none"}}
    pod = configs.pod_config(
        allocation.add_pod(actions.deploy(workspace, spec), Role.INFERENCE), ""
    )
    assert (pod.tool_call_parser, pod.reasoning_parser) == ("hermes", None)
