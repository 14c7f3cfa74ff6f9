import json
from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps
from django.core.management import call_command

from deployments.models import Service

SERVICES = "/api/v1/workspaces/default/services/"
BOT = f"{SERVICES}bot/"


def test_a_name_and_a_model_are_enough(api, model):
    reply = api.send("post", SERVICES, {"name": "bot", "model": model})
    assert reply.status_code == 201
    shown = reply.json()
    assert (shown["status"], shown["spec"]["context_cache"]["enabled"]) == ("Creating", True)
    assert shown["endpoint"].endswith("/v1")
    assert api.get(SERVICES).json()["results"] == [shown]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_yaml_file_is_taken_as_an_editor_saves_it(api, model, encoding):
    text = f"# Für den Kundendienst\r\n\r\nname: bot\r\nmodel: {model}\r\nreplicas: 2  # two\r\n"
    reply = api.post(SERVICES, text.encode(encoding), content_type="application/yaml")
    assert reply.json()["spec"]["replicas"] == 2


def test_a_json_file_may_begin_with_a_byte_order_mark(api, model):
    body = json.dumps({"name": "bot", "model": model}).encode("utf-8-sig")
    assert api.post(SERVICES, body, content_type="application/json").status_code == 201


def test_a_bad_spec_gets_errors_by_field_and_creates_nothing(api, model):
    spec = {"name": "bot", "model": model, "replicas": 0, "engine": {"device_cache": "much"}}
    reply = api.send("post", SERVICES, spec)
    assert reply.status_code == 400
    assert reply.json().keys() == {"replicas", "engine"}
    assert "a number and a unit" in reply.json()["engine"]["device_cache"][0]
    assert not Service.objects.exists()


@pytest.mark.parametrize(
    ("body", "kind", "status"),
    [
        ("{", "application/json", 400),
        ("[1]", "application/json", 400),
        ("[" * 100_000, "application/json", 400),
        ('{"name": "\\ud800", "model": "\\u0000"}', "application/json", 400),
        ("a: [", "application/yaml", 400),
        ("name: !!bool x", "application/yaml", 400),
        ("1: 2", "application/yaml", 400),
        ("name=bot", "application/x-www-form-urlencoded", 415),
    ],
    ids=range(8),
)
def test_a_body_that_is_no_spec_is_refused(api, service, body, kind, status):
    assert api.post(SERVICES, body, content_type=kind).status_code == status
    assert api.patch(BOT, body, content_type=kind).status_code == status


def test_a_taken_name_and_an_unknown_place_are_refused(api, service, model):
    assert "already has" in api.send("post", SERVICES, service.spec_document).json()["name"][0]
    reply = api.send("post", SERVICES, {"name": "b", "model": model, "network": {"vpc": "x"}})
    assert "Choose from: default" in reply.json()["network"]["vpc"][0]


def test_a_patch_merges_and_null_returns_a_field_to_its_default(api, service):
    api.send("patch", BOT, {"engine": {"max_model_len": 1024, "max_num_seqs": 4}})
    shown = api.send("patch", BOT, {"engine": {"max_num_seqs": None}, "replicas": 2}).json()
    engine = shown["spec"]["engine"]
    assert (engine["max_model_len"], engine["max_num_seqs"]) == (1024, None)
    assert (shown["spec"]["replicas"], shown["status"]) == (2, "Updating")


def test_a_folders_new_files_are_taken_up_by_a_restart_and_not_by_any_edit(api, service, model):
    Path(model, "model.safetensors").write_bytes(b"other weights")
    assert api.send("patch", BOT, {"replicas": 2}).json()["status"] == "Scaling"
    assert Service.objects.get().model == service.model
    assert "Changed replicas from 1 to 2." in api.get(f"{BOT}events/").text
    api.send("post", f"{BOT}restart/")
    assert Service.objects.get().model.revision != service.model.revision


def test_a_refused_patch_changes_nothing(api, service):
    before = api.get(BOT).json()
    for patch in ({"name": "other"}, {"context_cache": {"capacity": "1TiB"}}):
        assert api.send("patch", BOT, patch).status_code == 400
    assert api.get(BOT).json() == before


def test_another_model_is_pinned_anew_and_other_edits_keep_the_pin(api, hub):
    first, other = hub.publish("acme/first"), hub.publish("acme/other")
    api.send("post", SERVICES, {"name": "bot", "model": "acme/first"})
    hub.publish("acme/first")
    assert api.send("patch", BOT, {"replicas": 2}).json()["spec"]["revision"] == first
    assert api.send("patch", BOT, {"model": "acme/other"}).json()["spec"]["revision"] == other


def test_an_action_that_does_not_suit_the_status_is_a_conflict(api, service):
    api.send("post", f"{BOT}stop/")
    assert api.send("post", f"{BOT}restart/").status_code == 409
    api.delete(BOT)
    assert api.send("post", f"{BOT}start/").status_code == 409


def test_the_schema_is_valid_and_describes_the_spec(api, tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")
    schema = api.get("/api/v1/schema/").json()
    assert schema["components"]["schemas"]["ServiceSpec"]["required"] == ["name", "model"]


def test_the_migrations_match_the_models(db, capsys):
    call_command("makemigrations", check=True, dry_run=True)
    assert "No changes" in capsys.readouterr().out


def test_a_service_stored_with_a_ttl_that_had_no_bounds_still_opens(api, service):
    service.spec_document["result_cache"] = {"enabled": False, "match": "exact", "ttl": "0s"}
    service.save()
    import_module("deployments.migrations.0003_result_cache").bound_stored_ttls(apps, None)
    assert api.get(f"{BOT}metrics/").status_code == 200
    assert Service.objects.get().spec.result_cache.ttl == 3600
