"""Each part is killed or frozen in turn, in one install that must come through it all."""

import contextlib
import random
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from deployments.models.services import POD_PORT
from deployments.runtimes.logs import KILLED
from tests.faults import census
from tests.faults.changes import Changes
from tests.faults.rig import NAME, RECOVERY_SECONDS, SMALL, Rig, deploy_signing, until_empty
from tests.faults.traffic import Ending
from tests.support.install import Install
from tests.support.waiting import listens, wait_for

pytestmark = pytest.mark.timeout(3 * RECOVERY_SECONDS)
quick = pytest.mark.quick

BROKEN_STREAMS = [Ending.ERROR_EVENT]
# A router that is gone can send nothing, so its callers see their connections break.
BROKEN_CONNECTIONS = [Ending.CUT]
OUTAGE = [Ending.ERROR_EVENT, Ending.CUT, Ending.DROPPED, Ending.REFUSED]
REDISES = ("bot-redis", "bot-results-1")


@contextlib.contextmanager
def small_disk(folder):
    """Says whether one could be mounted, which takes root or a namespace of one's own."""
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=128m,mode=700", "tmpfs", folder]
    mounted = subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="module")
def rig(tmp_path_factory, trials):
    install = Install(tmp_path_factory.mktemp("faults"))
    with small_disk(install.home) as install.has_small_disk, install:
        yield Rig(install, deploy_signing(install.up()), trials)
        assert install.interrupt() == 0
        assert install.processes() == []


def pod_names(rig, role):
    return [pod["name"] for pod in rig.service.pods(role)]


@quick
def test_a_killed_pod_fails_only_its_begun_streams_and_tells_them_so(rig):
    with rig.trial("Pod killed", BROKEN_STREAMS) as trial:
        finish = rig.traffic.long_streams_from("bot-1")
        trial.restart_clock()
        rig.kill("bot-1")
        assert trial.note(*finish()) == {Ending.ERROR_EVENT}
    assert f"bot-1 exited. {KILLED}" in rig.service.events()


def test_a_frozen_pod_is_passed_over_and_then_replaced(rig):
    with rig.trial("Pod frozen", BROKEN_STREAMS) as trial:
        finish = rig.traffic.long_streams_from("bot-2")
        trial.restart_clock()
        rig.freeze("bot-2")
        assert trial.note(*finish()) == {Ending.ERROR_EVENT}


@quick
def test_a_killed_router_leaves_the_port_to_the_other(rig):
    with rig.trial("Router killed", BROKEN_CONNECTIONS) as trial:
        rig.kill("bot-router-1")
        trial.restart_clock()


def test_a_frozen_router_gets_no_new_connection_and_is_replaced(rig):
    with rig.trial("Router frozen", BROKEN_CONNECTIONS) as trial:
        rig.freeze("bot-router-2")
        trial.restart_clock()


def test_killed_redises_fail_no_request(rig):
    with rig.trial("Both Redises killed"):
        rig.kill(*REDISES)


def test_frozen_redises_fail_no_request(rig):
    with rig.trial("Both Redises frozen"):
        rig.freeze(*REDISES)


@pytest.mark.parametrize(
    "part", ["broker", "worker", "web", pytest.param("supervisor", marks=quick)]
)
def test_a_killed_part_of_the_console_fails_no_request(rig, part):
    with rig.trial(f"{part.title()} killed"):
        rig.kill(part)


@pytest.mark.parametrize("part", ["broker", "worker", "web", "supervisor"])
def test_a_frozen_part_of_the_console_fails_no_request(rig, part):
    with rig.trial(f"{part.title()} frozen"):
        rig.freeze(part)


@pytest.mark.parametrize("moment", ["Creating", pytest.param("Starting", marks=quick)])
def test_a_deploy_is_finished_although_its_worker_is_killed(rig, moment):
    install = rig.install

    def is_due():
        shown = other.get()
        return shown["pods"] if moment == "Starting" else shown["reason"] != "Accepted."

    with rig.trial(f"Worker and broker killed while {moment}") as trial:
        other = install.deploy("other", **SMALL)
        wait_for(is_due, RECOVERY_SECONDS, 0.02)
        trial.restart_clock()
        rig.kill("worker", "broker")
    assert sorted(pod["role"] for pod in other.get()["pods"]) == ["inference", "redis", "router"]
    install.api.delete("other/").raise_for_status()
    until_empty(lambda: install.api.get("other/").is_success, RECOVERY_SECONDS)


def test_a_change_accepted_without_broker_or_worker_is_carried_out(rig):
    with rig.trial("Scaled with worker and broker frozen"):
        rig.freeze("worker", "broker")
        rig.service.patch(replicas=3)
        rig.kill("worker", "broker")
    assert len(pod_names(rig, "inference")) == 3
    rig.service.patch(replicas=2)
    rig.service.wait("Running", RECOVERY_SECONDS)


def test_a_locked_database_fails_no_request_and_keeps_no_pod_down(rig):
    victim = pod_names(rig, "inference")[0]
    database = rig.database()
    with rig.trial("Database locked, pod killed", BROKEN_STREAMS) as trial:
        with contextlib.closing(database):
            database.execute("BEGIN EXCLUSIVE")
            kill_and_see_back(rig, victim)
            refused = rig.install.api.post(f"{NAME}/keys/", json={"tenant": "late"}, timeout=120)
        trial.restart_clock()
        assert refused.status_code == 503
        assert "database" in refused.json()["detail"]


