from tests.standin.model import write_embedder
from tests.support.cached_services import (
    Caller,
    fresh_question,
    is_one_cluster,
    semantic,
    shard_pods,
    shards,
)
from tests.support.waiting import wait_for


def running(install, *names):
    return {name: [process.pid for process in install.processes(name)] for name in names}


def test_the_caches_parts_come_change_and_go_while_pods_and_routers_run_on(install):
    service = install.deploy("steady")
    service.wait("Running")
    caller, question = Caller(service), fresh_question()
    before = running(install, "steady-1", "steady-router-1", "steady-redis")

    service.patch(result_cache=semantic(install))
    names = {pod["name"] for pod in service.wait("Running")["pods"]}
    assert names - set(before) == {"steady-results-1", "steady-embedder"}
    assert service.get("pods/steady-embedder/log/")["runs"]
    caller.until_from(question, "memory")

    service.patch(result_cache={"shards": 3})
    service.wait("Running")
    assert len(shards(install, service)) == 3
    assert is_one_cluster(shards(install, service))

    service.crash(*(pod["name"] for pod in shard_pods(service)))
    wait_for(lambda: is_one_cluster(shards(install, service)))

    parts = {pod["name"] for pod in service.get()["pods"]} - set(before)
    service.patch(result_cache={"enabled": False})
    assert {pod["name"] for pod in service.wait("Running")["pods"]} == set(before)
    assert not any(running(install, *parts).values())
    assert caller.ask(question)[1] is None
    assert running(install, *before) == before


def test_changed_files_in_a_models_folder_miss_and_ask_for_a_restart(install):
    service = install.deploy("refiled", result_cache={"enabled": True})
    service.wait("Running")
    caller, question = Caller(service), fresh_question()
    caller.until_from(question, "memory")

    install.model("refiled")
    service.wait("Degraded", saying="Restart the service")
    assert [caller.ask(question)[1] for _ in range(2)] == [None, None]
    service.post("restart/")
    service.wait("Running")
    caller.until_from(question, "memory")


def test_an_embedding_model_needs_only_a_name_and_runs_without_redis(install):
    service = install.deploy("vectors", model=str(write_embedder(install.folder / "models" / "e")))
    assert sorted(pod["role"] for pod in service.wait("Running")["pods"]) == ["inference", "router"]
    vectors = service.client().embeddings.create(model="vectors", input=["one", "two"]).data
    assert vectors[0].embedding != vectors[1].embedding
