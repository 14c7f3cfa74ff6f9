"""The console is restarted and upgraded while its services serve."""

import json
import shutil
import signal
import site
import threading
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
from django.conf import settings

from tests.support.install import Deployed, Install, ask, steady_traffic
from tests.support.waiting import wait_for
from tests.upgrades.homes import use_token

pytestmark = pytest.mark.timeout(600)

NEXT_RELEASE = "# The next release.\n"
MIGRATION = """from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("console", {last!r})]
"""


@pytest.fixture
def code(tmp_path):
    """A copy of Keepwarm that can be changed, with an environment that runs it."""
    code, environment = tmp_path / "code", tmp_path / "environment"
    for name in ("console", "deployments", "inference", "router", "templates", "static"):
        shutil.copytree(settings.ROOT / name, code / name)
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "code.pth").write_text("\n".join([str(code), *site.getsitepackages()]))
    program = environment / "bin" / "keepwarm"
    program.write_text(f"#!{environment}/bin/python\nimport console.__main__\n")
    program.chmod(0o755)
    return code


def upgrade(code):
    for package in ("router", "inference"):
        with (code / package / "__init__.py").open("a") as source:
            source.write(NEXT_RELEASE)
    migrations = code / "console" / "migrations"
    last = max(migrations.glob("0*.py")).stem
    (migrations / "9999_next.py").write_text(MIGRATION.format(last=last))


def slow_request(client, may_end):
    def body():
        yield json.dumps({"prompt": "Hello", "max_tokens": 2}).encode()
        while not may_end.wait(0.5):
            yield b" "

    headers = {"x-api-key": client.api_key}
    url = f"{client.base_url}completions"
    return httpx2.post(url, content=body(), headers=headers, trust_env=False, timeout=60)


def test_a_restart_an_upgrade_and_a_failed_upgrade_fail_no_request(tmp_path, code):
    with Install(tmp_path, tmp_path / "environment" / "bin" / "keepwarm") as install:
        service = install.up().deploy("bot", network={"public": True})
        service.wait("Running", 120)
        client = service.client()
        client.base_url = client.base_url.copy_with(host="127.0.0.1")
        pod, router = install.processes("bot-1"), install.processes("bot-router-1")

        with steady_traffic(client, "bot", pause=0.05, most=50_000):
            # As `systemctl restart` does it, here with a changed setting.
            install.process.send_signal(signal.SIGUSR1)
            assert install.process.wait(60) == 0
            install.environment["HF_TOKEN"] = "hf_set_meanwhile"
            install.up()
            assert install.processes("web")[0].environ()["HF_TOKEN"] == "hf_set_meanwhile"
            assert install.processes("bot-router-1") == router

            upgrade(code)
            assert "keepwarm reload" in install.run("token").stderr
            may_end = threading.Event()
            with ThreadPoolExecutor() as beside:
                try:
                    slow = beside.submit(slow_request, client, may_end)
                    assert install.run("reload").returncode == 0, install.output
                    wait_for(lambda: "Retiring bot-router-1." in service.events(), 120, 0.2)
                    time.sleep(4)  # some passes, any of which might stop it
                    log = next(install.home.rglob("bot-router-1/output.log")).read_text()
                    assert "Stopping" not in log
                finally:
                    may_end.set()
            assert slow.result().status_code == 200
            service.wait("Running", 120)
            assert [each["name"] for each in service.pods("router")] == ["bot-router-2"]
            assert install.run("token").returncode == 0

            web = code / "console" / "wsgi.py"
            working = web.read_text()
            web.write_text("raise ImportError('half installed')")
            assert "did not start again" in install.run("reload").stderr
            assert install.process.wait(60) == 1
            assert ask(client, "bot")
            web.write_text(working)
            install.up()
        assert install.processes("bot-1") == pod

        def has_new_code(name):
            launch = json.loads(next(install.home.rglob(f"{name}/launch.json")).read_text())
            source = Path(launch["environment"]["PYTHONPATH"], "inference", "__init__.py")
            return NEXT_RELEASE in source.read_text()

        assert not has_new_code("bot-1")
        service.post("restart/")
        service.wait("Running", 120)
        assert has_new_code("bot-2")
        assert install.interrupt() == 0
        assert install.processes() == []


def test_down_stops_what_was_left_running(tmp_path):
    with Install(tmp_path) as install:
        install.up().deploy("bot").wait("Running", 120)
        assert "already running" in install.run("down").stderr
        install.process.send_signal(signal.SIGUSR1)
        assert install.process.wait(60) == 0
        assert install.processes("bot-1")
        assert "Stopped." in install.run("down").stdout
        wait_for(lambda: not install.processes(), 60)
        assert "Nothing is running" in install.run("down").stdout


def test_a_reload_with_nothing_running_says_so(tmp_path):
    assert "No `keepwarm up` is running" in Install(tmp_path).run("reload").stderr


def test_a_backup_taken_under_traffic_serves_from_another_folder(tmp_path):
    backup, models = tmp_path / "backups" / "monday", tmp_path / "models"
    (tmp_path / "other").mkdir()
    with (
        Install(tmp_path, DATABASE_URL="") as first,
        Install(tmp_path / "other", DATABASE_URL="", KEEPWARM_MODEL_ROOTS=models) as second,
    ):
        assert "holds no data" in first.run("backup", backup).stderr
        service = first.up().deploy("bot")
        service.wait("Running", 120)
        client, broken = service.client(), first.model("broken")
        (broken / "standin.json").write_text('{"start_seconds": 600}')
        good = service.get()["spec"]["model"]
        with steady_traffic(client, good):
            service.patch(model=str(broken))  # so that its one working pod is out of date
            assert first.run("backup", backup).returncode == 0
            assert "never overwritten" in first.run("backup", backup).stderr
            assert backup.stat().st_mode & 0o077 == 0

            assert "already running" in first.run("restore", backup).stderr
            assert second.run("restore", backup, "--trust-backup").returncode == 0
            assert "Is a copy of this home running?" in second.run("up").stderr
        assert first.interrupt() == 0

        (broken / "standin.json").unlink()
        use_token(second, first.token)
        restored = Deployed(second.up(), "bot")
        assert restored.wait("Running", 120)["revision"] == 2
        assert ask(client, "bot")
