"""A model hub on loopback, with the routes and error codes that the hub client reads."""

import hashlib
import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants

from deployments.weights import lookup
from tests.standin.model import write_model

API = re.compile(r"/api/models/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+))?")
FILE = re.compile(r"/([^/]+/[^/]+)/(resolve)/([^/]+)/(.+)")


class Hub(ThreadingHTTPServer):
    def __init__(self, folder, host):
        super().__init__((host, 0), Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.folder, self.commits, self.heads, self.gated = folder, {}, {}, set()
        self.private = {}  # the one token that may see a model, by the model's id
        self.accepted = set()  # the tokens that open a gated model
        self.seconds_a_mebibyte = 0

    def publish(self, model, extra_files=None):
        write_model(self.folder)
        files = {path.name: path.read_bytes() for path in self.folder.iterdir()}
        commit = hashlib.sha1(f"{model} {len(self.commits)}".encode()).hexdigest()
        self.commits[commit], self.heads[model] = files | (extra_files or {}), commit
        return commit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        if not (route := API.fullmatch(path) or FILE.fullmatch(path)) or route[1] not in hub.heads:
            return self.reply(404, b"", {"X-Error-Code": "RepoNotFound"})
        if (token := hub.private.get(route[1])) and self.headers[
            "Authorization"
        ] != f"Bearer {token}":
            return self.reply(401, b"", {"X-Error-Code": "RepoNotFound"})
        commit = hub.heads[route[1]] if route[3] in (None, "main") else route[3]
        if commit not in hub.commits:
            return self.reply(404, b"", {"X-Error-Code": "RevisionNotFound"})
        files = hub.commits[commit]
        if route[2] == "tree":
            tree = [
                {"type": "file", "path": name, "size": len(content), "oid": digest(content)}
                for name, content in files.items()
            ]
            return self.reply(200, json.dumps(tree).encode())
        if route[2] != "resolve":
            gate = {"gated": route[1] in hub.gated and "auto", "private": bool(token)}
            return self.reply(200, json.dumps({"id": route[1], "sha": commit} | gate).encode())
        given = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if route[1] in hub.gated and given not in hub.accepted:
            return self.reply(401, b"", {"X-Error-Code": "GatedRepo"})
        content = files[route[4]]
        return self.reply(200, content, {"X-Repo-Commit": commit, "ETag": digest(content)})

    do_HEAD = do_GET

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        for start in range(0, len(body) if self.command == "GET" else 0, 1 << 20):
            time.sleep(self.server.seconds_a_mebibyte if start else 0)
            self.wfile.write(body[start : start + (1 << 20)])

    def log_message(self, *arguments):
        pass


def digest(content):
    return hashlib.sha1(content).hexdigest()


@contextmanager
def running_hub(folder, host="127.0.0.1"):
    with Hub(folder, host) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The hub client of this process, pointed at an empty hub and an empty cache."""
    from huggingface_hub import hf_api

    lookup._on_hub.cache_clear()
    with running_hub(tmp_path / "hub") as server:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(hf_api.api, "endpoint", server.url)
        yield server
