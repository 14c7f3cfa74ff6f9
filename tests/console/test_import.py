"""Export, import and their dry run."""

import json
import re

import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile

from deployments import actions
from deployments.models import Event, Revision, Service
from deployments.models.audit import AuditEntry
from deployments.weights import lookup

PAGE = "/workspaces/default/import/"
IMPORT = f"/api/v1{PAGE}"
BOT = "/api/v1/workspaces/default/services/bot/"


def stored():
    return [list(kind.objects.values()) for kind in (Service, Revision, Event, AuditEntry)]


def send(api, spec, query=""):
    text = spec if isinstance(spec, str | bytes) else yaml.safe_dump(spec)
    return api.post(IMPORT + query, text, content_type="application/yaml")


def move_branch(hub, model):
    lookup._on_hub.cache_clear()
    return hub.publish(model)


def test_an_import_creates_then_replaces_and_what_is_left_out_returns_to_its_default(api, model):
    spec = {"name": "bot", "model": model}
    created = send(api, spec | {"replicas": 2, "router": {"max_retries": 5}})
    assert (created.status_code, created.json()["effect"]) == (201, "create")

    replaced = send(api, spec | {"replicas": 2}).json()
    assert replaced["changes"] == [{"path": "router.max_retries", "before": 5, "after": 2}]
    assert (replaced["service"]["revision"], replaced["replaces_pods"]) == (2, False)
    assert Service.objects.get().spec.router.max_retries == 2


@pytest.mark.parametrize("revision", [None, "main"])
def test_the_same_file_changes_nothing_even_after_the_models_branch_has_moved(api, hub, revision):
    first = hub.publish("acme/chat")
    spec = {"name": "bot", "model": "acme/chat", "revision": revision, "redis": {"memory": "0.25g"}}
    send(api, spec)
    latest, before = move_branch(hub, "acme/chat"), stored()

    assert send(api, spec).json()["effect"] == "none"
    assert stored() == before
    assert send(api, spec | {"replicas": 2}).json()["service"]["spec"]["revision"] == first
    assert send(api, spec | {"revision": latest}).json()["replaces_pods"]


def test_a_commit_that_the_file_stops_naming_gives_way_to_the_latest_once(api, hub):
    spec, old = {"name": "bot", "model": "acme/chat"}, hub.publish("acme/chat")
    send(api, spec | {"revision": old})
    assert send(api, spec).json()["effect"] == "none"
    latest = move_branch(hub, "acme/chat")
    assert send(api, spec).json()["effect"] == "none"

    send(api, spec | {"revision": old})
    assert send(api, spec).json()["service"]["spec"]["revision"] == latest


def test_the_same_file_does_not_start_a_failed_service(api, service, model):
    Service.objects.update(intent="give_up", status="Failed")
    assert send(api, {"name": "bot", "model": model}).json()["service"]["status"] == "Failed"


@pytest.mark.parametrize("file_format", ["yaml", "json"])
def test_an_export_makes_the_same_service_again_and_holds_no_secret(api, hub, file_format):
    hub.publish("acme/chat")
    spec = {
        "name": "bot",
        "model": "acme/chat",
        "engine": {"device_cache": "1.5GiB", "args": ["--async-scheduling"]},
        "result_cache": {"enabled": True, "disk": 0, "sensitive_patterns": [" no: 号\\d+ ", "on"]},
    }
    document = send(api, spec).json()["service"]["spec"]
    key, service = api.send("post", f"{BOT}keys/").json()["key"], Service.objects.get()
    reply = api.get(f"{BOT}export/?format={file_format}")
    assert reply["Content-Type"] == f"application/{file_format}"
    for secret in (key, service.secret, service.redis_password, service.shard_password):
        assert secret not in reply.text

    assert send(api, reply.content).json()["effect"] == "none"
    service.delete()
    move_branch(hub, "acme/chat")
    assert send(api, reply.content).json()["service"]["spec"] == document


