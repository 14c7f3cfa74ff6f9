"""`keepwarm batch` against an endpoint whose answers a test decides."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from console.batch.command import main
from tests.console.batch.files import KEY


class Endpoint(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.asked, self.times, self.calls = [], [], []
        # Given a question, returns None for the usual answer, or a status, headers and content.
        self.answer = lambda question: None
        self.released = threading.Event()

    def hang(self):
        self.released.wait(60)

    def handle_error(self, request, client_address):
        pass  # callers are killed, and connections dropped, on purpose


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        question = json.loads(raw)["messages"][-1]["content"]
        self.server.calls.append((self.path, self.headers["Authorization"], raw))
        self.server.times.append(time.time())
        self.server.asked.append(question)
        usual = 200, {}, json.dumps({"id": "chatcmpl-1", "echo": question}, indent=2)
        status, headers, content = self.server.answer(question) or usual
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch, tmp_path):
    server = Endpoint()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("KEEPWARM_KEY", raising=False)
    yield server
    server.released.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def batch(endpoint, capsys, monkeypatch):
    """Runs the command on in.jsonl, and returns its exit status and what it said."""
    monkeypatch.setattr("console.batch.endpoint._FIRST_BACKOFF_SECONDS", 0.01)

    def run(*options, file="in.jsonl"):
        with pytest.raises(SystemExit) as ended:
            main([file, *options])
        return ended.value.code, capsys.readouterr().err

    return run
