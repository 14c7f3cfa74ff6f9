"""What a release stored opens in every later one."""

import json
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

import httpx2
import msgspec
import openai
import pytest
from cryptography.fernet import Fernet

from deployments import configs, hub_tokens
from deployments.history.counts import Counts, Tokens
from deployments.home import Home
from deployments.models import Region, ResourceGroup, Role, Service
from deployments.runtimes.local.program import Program
from deployments.spec import flatten, parse_spec
from deployments.spec_files import read_yaml
from inference.config.pod import PodConfig
from router.config import ReplicaConfig, read_snapshot
from router.results.tiers.database import Database
from router.results.tiers.folder import Folder
from tests.support.install import Deployed, Install, ask
from tests.upgrades.homes import SAVED, unpack, use_token

pytestmark = pytest.mark.timeout(400)


@pytest.fixture
def install(tmp_path):
    with Install(tmp_path, DATABASE_URL="") as install:
        install.model()
        yield install


def unpacked(install, name):
    known = unpack(name, install.home, install.folder / "models")
    use_token(install, known["token"])
    return known


def rows(home, query, *values):
    with closing(sqlite3.connect(home / "keepwarm.sqlite3", autocommit=True)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(query, values)]


def signs_in(install, name, password):
    with httpx2.Client(base_url=install.url, trust_env=False, timeout=60) as browser:
        (token,) = browser.get("/sign-in/").cookies.values()
        form = {"username": name, "password": password, "csrfmiddlewaretoken": token}
        return browser.post("/sign-in/", data=form).is_redirect


def assert_whole(install, known):
    service = Deployed(install, "bot")
    assert flatten(known["spec"]).items() <= flatten(service.get()["spec"]).items()
    assert service.get("metrics/")["prompt_tokens"] == known["prompt_tokens"]
    assert set(known["events"]) <= set(service.events())
    assert signs_in(install, "admin", known["password"])
    service.post("start/")
    endpoint = service.wait("Running", 120)["endpoint"]
    assert ask(openai.OpenAI(base_url=endpoint, api_key=known["key"], max_retries=0), "bot")


def test_a_home_with_teams_revisions_and_secrets_opens_whole_and_serves(install, settings):
    known = unpacked(install, "0004")
    rows(install.home, "UPDATE deployments_auditentry SET at = datetime()")  # or it would expire
    install.up()

    def get(path):
        return install.api.get(f"{install.url}/api/v1/{path}").raise_for_status().json()

    assert signs_in(install, "developer", "a password for tests")
    assert get("workspaces/default/members/developer/")["role"] == "developer"
    assert get("workspaces/search/")["max_memory"] == "96GiB"
    assert get("regions/local/resource-groups/batch/")["cores"] == "0"
    assert get("templates/long/")["spec"] == {"engine": {"max_model_len": 8192}}
    assert get("catalogue/chat/")["model"] == "acme/chat"
    assert "service.deploy" in [entry["action"] for entry in get("audit/")["results"]]
    (stored,) = rows(install.home, "SELECT encrypted FROM deployments_hubtoken")
    settings.HOME = Home.open(install.home)
    assert hub_tokens._cipher().decrypt(stored["encrypted"]) == b"hf_only_for_tests"
    undone = Deployed(install, "bot").post("revisions/1/rollback/?dry_run=true")["changes"]
    assert {change["path"] for change in undone} == {"replicas", "router.max_retries"}
    assert_whole(install, known)


