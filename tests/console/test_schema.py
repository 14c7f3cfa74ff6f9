"""Schemathesis against the served schema. KEEPWARM_TEST_EXAMPLES makes it look harder."""

import json
import os
from collections import Counter

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from drf_spectacular.generators import SchemaGenerator

from benchmarks.console.history import seed_history
from tests.console.world import undone, values_for

THOROUGH = int(os.environ.get("KEEPWARM_TEST_EXAMPLES", 0))
EXAMPLES = THOROUGH or 3
DOCUMENT = json.loads(json.dumps(SchemaGenerator().get_schema(public=True)))

_handler = WSGIHandler()


def application(environ, start_response):
    """Each request finds the same database."""
    with undone():
        response = _handler(environ, start_response)
        body = b"".join(response)
        response.close()
    return [body]


def is_typed_by_people(operation):
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    name = body.get("schema", {}).get("$ref", "").rpartition("/")[2]
    return "title" in DOCUMENT["components"]["schemas"].get(name, {})  # as pydantic's have


def settings_of(method, path):
    values = {f"path.{name}": value for name, value in values_for(path, "root").items()}
    own = {"include-name": f"{method.upper()} {path}", "parameters": values}
    if is_typed_by_people(DOCUMENT["paths"][path][method]):
        # Cannot apply: a spec or a setting is promised to be read as it was meant ("2" for 2,
        # "LRU" for "lru", null for the default), while the schema gives its one proper spelling.
        own["checks"] = {"negative_data_rejection": {"enabled": False}}
    return own


CONFIG = {
    # Unknown query parameters are ignored by the API, as the checks allow, so none is made up.
    "generation": {
        "max-examples": EXAMPLES,
        "deterministic": True,
        "allow-extra-parameters": False,
    },
    "analysis": {"constants": {"enabled": False}},  # or any edit to the source changes the cases
    "suppress-health-check": ["all"],  # they judge the machine's speed, and not the API
    # Cannot apply: no schema can say that a model exists, a name is free or a range is unused.
    "checks": {"positive_data_acceptance": {"enabled": False}},
    "operations": [
        settings_of(method, path) for path, item in DOCUMENT["paths"].items() for method in item
    ],
}
schema = schemathesis.openapi.from_dict(DOCUMENT, config=schemathesis.Config.from_dict(CONFIG))
schema.app = application
_edge_cases = Counter()


@schema.hook
def filter_case(context, case):
    """A spec alone has thousands of edge cases. Unless told to look harder, take a fixed sample."""
    if THOROUGH or case.meta.phase.name != "coverage":
        return True
    _edge_cases[case.operation.label] += 1
    number = _edge_cases[case.operation.label]
    return number <= 20 or number % (5 if number < 200 else 25) == 0


@pytest.fixture
def statuses(world, request):
    """Those of one operation's replies."""
    label = request.node.name.partition("[")[2].partition("]")[0]
    if any(word in label for word in ("dashboard", "misses", "metrics")):
        seed_history([world.service])
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield (seen := set())
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)
    # Or a fixture gone stale would leave the view unreached, and the test green.
    assert any(status < 300 for status in seen), seen


@schema.parametrize()
@pytest.mark.parametrize("caller", ["root"])  # without a parameter, pytest gives all the same id
@pytest.mark.timeout(120 * EXAMPLES)
def test_schemathesis_finds_nothing(case, caller, world, statuses):
    headers = {"Authorization": f"Bearer {world.tokens[caller]}"}
    reply = case.call_and_validate(headers=headers)
    needed = world.body(case.path, case.method)
    if reply.status_code == 400 and needed and isinstance(case.body, dict):
        # Again with the names that chance cannot find, so that the rest gets past them.
        reply = case.operation.Case(
            path_parameters=case.path_parameters,
            query=case.query,
            body=case.body | needed,
            media_type=case.media_type,
        ).call_and_validate(headers=headers)
    statuses.add(reply.status_code)


def test_the_schema_that_is_served_is_the_one_tested(api):
    assert api.get("/api/v1/schema/").json() == DOCUMENT


def test_the_schema_is_valid_and_made_without_a_warning(db, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
