from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from deployments import audit
from deployments.models import Workspace
from deployments.models.audit import AuditEntry
from tests.support.places import ApiClient

LOG, OWN_LOG = "/audit/", "/workspaces/default/audit/"


@pytest.fixture
def root(workspace):
    client = ApiClient(user := User.objects.create_superuser("root"))
    client.force_login(user)
    return client


@pytest.fixture
def history(workspace):
    other = Workspace.objects.create(name="other", region=workspace.region)
    with audit.acting(lambda: "developer"):
        audit.record("service.update", "bot", "100% more <pods>", workspace)
        audit.record("service.delete", "helper", "", other)
    audit.record("service_account.create", "robot")
    audit.record("key.revoke", "bot", "", workspace)
    AuditEntry.objects.filter(action="service.update").update(at="2020-05-01T12:00:00Z")
    return other


def listed(client, log=LOG, **filters):
    return [entry["action"] for entry in client.get(f"/api/v1{log}", filters).json()["results"]]


def test_an_entry_names_whoever_called_by_page_or_by_token(service, api, signed_in):
    keys = "/workspaces/default/services/bot/keys/"
    api.send("post", f"/api/v1{keys}", {"tenant": "acme"})
    signed_in.post(f"{keys}{service.keys.get().pk}/revoke/")
    assert list(audit.entries(service.workspace).values_list("actor", "action", "subject"))[:2] == [
        ("admin", "key.revoke", "bot"),
        ("developer", "key.create", "bot"),
    ]
    assert audit.actor() == "command line"


@pytest.mark.parametrize(
    ("filters", "actions"),
    [
        ({"actor": "Developer"}, ["service.delete", "service.update"]),
        ({"action": "service"}, ["service.delete", "service.update"]),
        ({"action": "key.revoke"}, ["key.revoke"]),
        ({"workspace": "other"}, ["service.delete"]),
        ({"search": "%"}, ["service.update"]),
        ({"search": "BOT", "workspace": "default", "since": "2021-01-01"}, ["key.revoke"]),
        ({"before": "2020-05-02", "actor": "", "since": ""}, ["service.update"]),
    ],
)
def test_page_and_api_filter_alike(root, history, filters, actions):
    assert listed(root, **filters) == actions
    assert [entry.action for entry in root.get(LOG, filters).context["page"]] == actions


def test_a_bad_filter_is_refused_rather_than_ignored(root, history):
    assert list(root.get(f"/api/v1{LOG}", {"since": "May"}).json()) == ["since"]
    page = root.get(LOG, {"since": "May"})
    assert "field-error" in page.text
    assert not page.context["page"]


def test_a_workspaces_admin_sees_its_entries_only(signed_in, history):
    assert listed(signed_in, OWN_LOG) == ["key.revoke", "service.update"]
    assert listed(signed_in, OWN_LOG, workspace="other") == []
    page = signed_in.get(OWN_LOG).text
    assert "100% more &lt;pods&gt;" in page
    assert "service.delete" not in page


def test_entries_outlive_their_workspace_and_a_namesake_does_not_inherit_them(root, history):
    history.delete()
    Workspace.objects.create(name="other", region=history.region)
    assert listed(root, workspace="other") == ["service.delete"]
    assert listed(root, "/workspaces/other/audit/") == []


@pytest.mark.parametrize("url", [LOG, OWN_LOG, f"/api/v1{LOG}", f"/api/v1{OWN_LOG}"])
def test_a_long_log_is_paged_and_takes_no_more_queries_than_a_short_one(root, history, url):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert root.get(url).status_code == 200
        return len(captured)

    queries()  # the first may fill caches
    few = queries()
    for number in range(120):
        audit.record("key.create", f"bot-{number}", "", Workspace.objects.get(name="default"))
    assert queries() == few
    assert "page=2" in root.get(url).text


def test_the_log_is_bounded_and_failed_sign_ins_push_out_no_change(db, monkeypatch):
    monkeypatch.setattr(audit, "MOST_ENTRIES", 3)
    monkeypatch.setattr(audit, "MOST_FAILED_SIGN_INS", 2)
    for subject in "abcde":
        audit.record("service.update", subject)
    for subject in "123456":
        audit.record(audit.FAILED_SIGN_IN, subject)
    audit.prune()
    assert "".join(AuditEntry.objects.values_list("subject", flat=True)) == "65edc"
    long_ago = timezone.now() - audit.KEPT_FOR - timedelta(days=1)
    AuditEntry.objects.filter(subject="c").update(at=long_ago)
    audit.prune()
    assert "".join(AuditEntry.objects.values_list("subject", flat=True)) == "65ed"