def test_a_web_server_that_only_waits_for_the_database_is_not_killed(rig):
    def make_key():
        return rig.install.api.post(f"{NAME}/keys/", json={"tenant": "late"}, timeout=120)

    before, database = rig.processes("web", "worker"), rig.database()
    with (
        rig.trial("Database locked for 50 s, console busy") as trial,
        ThreadPoolExecutor(30) as callers,
        contextlib.closing(database),
    ):
        database.execute("BEGIN EXCLUSIVE")
        replies = [callers.submit(make_key) for _ in range(30)]  # thrice its threads
        time.sleep(50)
        trial.restart_clock()
    assert rig.processes("web", "worker") == before
    assert {reply.result().status_code for reply in replies} - {201} == {503}


@quick
def test_a_full_disk_fails_no_request_and_keeps_no_pod_down(rig):
    if not rig.install.has_small_disk:
        pytest.skip("A small disk cannot be mounted here.")
    victim, filler = pod_names(rig, "inference")[0], rig.install.home / "filler"

    def drafts():
        return set(rig.install.home.glob("**/.new-*"))

    supervisor, left_by_kills = rig.processes("supervisor"), drafts()
    with rig.trial("Disk full, pod killed", BROKEN_STREAMS) as trial:
        try:
            with pytest.raises(OSError, match="No space"), filler.open("wb") as file:
                file.write(bytes(256 << 20))
            kill_and_see_back(rig, victim)
            rig.answers_more()
        finally:
            filler.unlink()
        trial.restart_clock()
    assert rig.processes("supervisor") == supervisor
    until_empty(lambda: drafts() - left_by_kills)


def kill_and_see_back(rig, name):
    (address,) = [pod["address"] for pod in rig.service.pods() if pod["name"] == name]
    rig.kill(name)
    rig.await_ends()
    wait_for(lambda: listens(address, POD_PORT), RECOVERY_SECONDS, 0.2)


@pytest.mark.parametrize("damage", ["answers", "pages"])
def test_a_damaged_disk_cache_gives_no_wrong_answer(rig, damage):
    """Memory and Redis are emptied too, so that the answers can only come from the file."""
    questions = rig.traffic.repeated_questions()
    with rig.trial(f"Disk cache's {damage} damaged", OUTAGE) as trial:
        for question in questions:
            rig.traffic.ask(question)
        answers = [rig.traffic.answer_to(question)[:12].encode() for question in questions]
        wait_for(lambda: all(answer in stored_bytes(rig) for answer in answers), 60, 0.2)
        holders = [*pod_names(rig, "router"), "bot-results-1"]
        rig.freeze(*holders)
        for file in cache_files(rig):
            content = file.read_bytes()
            for answer in answers:
                content = content.replace(answer, answer[::-1])
            if damage == "pages":
                content = content[:4096] + random.Random(7).randbytes(len(content[4096:]))
            file.write_bytes(content)
        trial.restart_clock()
        rig.kill(*holders)
        rig.await_ends()
        for question in questions:
            until_empty(lambda q=question: trial.note(rig.traffic.ask(q)) - {Ending.RIGHT})


def cache_files(rig):
    files = rig.install.home.glob("services/*/results/entries-*")
    return [file for file in files if not file.name.endswith("-shm")]


def stored_bytes(rig):
    return b"".join(file.read_bytes() for file in cache_files(rig))


@quick
def test_everything_that_is_killed_at_once_comes_back(rig):
    with rig.trial("All killed but `keepwarm up`", OUTAGE):
        rig.kill(*rig.everything())


def test_services_outlast_the_whole_console_and_are_taken_over(rig):
    with rig.trial("Console, supervisor and `up` killed"):
        up = psutil.Process(rig.install.process.pid)
        rig.harm([up, *rig.processes("supervisor", *census.CONSOLE)], signal.SIGKILL)
        rig.answers_more()
        start_as_systemd_would(rig.install)


def test_services_come_back_after_a_power_cut(rig):
    with rig.trial("All killed, `keepwarm up` too", OUTAGE):
        up = psutil.Process(rig.install.process.pid)
        rig.harm([up, *rig.processes(*rig.everything())], signal.SIGKILL)
        start_as_systemd_would(rig.install)


def test_nothing_is_restarted_after_the_whole_machine_has_paused(rig):
    with rig.trial("All frozen for 40 s") as trial:
        before = rig.processes(*rig.everything())
        rig.harm([psutil.Process(rig.install.process.pid), *before], signal.SIGSTOP)
        time.sleep(40)
        trial.restart_clock()
        rig.thaw()
    assert rig.processes(*rig.everything()) == before


def start_as_systemd_would(install):
    install.process.wait()
    install.up()


@quick
def test_the_census_finds_what_is_planted(rig):
    pod, *_ = rig.processes(name := pod_names(rig, "inference")[0])
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as shared:
        shared.truncate(4096)
        command = [sys.executable, Path(__file__).with_name("squatter.py"), shared.name]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=pod.cwd(), start_new_session=True, **pipes) as squatter:
            squatter.stdout.readline()
            found, shared_memory = census.surplus(rig.install), census.SharedMemory(rig.install)
        assert shared_memory.orphans() == [shared.name]
    assert f"{name} runs 2 times, not 1" in found
    assert f"{name} listens on 127.0.0.2" in found


@quick
def test_a_change_that_was_never_made_counts_as_lost(rig):
    changes = Changes(rig.service, pause=1)
    changes.change()
    changes.live, changes.revoked = {0: "kw-unknown"}, changes.live
    (key,) = changes.revoked
    assert changes.lost() == [
        *("key 0 is not stored", f"revoked key {key} is stored"),
        *("key 0 gets 401", f"key {key} gets 200"),
    ]
