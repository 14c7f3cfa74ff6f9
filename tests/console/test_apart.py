"""A console without a folder of its own, as it runs in a pod."""

import json

import pytest
from django.core.management import call_command

from console import environment
from console.access import first_administrator
from console.launch.stack import only_one_in_this_home
from deployments.errors import SetupError
from deployments.models import Region, Workspace

KEY = "k" * 32
REGION = {
    "name": "cluster",
    "title": "This cluster",
    "runtime": "kubernetes",
    "namespace": "models",
    "settings": {"router": {"image": "keepwarm:1"}},
}


@pytest.fixture
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("KEEPWARM_SECRET_KEY", KEY)
    monkeypatch.setenv("KEEPWARM_HOME", str(tmp_path / "home"))
    return environment.home()


def test_replicas_with_one_key_read_each_others_secrets_and_write_no_file(home):
    sealed = home.cipher("hub tokens").encrypt(b"hf_x")
    assert environment.home().cipher("hub tokens").decrypt(sealed) == b"hf_x"
    assert not home.path.exists()


def test_a_short_key_is_refused(monkeypatch):
    monkeypatch.setenv("KEEPWARM_SECRET_KEY", "change me")
    with pytest.raises(SetupError, match="has 9 characters, and needs 32"):
        environment.home()


def test_it_needs_a_database_and_a_broker_that_its_parts_can_share(home):
    with pytest.raises(SetupError, match="set DATABASE_URL to a PostgreSQL"):
        environment.database(home)
    with pytest.raises(SetupError, match="set CELERY_BROKER_URL"):
        environment.broker_url(home)


@pytest.mark.parametrize("url", ["postgres://me:hunter/2@db/name", "hunter2@db/name"])
def test_a_database_url_that_cannot_be_read_is_refused_without_its_password(home, monkeypatch, url):
    monkeypatch.setenv("DATABASE_URL", url)
    with pytest.raises(SetupError, match="DATABASE_URL cannot be read") as refusal:
        environment.database(home)
    assert "hunter" not in str(refusal.value)


def test_up_is_refused(home, settings):
    settings.HOME = home
    with pytest.raises(SetupError, match="keepwarm part"), only_one_in_this_home():
        pass


@pytest.fixture
def prepare(transactional_db, home, settings, monkeypatch):
    home.path.mkdir()  # for SQLite's locks
    settings.HOME = home
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")

    def run(*arguments, **changes):
        monkeypatch.setenv("KEEPWARM_FIRST_REGION", json.dumps(REGION | changes))
        call_command("prepare", *arguments)

    return run


def test_the_first_start_makes_the_described_region_and_nobody_can_sign_in_yet(prepare):
    prepare()
    prepare(name="another")
    region = Region.objects.get()
    assert (region.name, region.vpcs.get().namespace) == ("cluster", "models")
    assert Workspace.objects.get(name="default").region == region
    assert not first_administrator().has_usable_password()


def test_an_upgrade_sets_what_it_names_and_keeps_the_rest(prepare):
    prepare(settings={"router": {"image": "keepwarm:1", "env": {"TZ": "UTC"}}})
    later = {"router": {"image": "keepwarm:2"}}
    prepare(settings=later)
    assert Region.objects.get().cluster_settings["router"]["image"] == "keepwarm:1"
    prepare("--update-region", settings=later)
    router = Region.objects.get().cluster_settings["router"]
    assert (router["image"], router["env"]) == ("keepwarm:2", {"TZ": "UTC"})


def test_a_bad_region_is_named_by_its_field_and_leaves_nothing(prepare):
    with pytest.raises(SetupError, match=r"settings\.pull_policy: "):
        prepare(settings={"pull_policy": "Sometimes"})
    assert not Region.objects.exists()
