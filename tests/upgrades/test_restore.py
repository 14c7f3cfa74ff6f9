"""`keepwarm restore` lets no one back in who was shut out after the backup."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.support import postgres
from tests.support.install import Install

pytestmark = pytest.mark.timeout(600)

NAMES = """
import json
from django.contrib.auth.models import User
from django.test import Client
from console import tokens
from console.launch.database import prepare_database
from console.models import ApiToken
from deployments import actions, hub_tokens, keys, tasks
from deployments.models import *
from deployments.results import generations
from deployments.fit.resources import Capacity
from deployments.runtimes.local import machine
from django.contrib.sessions.models import Session
from django.conf import settings
settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
machine.capacity = lambda: Capacity((0, 1), 2**36, 2**36)
tasks.reconcile.delay = lambda *_: None
administrator = prepare_database()
workspace = Workspace.objects.get()
"""
BEFORE = """
service = actions.deploy(workspace, {"name": "bot", "model": MODEL})
for name in ("kept", "revoked"):
    keys.create_key(service, name)
    tokens.create_token(administrator, name, None)
for name in ("kept", "deleted", "deactivated", "demoted", "removed"):
    user = User.objects.create_user(name, password="first", is_superuser=name == "demoted")
    workspace.memberships.create(user=user, role="admin")
Client().force_login(user)
Vpc.objects.get().security_groups.create(name="deleted", sources=["0.0.0.0/0"])
hub_tokens.set_token(workspace, "hf_withdrawn")
"""
AFTER = """
keys.revoke_key(EndpointKey.objects.get(tenant="revoked"))
tokens.revoke_token(ApiToken.objects.get(name="revoked"))
User.objects.filter(username="deleted").delete()
User.objects.create_user("deleted", password="second")
User.objects.filter(username="deactivated").update(is_active=False)
User.objects.filter(username="demoted").update(is_superuser=False)
user = User.objects.get(username="kept")
user.set_password("second")
user.save()
workspace.memberships.filter(user__username="demoted").update(role="viewer")
workspace.memberships.filter(user__username="removed").delete()
SecurityGroup.objects.filter(name="deleted").delete()
SecurityGroup.objects.update(sources=["vpc"])
tight = Vpc.objects.get().security_groups.create(name="tight", sources=["10.0.0.7/32"])
Service.objects.update(security_group=tight)
hub_tokens.remove_token(workspace)
Workspace.objects.update(max_pods=7)
"""
ACCESS = """
active = User.objects.filter(is_active=True)
print(json.dumps({
    "keys": [key.tenant for key in EndpointKey.objects.all()],
    "tokens": [token.name for token in ApiToken.objects.all()],
    "passwords": {
        user.username: word for user in active for word in ("first", "second")
        if user.check_password(word)
    },
    "administrators": sorted(user.username for user in active if user.is_superuser),
    "roles": {member.user.username: member.role for member in workspace.memberships.all()},
    "sources": dict(SecurityGroup.objects.values_list("name", "sources")),
    "hub token": hub_tokens.token_of(workspace),
    "sessions": Session.objects.count(),
    "max_pods": workspace.max_pods,
    "answers ended": generations.current(Service.objects.get()).floor > 0,
}))
"""
CARRIED_OVER = {
    "keys": ["kept"],
    "tokens": ["kept"],
    "passwords": {"kept": "second", "demoted": "first", "removed": "first"},
    "administrators": ["admin"],
    "roles": {"kept": "admin", "deactivated": "admin", "demoted": "viewer"},
    "sources": {"default": ["vpc"], "deleted": []},
    "hub token": None,
    "sessions": 0,
    "max_pods": None,  # as in the backup
    "answers ended": True,
}


def run(install, *arguments, **variables):
    done = install.run(*arguments, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


def script(install, text, **variables):
    code = f"MODEL = {str(install.model())!r}{NAMES}{text}"
    return run(install, "shell", "--no-imports", "-c", code, **variables)


def access(install, **variables):
    return json.loads(script(install, ACCESS, **variables))


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A home and its backup, from before people were shut out."""
    install = Install(tmp_path_factory.mktemp("used"), DATABASE_URL="")
    script(install, BEFORE)
    run(install, "backup", install.folder / "backup")
    script(install, AFTER)
    return install


