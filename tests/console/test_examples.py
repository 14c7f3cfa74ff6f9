"""The overview's curl and Python, run against a server that notes what they send."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from console.examples import endpoint_curl, endpoint_python
from deployments.models import Service

ANSWER = "warm"
REPLY = {
    "choices": [{"text": ANSWER, "message": {"content": ANSWER}}],
    "data": [{"embedding": [0.25], "label": ANSWER}],
    "results": [ANSWER],
}


@pytest.fixture
def calls(monkeypatch):
    noted = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body.pop("encoding_format", None)  # the OpenAI client adds it
            noted.append((self.path, self.headers["Authorization"], body))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(REPLY).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(Service, "endpoint", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("KEEPWARM_KEY", "kw-key")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield noted
        server.shutdown()


@pytest.mark.parametrize(
    ("facts", "route", "printed"),
    [
        ({}, "/v1/chat/completions", ANSWER),
        ({"chats": False}, "/v1/completions", ANSWER),
        ({"task": "embed"}, "/v1/embeddings", "0.25"),
        ({"task": "classify", "id": "acme/moods"}, "/classify", ANSWER),
        ({"task": "classify", "id": "acme/reranker"}, "/v1/rerank", ANSWER),
    ],
)
def test_both_examples_make_the_call_that_suits_the_model(
    service, calls, capsys, facts, route, printed
):
    service.model = service.model.model_copy(update=facts)
    subprocess.run(endpoint_curl(service), shell=True, check=True, capture_output=True)
    exec(endpoint_python(service), {})

    by_curl, by_python = calls
    assert by_curl == by_python
    assert by_curl[:2] == (route, "Bearer kw-key")
    assert printed in capsys.readouterr().out
