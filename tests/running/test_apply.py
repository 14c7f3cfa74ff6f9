"""`keepwarm apply`, as a pipeline runs it."""

import json

from tests.support.install import Deployed
from tests.support.waiting import wait_for


def test_on_the_consoles_machine_it_needs_no_setup_and_fails_when_an_update_does(install):
    def apply(spec, *options):
        unset = {"KEEPWARM_PORT": "", "KEEPWARM_MODEL_ROOTS": ""}
        return install.run("apply", "-", *options, stdin=json.dumps(spec), **unset)

    spec, service = {"name": "piped", "model": str(install.model())}, Deployed(install, "piped")
    created = apply(spec, "--wait")
    assert created.returncode == 0, created.stderr
    assert "piped: Creating." in created.stdout
    assert created.stdout.endswith(f"{service.get()['endpoint']}\n")
    assert apply(spec, "--wait").stdout.startswith("piped has this spec already.")

    bad = install.model("faulty")
    (bad / "standin.json").write_text(json.dumps({"fail": "no such layer"}))
    dry = apply(spec | {"model": str(bad)}, "--dry-run")
    assert (dry.returncode, service.get()["revision"]) == (0, 1)
    assert f'model: "{spec["model"]}" -> "{bad}"' in dry.stdout

    failed = apply(spec | {"model": str(bad)}, "--wait")
    assert failed.returncode == 1
    assert "old pods go on serving" in failed.stderr
    assert "no such layer" in failed.stderr

    mended = apply(spec, "--wait")
    assert mended.returncode == 0, mended.stderr
    wait_for(lambda: [pod["name"] for pod in service.pods()] == ["piped-1"], 60, 0.2)


def test_from_elsewhere_it_makes_no_home_and_says_why_it_fails(install, tmp_path):
    remote = {
        "KEEPWARM_HOME": str(tmp_path / "no home"),
        "KEEPWARM_URL": install.url,
        "KEEPWARM_TOKEN": install.token,
        "no_proxy": "127.0.0.1",
    }
    slow, file = install.model("slow"), tmp_path / "slow.yaml"
    (slow / "standin.json").write_text(json.dumps({"start_seconds": 600}))

    def failure(*options, more="", **variables):
        file.write_text(f"name: slow\r\nmodel: {slow}\r\n{more}", encoding="utf-8-sig")
        ran = install.run("apply", file, *options, **remote | variables)
        assert ran.returncode == 1
        return ran.stderr

    assert "engine.dtypo: Unknown field" in failure(more="engine: {dtypo: auto}")
    assert "Does not fit" in failure("--dry-run", more="context_cache: {capacity: 900TiB}")
    assert "no workspace 'other'" in failure("--workspace", "other")
    assert "token" in failure(KEEPWARM_TOKEN="kwt-wrong")
    assert "set KEEPWARM_TOKEN" in failure(KEEPWARM_TOKEN="")
    assert "No Keepwarm has been started" in failure(KEEPWARM_URL="")
    assert install.api.get("").json()["results"] == []

    assert "Timed out" in failure("--wait", "--timeout", "1s")
    assert Deployed(install, "slow").get()["revision"] == 1
    assert not (tmp_path / "no home").exists()
