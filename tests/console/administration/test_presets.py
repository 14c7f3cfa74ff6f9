import pytest

from deployments import actions, allocation, configs
from deployments.errors import Refused
from deployments.models import Role, Service
from deployments.units import MIB

PAIR = {"replicas": 2, "engine": {"max_model_len": 512}, "context_cache": {"capacity": "64 mib"}}


def parsers(service):
    pod = configs.pod_config(allocation.add_pod(service, Role.INFERENCE), "")
    return pod.tool_call_parser, pod.reasoning_parser


def names(rest, path):
    return [row["name"] for row in rest("get", path)["results"]]


def test_an_entry_gives_a_folder_a_name_and_parsers(rest, workspace, model):
    entry = rest("post", "catalogue/", {"model": model, "tool_call_parser": "hermes"})
    assert (entry["name"], entry["family"], entry["built_in"]) == ("tiny", "Your models", False)
    service = actions.deploy(workspace, {"name": "bot", "model": "Tiny"})
    assert (service.spec.model, parsers(service)) == (model, ("hermes", None))


def test_changing_or_removing_an_entry_changes_no_service(rest, workspace, model):
    rest("post", "catalogue/", {"model": model, "tool_call_parser": "hermes"})
    service = actions.deploy(workspace, {"name": "bot", "model": "tiny"})
    rest("patch", "catalogue/tiny/", {"tool_call_parser": "none", "reasoning_parser": "qwen3"})
    assert parsers(actions.deploy(workspace, {"name": "b", "model": "tiny"})) == (None, "qwen3")
    service = actions.restart(service)
    rest("delete", "catalogue/tiny/")
    assert parsers(actions.update(service, {"replicas": 2})) == ("hermes", None)


def test_a_built_in_entry_can_be_pointed_elsewhere_removed_and_restored(rest, workspace, model):
    built_in = rest("get", "catalogue/qwen3-8b/")
    rest("patch", "catalogue/Qwen3-8B/", {"model": model})
    service = actions.deploy(workspace, {"name": "bot", "model": "qwen3-8b"})
    assert (service.spec.model, parsers(service)) == (model, ("hermes", "qwen3"))

    for name in ("Qwen3-8B", "Qwen3-4B"):
        rest("delete", f"catalogue/{name}/")
        assert name not in names(rest, "catalogue/")
        with pytest.raises(Refused, match="removed from the catalogue"):
            actions.deploy(workspace, {"name": "b", "model": name})
    restored = rest("post", "catalogue/", {"model": "https://huggingface.co/Qwen/Qwen3-8B"})
    assert restored == built_in | {"built_in": False}


def test_an_entry_must_be_a_model_that_no_other_offers(rest, tmp_path):
    twin = {"name": "mine", "model": "Qwen/Qwen3-8B"}
    assert "Qwen3-8B already" in rest.refused("post", "catalogue/", twin)["model"]
    assert (
        "model root" in rest.refused("post", "catalogue/", {"model": str(tmp_path / "a")})["model"]
    )


def test_a_template_fills_in_what_a_spec_leaves_out(rest, workspace, model):
    stored = rest("post", "templates/", {"name": "pair", "spec": PAIR})["spec"]
    assert stored == PAIR | {"context_cache": {"capacity": "64MiB"}}
    own = {"engine": {"dtype": "float32"}, "replicas": None}
    spec = actions.deploy(workspace, {"name": "a", "model": model, "template": "Pair"} | own).spec
    assert (spec.engine.max_model_len, spec.engine.dtype, spec.replicas) == (512, "float32", 1)
    assert (spec.template, spec.context_cache.capacity) == ("single-machine", 64 * MIB)


def test_editing_a_template_reaches_a_service_only_when_it_is_applied_again(rest, workspace, model):
    rest("post", "templates/", {"name": "pair", "spec": PAIR})
    service = actions.deploy(workspace, {"name": "bot", "model": model, "template": "pair"})
    rest("patch", "templates/pair/", {"spec": {"replicas": 3, "resource_group": "elsewhere"}})
    assert actions.restart(service).spec == service.spec

    spec = actions.update(Service.objects.get(), {"template": "pair"}).spec
    assert (spec.replicas, spec.engine.max_model_len, spec.resource_group) == (3, 512, "default")
    rest("delete", "templates/pair/")
    with pytest.raises(Refused, match="no template 'pair'"):
        actions.update(Service.objects.get(), {"template": "pair"})


def test_a_template_may_build_on_the_one_for_several_gpus(rest, gpus, workspace, model):
    rest("post", "templates/", {"name": "wide", "spec": {"template": "single-machine-multi-gpu"}})
    service = actions.deploy(workspace, {"name": "bot", "model": model, "template": "wide"})
    assert service.sizing.gpus == 2


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"model": "acme/model"}, "Leave out model"),
        ({"engine": {"args": ["--trust-remote-code"]}}, "engine.args: "),
        ({"template": "pair"}, "template: "),
        ("replicas: 2", "a mapping"),
    ],
)
def test_a_template_is_checked_as_a_spec_is(rest, spec, said):
    assert said in rest.refused("post", "templates/", {"name": "a", "spec": spec})["spec"]


def test_the_built_in_templates_stay(rest):
    assert names(rest, "templates/") == ["single-machine", "single-machine-multi-gpu"]
    assert "built in" in rest.conflict("delete", "templates/single-machine/")
    assert "built in" in rest.conflict("patch", "templates/single-machine/", {"summary": "Mine"})
