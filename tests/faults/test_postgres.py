"""The database is a server of its own, which can be killed or frozen like any other part."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.faults.rig import NAME, RECOVERY_SECONDS, Rig, deploy_signing
from tests.faults.traffic import Ending
from tests.support.install import Install
from tests.support.waiting import free_port, wait_for

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)

pytestmark = [
    pytest.mark.timeout(3 * RECOVERY_SECONDS),
    pytest.mark.skipif(not PROGRAMS, reason="needs Debian's postgresql"),
]


class Server:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.url = f"postgres://keepwarm@127.0.0.1:{self._port}/postgres"
        options = "--username=keepwarm", "--auth=trust", "--encoding=UTF8", "--no-sync"
        subprocess.run(self._command("initdb", *options), check=True, capture_output=True)

    def start(self):
        options = "-h", "127.0.0.1", "-p", str(self._port), "-k", ""
        self.process = psutil.Popen(self._command("postgres", *options))
        wait_for(self._answers, RECOVERY_SECONDS, 0.2)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    def processes(self):
        return [self.process, *self.process.children()]

    def _command(self, program, *options):
        not_root = ["unshare", "--map-user=65534"] if os.geteuid() == 0 else []  # which it refuses
        return [*not_root, PROGRAMS / program, "-D", self._folder, *options]

    def _answers(self):
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False


class PostgresRig(Rig):
    def database(self):
        return psycopg.connect(self.install.environment["DATABASE_URL"], autocommit=True)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("postgres"))
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def rig(tmp_path_factory, trials, server):
    with Install(tmp_path_factory.mktemp("faults"), DATABASE_URL=server.url) as install:
        yield PostgresRig(install, deploy_signing(install.up()), trials)
        assert install.interrupt() == 0
        assert install.processes() == []


def test_a_killed_server_fails_no_request_and_keeps_no_pod_down(rig, server):
    victim = rig.service.pods("inference")[0]["name"]
    with rig.trial("PostgreSQL killed, pod killed", [Ending.ERROR_EVENT]) as trial:
        rig.harm(server.processes(), signal.SIGKILL)
        server.process.wait()
        rig.kill(victim)
        rig.await_ends()
        wait_for(lambda: rig.install.processes(victim), RECOVERY_SECONDS)
        refused = rig.install.api.post(f"{NAME}/keys/", json={"tenant": "late"})
        rig.answers_more(80)
        server.start()
        trial.restart_clock()
        assert refused.status_code == 503


def test_a_frozen_server_fails_no_request_and_gets_no_part_killed(rig, server):
    parts = rig.everything()
    before = rig.processes(*parts)
    with rig.trial("PostgreSQL frozen for 50 s") as trial:
        rig.harm(server.processes(), signal.SIGSTOP)
        time.sleep(50)
        rig.thaw()
        trial.restart_clock()
    assert rig.processes(*parts) == before
