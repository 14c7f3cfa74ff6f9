"""Commands for people to copy."""

import json
import re
import shlex
from collections.abc import Mapping
from urllib.parse import urlsplit

from django.template.loader import render_to_string

from deployments.models import Service
from deployments.runtimes.kubernetes.names import named_in
from deployments.weights.facts import ModelFacts


def endpoint_curl(service: Service, key: str = "$KEEPWARM_KEY") -> str:
    route, fields = _sample_call(service.model)
    body = json.dumps({"model": service.name, **fields})
    return _curl(service.endpoint.removesuffix("/v1") + route, key, body)


def endpoint_python(service: Service) -> str:
    route, fields = _sample_call(service.model)
    fields = {"model": service.name, **fields}
    context = {
        "route": route,
        "base_url": json.dumps(service.endpoint),
        "url": json.dumps(service.endpoint.removesuffix("/v1") + route),
        "fields": {name: json.dumps(value) for name, value in fields.items()},
    }
    is_openai = service.model.task != "classify"
    return render_to_string(f"examples/{'openai' if is_openai else 'plain'}.txt", context).strip()


def port_forward(service: Service) -> str | None:
    """For an endpoint whose name only the cluster knows."""
    endpoint = urlsplit(service.endpoint)
    if not service.workspace.region.is_cluster or endpoint.hostname != service.address:
        return None
    name, namespace = named_in(service.endpoint)
    return f"kubectl -n {namespace} port-forward service/{name} {endpoint.port}"


def _sample_call(model: ModelFacts) -> tuple[str, dict[str, object]]:
    question, text = "Name three things that stay warm.", "Wool keeps you warm."
    if model.task == "embed":
        return "/v1/embeddings", {"input": [text]}
    if model.task == "classify":
        if re.search("rerank|cross-encoder", model.id, re.IGNORECASE):
            return "/v1/rerank", {"query": question, "documents": [text, "Ice floats."]}
        return "/classify", {"input": [text]}
    # With temperature 0, a second call is a hit in the result cache.
    limits = {"max_tokens": 64, "temperature": 0}
    if model.chats:
        return "/v1/chat/completions", {
            "messages": [{"role": "user", "content": question}],
            **limits,
        }
    return "/v1/completions", {"prompt": question, **limits}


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
