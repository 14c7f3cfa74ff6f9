"""A model's download and the engine's install, broken off by the network or by a kill."""

import contextlib
import hashlib
import io
import os
import random
import signal
import threading
import time
import zipfile
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

import inference
from deployments.runtimes.local.program import Program
from deployments.runtimes.local.survivor import is_alive
from tests.faults import census
from tests.faults.rig import RECOVERY_SECONDS, SMALL, Trial, until_empty
from tests.support import hub as mock_hub
from tests.support.install import STANDIN, Install, ask
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(2 * RECOVERY_SECONDS)

BULK = random.Random(7).randbytes(24 << 20)
WHEEL = "standin_engine-1-py3-none-any.whl"


class Line:
    """Sends half of a large file, and holds the rest until the test has done its harm."""

    def __init__(self):
        self.half_sent, self.cut = threading.Event(), threading.Event()
        self.is_down = False

    def carry(self, handler, body):
        """False if the body is left to the caller."""
        if len(body) < len(BULK) or handler.command != "GET" or self.cut.is_set():
            return False
        handler.send_response(200)
        handler.send_header("Content-Length", str(len(body)))
        handler.end_headers()
        handler.wfile.write(body[: len(body) // 2])
        self.half_sent.set()
        self.cut.wait(RECOVERY_SECONDS)
        return True


def break_off(install, service, line, how, trials, what):
    assert line.half_sent.wait(RECOVERY_SECONDS), service.get()["reason"]
    trials.append(trial := Trial(f"{what}: {how}"))
    (leader,) = [p for p in install.processes("preparation") if os.getpgid(p.pid) == p.pid]
    if how == "killed":
        os.killpg(leader.pid, signal.SIGKILL)
        line.cut.set()
    elif how == "supervisor killed":
        program, (supervisor,) = Program(Path(leader.cwd())), install.processes(install.home.name)
        supervisor.kill()
        wait_for(lambda: program.last_run().proxy_group or not is_alive(leader), RECOVERY_SECONDS)
        assert is_alive(leader)
        line.cut.set()
    else:
        line.is_down = True
        line.cut.set()
        # Until the download library's own retries are used up.
        wait_for(lambda: "Trying again" in service.get()["reason"], RECOVERY_SECONDS, 0.2)
        line.is_down = False
        trial.restart_clock()
    service.wait("Running", RECOVERY_SECONDS)
    trial.recovery = time.monotonic() - trial.began
    assert ask(service.client(), service.name)
    until_empty(lambda: census.surplus(install))


@pytest.mark.parametrize("how", ["killed", "network down", "supervisor killed"])
def test_an_interrupted_download_is_finished_and_leaves_no_fragment(tmp_path, trials, how):
    line, cache = Line(), tmp_path / "hub-cache"

    class Handler(mock_hub.Handler):
        def reply(self, status, body, headers=None):
            if not (line.is_down or line.carry(self, body)):
                super().reply(status, body, headers)

    with (
        mock_hub.running_hub(tmp_path / "hub") as hub,
        Install(tmp_path, HF_ENDPOINT=hub.url, HF_HUB_CACHE=cache) as install,
    ):
        hub.RequestHandlerClass = Handler
        hub.publish("acme/tiny", {"model.safetensors": BULK})
        service = install.up().deploy("bot", model="acme/tiny", **SMALL)
        break_off(install, service, line, how, trials, "Model's download")
    (weights,) = cache.glob("*/snapshots/*/model.safetensors")
    assert weights.read_bytes() == BULK
    assert not list(cache.glob("**/*.incomplete"))


def standin_wheel():
    """Makes the Python that it is installed into run the stand-in instead of a pod."""
    info = "standin_engine-1.dist-info"
    files = {
        "standin_engine.pth": "import os, sys; 'inference.launcher' in sys.orig_argv and "
        f"os.execv({str(STANDIN)!r}, sys.orig_argv)",
        "standin_engine.bin": BULK,
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: standin-engine\nVersion: 1\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return content.getvalue()


def packages_locking(wheel, folder):
    """For PYTHONPATH: `inference` with that wheel as its lock, and an idle conda client."""
    locks = folder / "inference" / "locks"
    locks.mkdir(parents=True)
    for part in Path(inference.__file__).parent.iterdir():
        if part.name not in ("locks", "__pycache__"):
            (locks.parent / part.name).symlink_to(part)
    digest = hashlib.sha256(wheel).hexdigest()
    (locks / "cpu.txt").write_text(f"standin-engine==1 --hash=sha256:{digest}\n")
    (folder / "rattler.py").symlink_to(Path(__file__).with_name("idle_rattler.py"))
    return folder


@contextlib.contextmanager
def package_index(wheel, line):
    class Handler(mock_hub.Handler):
        def do_GET(self):
            if line.is_down:
                return
            if not self.path.endswith(".whl"):
                page = f'<a href="/{WHEEL}">{WHEEL}</a>'.encode()
                self.reply(200, page, {"Content-Type": "text/html"})
            elif not line.carry(self, wheel):
                self.reply(200, wheel)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seconds_a_mebibyte = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/simple"
        server.shutdown()


@pytest.mark.parametrize("how", ["killed", "network down"])
def test_an_interrupted_engine_install_is_finished(tmp_path, trials, how, monkeypatch):
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    line, wheel, cache = Line(), standin_wheel(), tmp_path / "cache"
    with (
        package_index(wheel, line) as index,
        Install(
            tmp_path,
            KEEPWARM_ENGINE_PYTHON=None,
            KEEPWARM_CACHE=cache,
            CUDA_VISIBLE_DEVICES=None,
            PYTHONPATH=packages_locking(wheel, tmp_path / "packages"),
            UV_DEFAULT_INDEX=index,
            UV_NO_CONFIG=1,
            UV_PYTHON_DOWNLOADS="never",
        ) as install,
    ):
        service = install.up().deploy("bot", **SMALL)
        break_off(install, service, line, how, trials, "Engine's install")
    (engine,) = [entry for entry in cache.iterdir() if entry.is_dir()]
    (installed,) = engine.glob("lib/*/site-packages/standin_engine.bin")
    assert installed.read_bytes() == BULK
