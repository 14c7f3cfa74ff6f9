import socket
from pathlib import Path

import pytest

from tests.support.install import Install, ask
from tests.support.waiting import wait_for


def test_ctrl_c_leaves_nothing_and_the_next_start_brings_services_back(tmp_path):
    with Install(tmp_path) as install:
        service = install.up().deploy("bot")
        service.wait("Running")
        client = service.client()

        good, bad = service.get()["spec"]["model"], install.model("bad")
        (bad / "standin.json").write_text('{"fail": "no such layer"}')
        service.patch(model=str(bad))

        assert install.interrupt() == 0
        assert install.processes() == []

        # The update that was under way fails, and the pod from before it still serves.
        install.up()
        assert "Password" not in install.output
        service.wait("Degraded", saying="no such layer")
        assert ask(client, good)
        service.patch(model=good)
        service.wait("Running")
        assert ask(client, "bot")

        # With the console killed, pods serve and restart, and the next start adopts them.
        install.process.kill()
        install.process.wait()
        (router,) = install.processes("bot-router-1")
        install.kill("web", "worker", "bot-1")
        install.up()
        # A pod's status is saved before its service's, which may still be the old "Running".
        wait_for(lambda: (pod := service.pods()[0])["restarts"] and pod["status"] == "Running", 60)
        service.wait("Running")
        assert install.processes("bot-router-1") == [router]
        assert ask(client, "bot")

        install.interrupt()
        assert install.processes() == []


def test_a_second_start_in_one_home_is_refused(install):
    second = install.run("up")
    assert second.returncode == 1
    assert second.stderr.startswith("Keepwarm is already running from ")
    assert install.api.get("").is_success


def test_a_taken_port_gets_a_plain_message(tmp_path):
    install = Install(tmp_path)
    with socket.create_server(("127.0.0.1", install.port)):
        refused = install.run("up")
    assert refused.returncode == 1
    assert refused.stderr.startswith(f"Port {install.port} on 127.0.0.1 is taken.")
    assert "KEEPWARM_PORT" in refused.stderr
    assert install.processes() == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("KEEPWARM_PORT", "eighty"),
        ("KEEPWARM_PUBLIC_URL", "example.com"),
        ("KEEPWARM_HOME", str(Path(__file__) / "home")),
    ],
)
def test_a_bad_setting_is_named_in_one_line(tmp_path, name, value):
    refused = Install(tmp_path).run("up", **{name: value})
    assert refused.returncode == 1
    (line,) = refused.stderr.splitlines()
    assert name in line


def test_no_password_is_written_to_the_journal(tmp_path):
    (journal := tmp_path / "terminal").touch()
    stream = f"{journal.stat().st_dev}:{journal.stat().st_ino}"
    with Install(tmp_path, JOURNAL_STREAM=stream) as install:
        assert "Password:  not shown" in install.up().output
