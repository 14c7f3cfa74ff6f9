"""Completes the OpenAPI document with what holds for every operation, so no view has to say it."""

from typing import Any

from deployments.spec.service import SPEC_VERSION, VERSION_FIELD

_SPEC_VERSION = {
    "type": "integer",
    "const": SPEC_VERSION,
    "description": "The format's version, which exports carry. It is checked, and not stored.",
}
_MESSAGE = {"type": "string"}
_EVENT = {"type": "object", "properties": {"event": _MESSAGE, "data": _MESSAGE}}
_COMPONENTS = {
    "Problem": {"type": "object", "properties": {"detail": _MESSAGE}, "required": ["detail"]},
    "Refusal": {
        "description": "Lists of messages by field, nested as the body is, or else `detail`.",
        "type": "object",
        "additionalProperties": {"anyOf": [_MESSAGE, {"type": "array"}, {"type": "object"}]},
    },
}


def complete(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    result["components"]["schemas"] |= _COMPONENTS
    result["components"]["schemas"]["ServiceSpec"]["properties"][VERSION_FIELD] = _SPEC_VERSION
    for component in result["components"]["schemas"].values():
        for field in component.get("properties", {}).values():
            _mend_null(field)
    for path, operations in result["paths"].items():
        for method, operation in operations.items():
            _add_errors(operation, _errors_of(path, method, operation))
            content = operation["responses"].get("200", {}).get("content", {})
            if stream := content.get("text/event-stream"):
                stream["schema"] = _EVENT  # tools hold each event against it
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "query" and parameter["name"] != "dry_run":
                    parameter["allowEmptyValue"] = True  # DRF takes it as not given
    return result


def _mend_null(field: dict[str, Any]) -> None:
    if field.pop("nullable", False):  # DRF's paging still speaks OpenAPI 3.0
        field["type"] = [field["type"], "null"]
    if {} in field.get("oneOf", ()):  # null would match both "anything" and "null"
        del field["oneOf"]


def _add_errors(operation: dict[str, Any], errors: dict[str, str]) -> None:
    responses = operation["responses"]
    for code, meaning in errors.items():
        name = "Refusal" if code == "400" else "Problem"
        content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}
        own_meaning = responses.get(code, {}).get("description")
        responses[code] = {"description": own_meaning or meaning, "content": content}
    operation["responses"] = dict(sorted(responses.items()))


def _errors_of(path: str, method: str, operation: dict[str, Any]) -> dict[str, str]:
    is_paged = any(each["name"] == "page" for each in operation.get("parameters", ()))
    errors = {
        "400": "The input is wrong. Nothing was changed.",
        "401": "The token is missing, wrong, revoked or expired.",
        "403": "Your role does not allow this.",
    }
    if "{" in path or is_paged:
        errors["404"] = "There is no such thing, or it is not in a workspace of yours."
    if method != "get":
        errors["409"] = "Its present state does not allow this."
        errors["503"] = "Something that the console needs is failing. The message says what."
    if "requestBody" in operation:
        errors["413"] = "The body is too large."
        errors["415"] = "The body is neither JSON nor YAML."
    return errors
