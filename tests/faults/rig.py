"""A service under traffic, the harm that can be done to it, and what must hold afterwards."""

import contextlib
import json
import signal
import sqlite3
import time
from collections import Counter
from dataclasses import dataclass, field

import httpx2
import msgspec
import psutil

from deployments.runtimes.local.program import Program
from deployments.runtimes.local.survivor import is_alive
from tests.faults import census
from tests.faults.changes import Changes
from tests.faults.traffic import Ending, Signatures, Traffic
from tests.support.waiting import wait_for

NAME = "bot"
RECOVERY_SECONDS = 300
# Small caches, so that they are full and evicting within minutes.
SMALL = {
    "engine": {"max_model_len": 8192, "device_cache": "8MiB"},
    "context_cache": {"capacity": "32MiB"},
}
SPEC = SMALL | {
    "replicas": 2,
    "router": {"replicas": 2},
    "result_cache": {"enabled": True, "ttl": "3m", "memory": "16MiB", "disk": "16MiB"},
}


def deploy_signing(install, name=NAME, **spec):
    model = install.model(name)
    (model / "standin.json").write_text(json.dumps({"signs": True, "seconds_per_token": 0.02}))
    return install.deploy(name, model=str(model), **SPEC | spec)


@dataclass
class Trial:
    fault: str
    began: float = field(default_factory=time.monotonic)
    recovery: float | None = None
    outcomes: list = field(default_factory=list)
    changes: int = 0

    def restart_clock(self):
        self.began = time.monotonic()

    def note(self, *outcomes):
        """Counts requests that a test has made itself, and gives their endings."""
        self.outcomes += outcomes
        return {outcome.ending for outcome in outcomes}

    def violations(self, excused=()):
        wrong = (o for o in self.outcomes if o.ending not in (Ending.RIGHT, *excused))
        found = Counter(f"{o.ending}: {o.detail}" for o in wrong)
        if Ending.CUT not in excused:  # only a router's end may break a connection
            found.update("had to be sent again" for o in self.outcomes if o.resent)
        elif Ending.DROPPED not in excused:  # and while another remains, only one that it had
            later = (o for o in self.outcomes if o.connected_at > self.began)
            found.update("a new connection broke" for o in later if o.resent)
        return [f"{count} × {what}" for what, count in found.items()]


class Rig:
    def __init__(self, install, service, trials, oracle=None, per_second=8):
        self.install, self.service, self._trials = install, service, trials
        endpoint = service.wait("Running", RECOVERY_SECONDS)["endpoint"]
        keys = {name: service.post("keys/", tenant=name)["key"] for name in ("acme", "zenith")}
        self.traffic = Traffic(endpoint, service.name, keys, oracle or Signatures(), per_second)
        self.changes = Changes(service, pause=1.5)
        self._harmed = []

    def processes(self, *names):
        """By program. The supervisor runs in the home itself."""
        folders = [self.install.home.name if name == "supervisor" else name for name in names]
        found = [self.install.processes(folder) for folder in folders]
        assert all(found), f"Not all of {names} run."
        return [process for some in found for process in some]

    def database(self):
        return sqlite3.connect(self.install.home / "keepwarm.sqlite3", timeout=60)

    def everything(self):
        return ["supervisor", *census.CONSOLE, *(pod["name"] for pod in self.service.get()["pods"])]

    def kill(self, *names):
        self.harm(self.processes(*names), signal.SIGKILL)

    def freeze(self, *names):
        self.harm(self.processes(*names), signal.SIGSTOP)

    def harm(self, processes, number):
        self._harmed += processes
        # All are stopped first, or one could tidy up after another.
        for sent in (signal.SIGSTOP, number):
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.send_signal(sent)

    def thaw(self):
        while self._harmed:
            with contextlib.suppress(psutil.NoSuchProcess):
                self._harmed.pop().resume()

    def await_ends(self):
        until_empty(lambda: list(filter(is_alive, self._harmed)), RECOVERY_SECONDS)

    def answers_more(self, count=10):
        before = self.traffic.right_answers()
        wait_for(lambda: self.traffic.right_answers() >= before + count, RECOVERY_SECONDS, 0.1)

    @contextlib.contextmanager
    def trial(self, fault, excused=()):
        """The body does the harm. `excused` are the endings that this fault cannot but cause."""
        self._forget_crashes()
        shared_memory, accepted = census.SharedMemory(self.install), self.changes.accepted
        trial = Trial(fault)
        self._trials.append(trial)
        self.traffic.start()
        self.changes.start()
        try:
            self.answers_more(4)
            trial.restart_clock()
            yield trial
            self._await_recovery()
            trial.recovery = time.monotonic() - trial.began
            self.answers_more(4)
        finally:
            self.thaw()
            self.changes.stop()
            trial.outcomes += self.traffic.stop()
            trial.changes = self.changes.accepted - accepted
        assert trial.violations(excused) == []
        assert self.changes.unexplained == []
        assert self.changes.lost() == []
        until_empty(lambda: census.surplus(self.install) + shared_memory.orphans())

    def _forget_crashes(self):
        """Or each trial would wait out the back-off that those before it have run up."""
        for file in self.install.home.glob("**/run.json"):
            program = Program(file.parent)
            program.record(msgspec.structs.replace(program.last_run(), streak=0))

    def _await_recovery(self):
        self.await_ends()
        # The first pass to end may have looked before the fault. The second cannot have.
        for _ in range(2):
            self._await_pass()
        until_empty(lambda: _refusal(self._require_running), RECOVERY_SECONDS)

    def _await_pass(self):
        def due():
            rows = database.execute("SELECT name, check_at FROM deployments_service")
            return dict(rows)[self.service.name]

        with contextlib.closing(self.database()) as database:
            before = due()
            wait_for(lambda: due() != before, RECOVERY_SECONDS, 0.1)

    def _require_running(self):
        for service in self.install.api.get("").raise_for_status().json()["results"]:
            statuses = {service["status"], *(pod["status"] for pod in service["pods"])}
            assert statuses == {"Running"}, (service["status"], service["reason"])


def until_empty(complaints, seconds=60):
    deadline = time.monotonic() + seconds
    while found := complaints():
        assert time.monotonic() < deadline, found
        time.sleep(0.25)


def _refusal(call):
    try:
        call()
    except (httpx2.HTTPError, AssertionError) as error:
        return repr(error)
    return None
