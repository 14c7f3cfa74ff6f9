"""What no view should have to think of."""

import pytest

KEYS = "/api/v1/workspaces/default/services/bot/keys/"
JSON, YAML = "application/json", "application/yaml"


@pytest.mark.parametrize(
    ("content_type", "body", "status", "field"),
    [
        (JSON, r'{"tenant": "a\u0000b"}', 400, "tenant"),
        (JSON, r'{"tenant": ["\ud800"]}', 400, "tenant"),
        (JSON, r'{"\udfff": 1}', 400, "detail"),
        (JSON, '{"requests_per_minute": 1e999}', 400, "requests_per_minute"),
        (JSON, '{"expires_at": 9223372036854775808}', 400, "expires_at"),
        (JSON, '{"tenant": ' + "9" * 5000 + "}", 400, "detail"),
        (JSON, "[" * 100_000, 400, "detail"),
        (JSON, b'{"tenant": "\xff"}', 400, "detail"),
        (JSON, " " * 3_000_000, 413, "detail"),
        (YAML, " " * 3_000_000, 400, "spec"),
        (YAML, r'tenant: "\0"', 400, "tenant"),
        (YAML, "requests_per_minute: .nan", 400, "requests_per_minute"),
        ("text/plain", "acme", 415, "detail"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_body_that_cannot_be_stored_is_refused_in_json(
    service, api, content_type, body, status, field
):
    reply = api.post(KEYS, body, content_type=content_type)
    assert (reply.status_code, list(reply.json())) == (status, [field])
    assert not service.keys.exists()


def test_a_nul_in_a_query_or_a_form_is_refused(service, api, signed_in):
    assert api.get(KEYS, {"page": "\0"}).status_code == 400
    assert signed_in.post("/tokens/", {"name": "a\0b"}).status_code == 400


def test_a_nul_in_a_path_is_refused(as_administrator):
    assert as_administrator.get("/api/v1/workspaces/default/members/a%00b/").status_code == 400