def test_a_home_from_before_revisions_and_quotas_gets_them_and_keeps_its_usage(install):
    known = unpacked(install, "0001")
    # The first of its two minutes of usage lies outside the last hour, and the second inside.
    for row, minutes_ago in ((1, 180), (2, 10)):
        minute = datetime.fromtimestamp((time.time() // 60 - minutes_ago) * 60, UTC)
        query = "UPDATE deployments_usage SET minute = ? WHERE id = ?"
        rows(install.home, query, minute.strftime("%F %T"), row)
    service = Deployed(install.up(), "bot")

    def tokens_in(span):
        shown = service.get(f"dashboard/?range={span}")["total"]["prompt_tokens"]
        return shown["device"], shown["computed"]

    assert (tokens_in("1h"), tokens_in("6h")) == ((256, 272), (768, 840))
    query = "SELECT counts FROM deployments_series WHERE key = '//whole/'"
    (everything,) = rows(install.home, query)
    assert Counts.load(json.loads(everything["counts"])).tokens == Tokens(768, 0, 0, 840)
    (first,) = service.get("revisions/")["results"]
    assert {change["path"] for change in first["changes"]} == {
        *("name", "model", "engine.max_model_len", "router.max_retries", "network.security_group")
    }
    assert_whole(install, known)
    assert not [*install.home.rglob("snapshot.json"), *install.home.rglob("pod.json")]

    # An edit has today's code work out the promise that the migration made.
    promised = (
        "SELECT promised_pods, promised_memory, promised_shared_memory FROM deployments_service"
    )
    migrated = rows(install.home, promised)
    assert service.patch(router={"max_retries": 3})["revision"] == 2
    assert rows(install.home, promised) == migrated


def test_a_catalogue_model_from_then_keeps_its_parsers(install):
    unpacked(install, "0001")
    change = "model_document = json_set(model_document, '$.id', 'Qwen/Qwen3-8B')"
    rows(install.home, f"UPDATE deployments_service SET {change}")
    assert install.run("token").returncode == 0
    (stored,) = rows(install.home, "SELECT model_document FROM deployments_service")
    model = json.loads(stored["model_document"])
    assert (model["tool_call_parser"], model["reasoning_parser"]) == ("hermes", "qwen3")


@pytest.fixture
def service_folder(tmp_path):
    unpack("0004", tmp_path / "home")
    (folder,) = (tmp_path / "home" / "services").iterdir()
    return folder


def test_programs_can_restart_from_what_was_stored_for_them(service_folder):
    pod = msgspec.json.decode(Program(service_folder / "bot-1").input(), type=PodConfig)
    router = msgspec.json.decode(
        Program(service_folder / "bot-router-1").input(), type=ReplicaConfig
    )
    sealed = (service_folder / "snapshot.sealed").read_bytes()
    snapshot = read_snapshot(Fernet(router.snapshot_key).decrypt(sealed))
    assert (pod.max_model_len, pod.secret) == (4096, router.secret)
    assert [key.tenant for key in snapshot.keys] == ["acme"]
    assert [each.tag for each in snapshot.result_cache.invalidations] == ["old"]


def test_the_disk_tier_keeps_its_answers(service_folder):
    folder = Folder(service_folder / "results")
    folder.purge(lambda entry: True, after=0)  # opens its file, and drops what it cannot read
    entries, place = [], (float("inf"), 0)
    while place:
        more, place = folder.read(lambda database, at=place: Database.last_used(database, at))
        entries += more
    folder.close_reader()
    folder.close_writer()
    assert [(entry.tenant, b'"Hell"' in entry.body) for entry in entries] == [("acme", True)] * 2


def test_an_upgrade_gives_no_reason_to_replace_a_pod(service_folder):
    """If it did, a service with no room for one more pod would be down meanwhile."""
    query = "SELECT spec_document, model_document, sizing_document FROM deployments_service"
    (stored,) = rows(service_folder.parent.parent, query)
    service = Service(**{name: json.loads(document) for name, document in stored.items()})
    service.resource_group = ResourceGroup(region=Region(runtime=Region.LOCAL))
    assert configs.fingerprint(service, Role.INFERENCE)[:16] == "cb5f4a2c27e65ddf"


@pytest.mark.parametrize("file", ["export.yaml", "export.json"])
def test_an_export_means_what_it_meant(file):
    then = json.loads((SAVED / "0004" / "known.json").read_text())["spec"]
    now = parse_spec(read_yaml((SAVED / "0004" / file).read_bytes()))
    assert flatten(then).items() <= now.values().items()
