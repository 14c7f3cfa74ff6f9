"""What people type gives the same spec through each door, or a message that names the cause."""

import json
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from deployments.models import Service
from deployments.spec import flatten, nest

SERVICES = "/api/v1/workspaces/default/services/"
CLEAN = {
    "model": "acme/chat",
    "resource_group": "default",
    "engine.max_model_len": 4096,
    "engine.dtype": "bfloat16",
    "engine.device_cache": "1GiB",
    "context_cache.capacity": "2GB",
    "redis.memory": "64MiB",
}
TYPED = {
    "model": "\u00a0HTTPS://HuggingFace.co/acme/chat.git ",
    "resource_group": "Default",
    "engine.max_model_len": " 04096",
    "engine.dtype": "BFloat16",
    "engine.device_cache": "1g",
    "context_cache.capacity": "２ＧＢ",
    "redis.memory": "64\u00a0mib",
}


def by_rest(api, signed_in):
    spec = nest(TYPED | {"name": "bot", "engine.name": "vLLM"})
    assert api.send("post", SERVICES, spec).status_code == 201


def by_wizard(api, signed_in):
    base = signed_in.get("/workspaces/default/deploy/llm/").url.removesuffix("model/")
    form = TYPED | {"name": "bot", "model": "other", "other_model": TYPED["model"]}
    for step in ("model", "resources", "engine", "cache"):
        signed_in.post(f"{base}{step}/", form | {"context_cache.enabled": "on", "go": "next"})
    signed_in.post(f"{base}review/", {"go": "deploy"})


@pytest.mark.parametrize("deploy", [by_rest, by_wizard])
def test_each_spelling_is_stored_as_the_clean_one(api, signed_in, hub, deploy):
    hub.publish("acme/chat")
    deploy(api, signed_in)
    assert CLEAN.items() <= flatten(Service.objects.get().spec_document).items()


@pytest.fixture
def imported(api, model):
    def send(text, content_type="application/yaml"):
        content = text.replace("MODEL", model)
        reply = api.post("/api/v1/workspaces/default/import/", content, content_type=content_type)
        return flatten(reply.json()["service"]["spec"]) if reply.status_code == 201 else reply.text

    return send


def test_yaml_changes_no_text_into_a_number_a_date_or_a_switch(imported):
    spec = imported("""
        name: no
        model: MODEL
        engine: {max_model_len: 04000}
        context_cache: {enabled: No}
        result_cache:
          enabled: on
          disk: off
          similarity: .90
          sensitive_fields: [1.10, 0123, 1:30, 2025-01-09, on, 7]
    """)
    fields = ["1.10", "0123", "1:30", "2025-01-09", "on", "7"]
    assert spec["result_cache.sensitive_fields"] == fields
    assert (spec["name"], spec["engine.max_model_len"]) == ("no", 4000)
    assert (spec["context_cache.enabled"], spec["result_cache.enabled"]) == (False, True)
    assert (spec["result_cache.disk"], spec["result_cache.similarity"]) == ("0B", 0.9)


def test_a_spec_copied_from_a_web_page_is_read(imported):
    spec = imported("name: bot\nmodel: MODEL\nrouter:\n  replicas: 2".replace(" ", "\u00a0"))
    assert spec["router.replicas"] == 2


def test_comments_in_a_json_file_are_no_values(imported):
    spec = imported("""// For the help desk.
        {"name": "bot", /* it's
           tiny */ "model": "MODEL",
         "result_cache": {"sensitive_fields": ["a // b", // the customer's
                                               "phone",]}}
    """)
    assert spec["result_cache.sensitive_fields"] == ["a // b", "phone"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("engine: {max_model_len: 128.000}", "digits alone"),
        ("engine: {max_model_len: 32k}", "digits alone"),
        ("result_cache: {ttl: 6M}", "minutes or months"),
        ("REPLICAS: 2", "Did you mean replicas?"),
        ("engine: {maxModelLen: 512}", "Did you mean max_model_len?"),
        ("max_model_len: 512", "Did you mean max_model_len under engine?"),
        ("engine.dtype: auto", "Did you mean dtype under engine?"),
        ("engine: {cores_per_pod: 1}", "Did you mean cores_per_pod at the top level?"),
    ],
)
def test_what_is_ambiguous_or_misplaced_is_explained(imported, line, said):
    assert said in imported(f"name: bot\nmodel: MODEL\n{line}")


def test_a_repeated_key_is_refused_in_a_json_body_too(imported):
    text = '{"name": "bot", "model": "MODEL", "replicas": 1, "replicas": 2}'
    assert "is given 2 times" in imported(text, "application/json")


def test_a_model_whose_config_vllm_could_not_read_is_refused_before_it_starts(signed_in, model):
    config = Path(model, "config.json")
    config.write_text(config.read_text(), "utf-8-sig")
    upload = SimpleUploadedFile("bot.json", json.dumps({"name": "bot", "model": model}).encode())
    page = signed_in.post("/workspaces/default/import/", {"file": upload})
    assert "without a byte-order mark" in page.text
