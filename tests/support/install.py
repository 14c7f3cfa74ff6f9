"""A whole Keepwarm, started with `keepwarm up` and driven through its REST API."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import httpx2
import openai
import psutil

from deployments.runtimes.local.survivor import is_alive
from tests.standin.model import write_model
from tests.support import postgres
from tests.support.waiting import free_port, wait_for

STANDIN = Path(__file__).parent.parent / "standin" / "python"
PROGRAM = Path(sys.executable).with_name("keepwarm")


class Install:
    def __init__(self, folder, program=PROGRAM, **variables):
        # The name holds what a shell, an INI file and a URL each treat specially.
        self.folder, self.home, self.program = folder, folder / "a home; 100% #1", program
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        own = {
            "KEEPWARM_HOME": self.home,
            "KEEPWARM_PORT": self.port,
            "KEEPWARM_MODEL_ROOTS": folder / "models",
            "KEEPWARM_ENGINE_PYTHON": STANDIN,
            "DATABASE_URL": postgres.SERVER_URL and postgres.new_database(),
        }
        self.environment = os.environ | {k: str(v or "") for k, v in (own | variables).items()}
        self.process = self.api = None

    def run(self, *arguments, stdin=None, **variables):
        return subprocess.run(
            [self.program, *arguments],
            env=self.environment | variables,
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=180,
        )

    def up(self, *arguments):
        with (self.folder / "terminal").open("w") as terminal:
            self.process = subprocess.Popen(
                [self.program, "up", *arguments],
                env=self.environment,
                cwd=self.folder,
                stdout=terminal,
                stderr=terminal,
                start_new_session=True,
            )
        self.wait_for_output("Press Ctrl-C", 180)
        if not self.api:
            self.password = re.search(r"Password: +(\S+)", self.output)[1]
            self.token = self.run("token").stdout.removesuffix("\n")
            self.api = httpx2.Client(
                base_url=f"{self.url}/api/v1/workspaces/default/services/",
                headers={"Authorization": f"Bearer {self.token}"},
                trust_env=False,
                timeout=120,
            )
        return self

    def interrupt(self):
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(180)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.process and self.process.poll() is None:
            self.interrupt()
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    @property
    def output(self):
        return (self.folder / "terminal").read_text()

    def wait_for_output(self, text, seconds):
        wait_for(lambda: text in self.output or self.process.poll() is not None, seconds)
        assert text in self.output, self.output

    def processes(self, name=None):
        """Those that run in this home: all, or one program's."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                folder = Path(process.cwd())
                if folder.is_relative_to(self.home) and name in (None, folder.name):
                    found.append(process)
        return found

    def kill(self, *names):
        """Returns once these programs' present processes have ended."""
        doomed = [process for name in names for process in self.processes(name)]
        for process in doomed:
            with contextlib.suppress(psutil.NoSuchProcess):  # it went with its parent
                process.kill()
        wait_for(lambda: not any(map(is_alive, doomed)))

    def model(self, name="tiny"):
        write_model(self.folder / "models" / name)
        return self.folder / "models" / name

    def deploy(self, name, **spec):
        spec = {"name": name, "model": spec.get("model") or str(self.model(name))} | spec
        reply = self.api.post("", json=spec)
        assert reply.status_code == 201, reply.text
        return Deployed(self, name)

    def delete_all(self):
        for service in self.api.get("").json()["results"]:
            self.api.delete(f"{service['name']}/")
        wait_for(lambda: not self.api.get("").json()["results"], 120, 0.2)


class Deployed:
    def __init__(self, install, name):
        self.install, self.api, self.name = install, install.api, name

    def get(self, path=""):
        return self.api.get(f"{self.name}/{path}").raise_for_status().json()

    def post(self, path, **body):
        return self.api.post(f"{self.name}/{path}", json=body).raise_for_status().json()

    def patch(self, **body):
        return self.api.patch(f"{self.name}/", json=body).raise_for_status().json()

    def wait(self, status, seconds=120, saying=""):
        shown = {}

        def reached():
            # Judges the reply that ended the wait: by a second call the status may have moved on.
            shown.update(self.get())
            is_said = saying.casefold() in shown["reason"].casefold()
            return shown["status"] == "Failed" or (shown["status"] == status and is_said)

        with contextlib.suppress(TimeoutError):
            wait_for(reached, seconds, 0.1)
        assert shown["status"] == status, (shown["reason"], self.events())
        assert saying.casefold() in shown["reason"].casefold()
        return shown

    def crash(self, *names):
        """Kills these pods, and returns once each has been restarted and the service runs."""
        before = {pod["name"]: pod["restarts"] for pod in self.get()["pods"]}
        self.install.kill(*names)

        def are_back():
            pods = (pod for pod in self.get()["pods"] if pod["name"] in names)
            return all(p["restarts"] > before[p["name"]] and p["status"] == "Running" for p in pods)

        wait_for(are_back, 120, 0.2)
        self.wait("Running")

    def pods(self, role="inference"):
        return [pod for pod in self.get()["pods"] if pod["role"] == role]

    def events(self):
        return [event["message"] for event in reversed(self.get("events/")["results"])]

    def client(self, tenant="acme"):
        key = self.post("keys/", tenant=tenant)["key"]
        return openai.OpenAI(base_url=self.get()["endpoint"], api_key=key, max_retries=0)


def ask(client, model, text="Hello", max_tokens=4):
    """A streamed answer, which must end properly."""
    messages = [{"role": "user", "content": text}]
    chunks = list(
        client.chat.completions.create(
            model=model, messages=messages, max_tokens=max_tokens, temperature=0, stream=True
        )
    )
    assert chunks[-1].choices[0].finish_reason
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


@contextlib.contextmanager
def steady_traffic(client, model, callers=2, pause=0.02, most=5000):
    """Keeps asking meanwhile, and fails if any request does."""
    done, answers, failures = threading.Event(), [], []

    def call():
        while not done.wait(pause) and len(answers) + len(failures) < most:
            try:
                answers.append(ask(client, model, f"Question {len(answers)}", max_tokens=8))
            except (openai.OpenAIError, httpx2.HTTPError, AssertionError, IndexError) as error:
                failures.append(error)

    threads = [threading.Thread(target=call) for _ in range(callers)]
    for thread in threads:
        thread.start()
    try:
        yield
        wait_for(lambda: failures or len(answers) > callers, 120)
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert not failures