@pytest.fixture
def backup(used):
    return used.folder / "backup"


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path, DATABASE_URL="")


def test_what_was_revoked_stays_revoked_also_when_going_back_a_release(install, used, backup):
    shutil.copytree(used.home, install.home)
    (install.home / "models").mkdir()
    with closing(sqlite3.connect(install.home / "keepwarm.sqlite3", autocommit=True)) as later:
        later.execute("INSERT INTO django_migrations VALUES (NULL, 'console', '9999_next', '')")
        later.execute("ALTER TABLE deployments_endpointkey DROP COLUMN hint")

    said = run(install, "restore", backup)
    assert "(endpoint keys: 1, API tokens: 1)" in said
    assert "bot is back in security group default, which admits vpc." in said
    assert access(install) == CARRIED_OVER
    aside = Path(said.rpartition(" is now in ")[2].rstrip(".\n"))
    assert {"home.json", "keepwarm.sqlite3", "services"} <= {path.name for path in aside.iterdir()}
    assert (install.home / "models").is_dir()


def test_without_the_former_database_nothing_is_restored_until_one_chooses(install, used, backup):
    assert "has no home.json" in install.run("restore", install.folder).stderr
    assert "--revoke-all or --trust-backup" in install.run("restore", backup).stderr
    assert not (install.home / "keepwarm.sqlite3").exists()

    shutil.copy(used.home / "home.json", install.home)
    (install.home / "keepwarm.sqlite3").write_text("damaged " * 1000)
    assert "cannot be read" in install.run("restore", backup).stderr

    run(install, "restore", backup, "--revoke-all")
    left = access(install)
    assert (left["keys"], left["tokens"], left["passwords"], left["sessions"]) == ([], [], {}, 0)


def test_a_database_made_anew_after_a_loss_has_no_say(install, used, backup):
    install.home.mkdir(mode=0o700, exist_ok=True)
    shutil.copy(used.home / "home.json", install.home)
    script(install, "tokens.create_token(administrator, 'later', None)")
    assert "none of the backup's users" in install.run("restore", backup).stderr


def test_it_says_what_runs_on_in_a_cluster_and_that_no_administrator_is_left(install, used, backup):
    shutil.copytree(used.home, install.home)
    uid = "5eed" * 8
    with closing(sqlite3.connect(install.home / "keepwarm.sqlite3", autocommit=True)) as later:
        later.execute("UPDATE auth_user SET is_active = 0 WHERE username = 'admin'")
        later.execute("UPDATE deployments_region SET runtime = 'kubernetes'")
        later.execute("UPDATE deployments_service SET uid = ?, name = 'newer'", [uid])
    said = run(install, "restore", backup)
    assert "newer still runs in its cluster" in said
    assert f"-l keepwarm.io/uid={uid}" in said
    assert "keepwarm createsuperuser" in said


def test_a_database_from_before_the_backup_has_no_say(install, used, backup):
    shutil.copytree(backup, install.home)
    assert "older than the backup" in install.run("restore", used.home).stderr


@pytest.mark.skipif(not postgres.SERVER_URL, reason="needs KEEPWARM_TEST_DATABASE_URL")
def test_on_postgresql_revocations_are_carried_into_the_restored_copy(tmp_path):
    install, restored = Install(tmp_path), postgres.new_database()
    former = install.environment["DATABASE_URL"]
    script(install, BEFORE)
    source, copy = (urlsplit(url).path[1:] for url in (former, restored))
    with psycopg.connect(postgres.SERVER_URL, autocommit=True) as server:
        server.execute(f"DROP DATABASE {copy}")
        server.execute(f"CREATE DATABASE {copy} TEMPLATE {source}")
    script(install, AFTER)

    assert "same database" in install.run("restore", "--former", former).stderr
    run(install, "restore", "--former", former, DATABASE_URL=restored)
    assert access(install, DATABASE_URL=restored) == CARRIED_OVER
