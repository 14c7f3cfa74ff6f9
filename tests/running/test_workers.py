"""Several workers, as separate processes, on one database and one broker."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support.install import Install
from tests.support.waiting import wait_for

WORKER = Path(__file__).with_name("watched_worker.py")
NAMES = ("held", "first", "second")
DEPLOY = """
from deployments import actions
for name in {names}:
    actions.deploy(Workspace.objects.get(), dict(name=name, model={model!r}))
"""


def test_no_two_workers_act_on_one_service_and_a_dead_ones_is_taken_over(tmp_path, redis_server):
    install, journal = Install(tmp_path, CELERY_BROKER_URL=redis_server.url), tmp_path / "journal"
    journal.touch()
    deploy = DEPLOY.format(names=NAMES, model=str(install.model()))
    for command in (["prepare"], ["shell", "--command", deploy]):
        done = install.run(*command)
        assert done.returncode == 0, done.stderr

    def seen(name):
        lines = map(str.split, journal.read_text().splitlines())
        return [(int(pid), what) for service, pid, what in lines if service == name]

    with ExitStack() as running:

        def start(*command):
            process = running.enter_context(subprocess.Popen(command, env=install.environment))
            running.callback(process.kill)
            return process

        start(install.program, "part", "beat")
        slow = start(sys.executable, WORKER, journal, "held")
        wait_for(lambda: seen("held"), 90)
        other = start(sys.executable, WORKER, journal)
        wait_for(lambda: (seen("first") + seen("second")).count((other.pid, "ends")) >= 3, 120)

        assert seen("held") == [(slow.pid, "begins")]
        for passes in map(seen, ("first", "second")):
            for begun, ended in zip(passes[::2], passes[1::2], strict=False):
                assert (begun, ended) == ((begun[0], "begins"), (begun[0], "ends"))

        slow.kill()
        wait_for(lambda: (other.pid, "ends") in seen("held"), 60)
