"""Commands for people to copy."""

import json
import shlex
from collections.abc import Mapping

from deployments.models import Service


def endpoint_curl(service: Service, key: str = "$KEEPWARM_KEY") -> str:
    question = "Name three things that stay warm."
    messages = [{"role": "user", "content": question}]
    field, prompt = ("messages", messages) if service.model.chats else ("prompt", question)
    route = "chat/completions" if service.model.chats else "completions"
    body = json.dumps({"model": service.name, field: prompt, "max_tokens": 64})
    return _curl(f"{service.endpoint}/{route}", key, body)


def api_curl(url: str, document: Mapping[str, object], method: str = "POST") -> str:
    body = json.dumps(document, indent=2, ensure_ascii=False)
    return _curl(url, "$KEEPWARM_TOKEN", body, *(() if method == "POST" else (f"-X {method}",)))


def _curl(url: str, bearer: str, body: str, *options: str) -> str:
    return " \\\n  ".join(
        [
            " ".join(["curl", *options, shlex.quote(url)]),
            f'-H "Authorization: Bearer {bearer}"',
            "-H 'Content-Type: application/json'",
            f"-d {shlex.quote(body)}",
        ]
    )
