import pytest
from django.contrib.auth.models import User
from django.test import Client

from deployments import actions
from deployments.models.audit import AuditEntry
from tests.support.places import ApiClient

PASSWORD = " plum orbit 42 "


def test_a_new_user_signs_in_with_the_first_password_which_is_never_shown(rest):
    shown = rest("post", "users/", {"name": "émile@example.com", "password": PASSWORD})
    assert shown == {"name": "émile@example.com", "administrator": False, "active": True}
    form = {"username": "émile@example.com", "password": PASSWORD}
    assert Client().post("/sign-in/", form).status_code == 302
    assert not AuditEntry.objects.filter(detail__contains="plum").exists()


@pytest.mark.parametrize(
    "password", [None, "", "short", "1234567890123", "password123", "operator12"]
)
def test_a_missing_or_weak_password_makes_no_account(rest, password):
    assert "password" in rest.refused("post", "users/", {"name": "operator1", "password": password})
    assert not User.objects.filter(username="operator1").exists()


def test_an_administrator_sets_a_forgotten_password(rest, member):
    member("viewer")
    rest("patch", "users/viewer/", {"password": PASSWORD})
    assert User.objects.get(username="viewer").check_password(PASSWORD)


def test_a_deactivated_user_is_shut_out_until_active_again(rest, api):
    rest("patch", "users/developer/", {"active": False})
    assert api.get("/api/v1/workspaces/").status_code == 401
    rest("patch", "users/developer/", {"active": True})
    assert api.get("/api/v1/workspaces/").status_code == 200


def test_the_last_active_administrator_stays(rest):
    User.objects.create_superuser("away", is_active=False)
    for call in (("patch", {"active": False}), ("patch", {"administrator": False}), ("delete", {})):
        assert "last active administrator" in rest.conflict(call[0], "users/root/", call[1])
    rest("patch", "users/away/", {"active": True})
    rest("patch", "users/root/", {"administrator": False})
    rest("get", "users/", status=403)


def test_a_workspaces_admin_manages_its_members_and_no_others(member, rest):
    rest("post", "workspaces/", {"name": "other"})
    admin, newcomer = ApiClient(member("admin")), ApiClient(member("outsider"))
    body = {"name": "Outsider", "role": "viewer"}
    assert admin.send("post", "/api/v1/workspaces/other/members/", body).status_code == 404
    assert admin.send("post", "/api/v1/workspaces/default/members/", body).status_code == 201
    assert newcomer.get("/api/v1/workspaces/default/services/").status_code == 200
    assert admin.delete("/api/v1/workspaces/default/members/outsider/").status_code == 204
    assert newcomer.get("/api/v1/workspaces/default/services/").status_code == 404
    assert (
        "no user" in rest.refused("post", "workspaces/default/members/", {"name": "nobody"})["name"]
    )


def test_an_admin_who_leaves_is_led_home(signed_in):
    page = signed_in.post("/workspaces/default/members/admin/delete/", follow=True)
    assert "You are in no workspace" in page.text


def test_only_those_who_may_are_offered_changes_in_the_settings(member, client):
    for role, offered in (("viewer", False), ("developer", False), ("admin", True)):
        client.force_login(member(role))
        page = client.get("/workspaces/default/settings/").text
        assert ("Add member" in page, "Change quota" in page) == (offered, False)


def test_a_workspace_with_services_and_a_region_with_anything_stay(rest, service):
    assert "service bot" in rest.conflict("delete", "workspaces/default/")
    assert "workspace default" in rest.conflict("delete", "regions/local/")


def test_this_machine_cannot_be_a_second_region(rest, as_administrator):
    assert "already region local" in rest.refused("post", "regions/", {"name": "twin"})["runtime"]
    assert 'value="local"' not in as_administrator.get("/administration/regions/new/").text


def test_the_home_page_says_what_to_do_next(as_administrator, rest, workspace, model):
    assert "Deploy a first service" in as_administrator.get("/").text
    service = actions.deploy(workspace, {"name": "bot", "model": model})
    workspace.services.update(status="Failed")
    page = as_administrator.get("/").text
    assert "Deploy a first service" not in page
    assert "0 of 1 service running" in page
    assert "1 needs attention" in page

    service.delete()
    rest("delete", "workspaces/default/")
    assert "No workspace yet" in as_administrator.get("/").text