@pytest.mark.parametrize(
    ("change", "pods", "others"),
    [
        ({"replicas": 2}, False, []),
        ({"engine": {"max_model_len": 1024}}, True, []),
        ({"redis": {"memory": "64MiB"}}, False, ["Redis instance"]),
        ({"network": {"public": True}}, False, ["Intelligent router"]),
        ({"result_cache": {"enabled": True}}, False, []),
        ({"name": "other"}, False, []),
    ],
)
def test_a_dry_run_changes_nothing_and_says_what_the_real_one_does(
    api, service, model, change, pods, others
):
    spec, before = {"name": "bot", "model": model} | change, stored()
    dry = send(api, spec, "?dry_run=true").json()
    assert stored() == before
    assert (dry["replaces_pods"], dry["also_replaces"], dry["problem"]) == (pods, others, None)

    real = send(api, spec).json()
    assert real["service"]["sizing"] == dry["fit"]["sizing"]
    assert Revision.objects.latest("pk").changes == dry["changes"] != []
    assert ("Replacing" in real["service"]["reason"]) == pods


def test_what_does_not_fit_is_a_problem_in_a_dry_run_and_else_refused(api, service, model):
    spec, before = {"name": "bot", "model": model, "replicas": 60}, stored()
    dry = send(api, spec, "?dry_run=true").json()
    assert "Set replicas to" in dry["problem"]
    assert dry["changes"] == [{"path": "replicas", "before": 1, "after": 60}]
    assert send(api, spec).status_code == 400
    assert stored() == before


@pytest.mark.parametrize("query", ["?dry_run", "?dry-run=true", "?dry_run=yes", "?dryRun=1"])
def test_a_misspelt_dry_run_is_not_a_real_one(api, service, model, query):
    assert send(api, {"name": "bot", "model": model, "replicas": 2}, query).status_code == 400
    assert api.send("patch", f"{BOT}?dry_run=true", {"replicas": 2}).status_code == 400
    assert Service.objects.get().revision == 1


def test_an_import_moves_no_service_and_revives_none_that_is_being_deleted(api, service, model):
    spec = {"name": "bot", "model": model}
    assert "cannot be changed" in send(api, spec | {"resource_group": "other"}).text
    actions.delete(service)
    assert send(api, spec).status_code == 409


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name: a\nengine: {dtype: auto}\nengine: {args: []}", "is given 2 times"),
        (b'{"name": "a", "name": "b"}', "is given 2 times"),
        (b"name: a\n---\nname: b", "2 documents"),
        (b"name: a\n\tmodel: b", "Line 2, column 1"),
        (b"name: &n a\nmodel: *n", "write the value out"),
        ("# Grüße\nname: a".encode("latin-1"), "UTF-8"),
        ("name: a".encode("utf-16"), "UTF-8"),
        (b"name: a\nmodel: \x1b[0m", "Line 2 holds a control character"),
        (b'"\\ud800": 1', "half of a character"),
        (b"[" * 5000, "nested too deeply"),
        (b"#" * 300_000, "256 KiB"),
        (b"# nothing", "at least a name and a model"),
    ],
    ids=range(12),
)
def test_a_faulty_file_is_refused_with_its_fault(api, signed_in, content, message):
    assert message in send(api, content).text
    assert message in signed_in.post(PAGE, {"file": SimpleUploadedFile("a.yaml", content)}).text


def test_an_upload_is_read_as_an_editor_saves_it(signed_in, model):
    spec = {"name": "bot", "model": model}
    for text in (json.dumps(spec, indent="\t"), f"---\n# Für\n\n{yaml.safe_dump(spec)}---\n"):
        upload = SimpleUploadedFile("bot.txt", text.replace("\n", "\r\n").encode("utf-8-sig"))
        assert "This would create bot" in signed_in.post(PAGE, {"file": upload}).text


def test_the_page_applies_only_what_its_dry_run_showed(signed_in, service, model):
    def post(replicas, **more):
        text = f"name: bot\nmodel: {model}\nreplicas: {replicas}"
        return signed_in.post(PAGE, {"text": text, **more})

    def seal_of(page):
        return re.search(r'name="apply" value="(\w+)"', page.text)[1]

    seal = seal_of(post(2))
    assert "Nothing was applied" in post(3, apply=seal).text
    actions.update(service, {"router": {"max_retries": 0}})
    again = post(2, apply=seal)
    assert "Nothing was applied" in again.text
    assert "router.max_retries" in again.text
    assert post(2, apply=seal_of(again)).status_code == 302
    assert Service.objects.get().spec.replicas == 2
