"""Adds to the OpenAPI document the errors that operations share, so that no view lists them."""

from typing import Any

_MESSAGE = {"type": "string"}
_COMPONENTS = {
    "Problem": {"type": "object", "properties": {"detail": _MESSAGE}, "required": ["detail"]},
    "Refusal": {
        "description": "Lists of messages by field, nested as the body is, or else `detail`.",
        "type": "object",
        "additionalProperties": {
            "anyOf": [_MESSAGE, {"type": "array"}, {"type": "object"}],
        },
    },
}


def add_errors(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    result["components"]["schemas"] |= _COMPONENTS
    for path, operations in result["paths"].items():
        for method, operation in operations.items():
            own = operation["responses"]
            for code, meaning in _errors_of(path, method, operation).items():
                name = "Refusal" if code == "400" else "Problem"
                content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}
                said = own.get(code, {}).get("description")
                own[code] = {"description": said or meaning, "content": content}
            operation["responses"] = dict(sorted(own.items()))
    return result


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
