"""What holds for each resource, through its pages and through REST."""

import re
from typing import NamedTuple

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from jsonschema import Draft202012Validator

from console.administration.resources import RESOURCES
from deployments.models import Workspace
from deployments.models.audit import AuditEntry
from tests.support.places import ApiClient


class Sample(NamedTuple):
    path: str
    new: dict
    change: dict
    wrong: dict

    @property
    def api(self):
        return f"/api/v1/{self.path}/"

    @property
    def pages(self):
        return f"/{self.path}/" if "members" in self.path else f"/administration/{self.path}/"


VPC = "regions/local/vpcs/default"
SAMPLES = {
    "workspaces": Sample("workspaces", {}, {"max_pods": 3}, {"max_memory": "lots"}),
    "members": Sample("workspaces/default/members", {}, {"role": "admin"}, {"role": "owner"}),
    "users": Sample(
        "users", {"password": "plum-orbit-42"}, {"administrator": True}, {"password": "short"}
    ),
    "regions": Sample("regions", {}, {"title": "Rack 4"}, {"title": "x" * 81}),
    "resource-groups": Sample(
        "regions/local/resource-groups", {}, {"memory": "2GiB"}, {"cores": "all of them"}
    ),
    "vpcs": Sample(
        "regions/local/vpcs", {"cidr": "127.8.0.0/24"}, {"cidr": "127.9.0.0/24"}, {"cidr": "lab"}
    ),
    "vswitches": Sample(
        "regions/local/vpcs/lab/vswitches",
        *({"cidr": "127.7.0.0/24"}, {"cidr": "127.7.1.0/24"}, {"cidr": "127.6.0.0/24"}),
    ),
    "security-groups": Sample(
        f"{VPC}/security-groups", {}, {"sources": ["10.0.0.0/8"]}, {"sources": ["<office>"]}
    ),
    "catalogue": Sample(
        "catalogue", {"model": "acme/model"}, {"summary": "Ours"}, {"model": "no such thing"}
    ),
    "templates": Sample(
        "templates", {"spec": {"replicas": 2}}, {"summary": "Two"}, {"spec": {"replica": 2}}
    ),
}
each_resource = pytest.mark.parametrize("slug", [resource.slug for resource in RESOURCES])


@pytest.fixture
def sample(slug, workspace):
    workspace.region.vpcs.create(name="lab", cidr="127.7.0.0/16")
    if slug == "members":
        User.objects.create_user("new")
    return SAMPLES[slug]


@pytest.fixture
def vacant(slug, sample, workspace):
    """There can be only one region, so the present one must go first."""
    if slug == "regions":
        region, vpc = workspace.region, workspace.region.vpcs.get(name="default")
        for rows in (vpc.vswitches, vpc.security_groups, region.vpcs, region.resource_groups):
            rows.all().delete()
        workspace.delete()
        region.delete()
    return sample


def logged():
    entries = AuditEntry.objects.exclude(action__startswith="password").order_by("pk")
    return [(entry.actor, entry.action.partition(".")[2]) for entry in entries]


@each_resource
def test_rest_creates_changes_and_deletes_it_as_the_schema_says(vacant, as_administrator, rest):
    schema, path = as_administrator.get("/api/v1/schema/").json(), vacant.path

    def checked(method, url, body=None):
        reply, full = rest(method, url, body), f"/api/v1/{url}"
        (route,) = (r for r in schema["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", r), full))
        responses = schema["paths"][route][method]["responses"]
        shape = responses["201" if method == "post" else "200"]["content"]["application/json"]
        Draft202012Validator(shape["schema"] | {"components": schema["components"]}).validate(reply)
        return reply

    created = checked("post", f"{path}/", {"name": "new"} | vacant.new)
    assert created in checked("get", f"{path}/")["results"]
    assert "already" in rest.refused("post", f"{path}/", {"name": "NEW"} | vacant.new)["name"]
    assert rest.refused("patch", f"{path}/new/", vacant.wrong).keys() == vacant.wrong.keys()
    assert "cannot be changed" in rest.refused("patch", f"{path}/new/", {"name": "other"})["name"]
    assert "Did you mean name?" in rest.refused("patch", f"{path}/new/", {"nam": "new"})["nam"]
    assert checked("patch", f"{path}/new/", created) == created

    checked("patch", f"{path}/new/", vacant.change)
    assert checked("get", f"{path}/new/").items() >= vacant.change.items()
    rest("delete", f"{path}/new/")
    rest("get", f"{path}/new/", status=404)
    assert logged() == [("root", "create"), ("root", "update"), ("root", "delete")]


@each_resource
def test_its_pages_do_the_same_and_keep_what_was_typed(vacant, as_administrator, rest):
    def submit(page, values):
        shown = as_administrator.get(vacant.pages + page).context["controls"]
        form = {each["input"].name: each["text"] for each in shown}
        form |= {k: str(v) if isinstance(v, dict) else v for k, v in values.items()}
        sent = {name: text for name, text in form.items() if text not in (None, False)}
        return as_administrator.post(vacant.pages + page, sent, follow=True)

    listed = submit("new/", {"name": "new"} | vacant.new)
    assert "new" in [row.name for row in listed.context["table"].rows]

    page = submit("new/edit/", vacant.wrong)
    (faulty,) = (each for each in page.context["controls"] if each["errors"])
    ((field, typed),) = vacant.wrong.items()
    assert faulty["input"].name == field
    assert faulty["text"] == {"password": "", "sources": "<office>"}.get(field, str(typed))
    assert "<office>" not in page.text

    submit("new/edit/", vacant.change)
    assert rest("get", f"{vacant.path}/new/").items() >= vacant.change.items()
    listed = as_administrator.post(f"{vacant.pages}new/delete/", follow=True)
    assert "new" not in [row.name for row in listed.context["table"].rows]
    assert logged() == [("root", "create"), ("root", "update"), ("root", "delete")]


@each_resource
def test_each_role_reads_and_changes_only_what_is_its_own(slug, sample, rest, member):
    if slug != "regions":
        rest("post", f"{sample.path}/", {"name": "new"} | sample.new)
    name = {"regions": "local", "workspaces": "default"}.get(slug, "new")
    item, entries = f"{sample.api}{name}/", AuditEntry.objects.count()
    writes = [("post", sample.api), ("patch", item), ("delete", item)]
    pages = [
        *((m, sample.pages + end) for m in ("get", "post") for end in ("new/", f"{name}/edit/")),
        ("post", f"{sample.pages}{name}/delete/"),
        *([] if slug == "members" else [("get", sample.pages)]),
    ]

    def statuses(client, calls):
        return [getattr(client, method)(url).status_code for method, url in calls]

    def caller(role):
        client = ApiClient(user := member(role))
        client.force_login(user)
        return client

    assert set(statuses(Client(), [*writes, ("get", sample.api), ("get", item)])) == {401}
    assert set(statuses(Client(), pages)) == {302}
    for role in ("viewer", "developer", *([] if slug == "members" else ["admin"])):
        client = caller(role)
        reads = statuses(client, [("get", sample.api), ("get", item)])
        assert set(reads) == {403 if slug == "users" else 200}, role
        assert set(statuses(client, writes + pages)) == {403}, role

    outsider = caller("outsider")
    hidden = 403 if slug == "users" else 404
    assert set(statuses(outsider, [("get", item), *writes[1:]])) == {hidden}
    assert set(statuses(outsider, pages)) == {404 if slug == "members" else 403}
    listed = outsider.get(sample.api)
    assert listed.status_code == hidden or listed.json()["results"] == []
    assert outsider.post(sample.api).status_code in (403, 404)
    assert AuditEntry.objects.count() == entries


@pytest.mark.parametrize("slug", sorted(SAMPLES.keys() - {"regions"}))
def test_a_longer_list_takes_no_more_queries(slug, sample, as_administrator, rest):
    def queries():
        page = "/workspaces/default/settings/" if slug == "members" else sample.pages
        with CaptureQueriesContext(connection) as made:
            assert as_administrator.get(page).status_code == 200
            rest("get", f"{sample.path}/")
        return len(made)

    def add(number):
        new = {"name": f"new{number}"} | sample.new
        if slug == "members":
            User.objects.create_user(new["name"])
        if "cidr" in new:
            new["cidr"] = new["cidr"].replace(".0.0/", f".{number}.0/")
        if "model" in new:
            new["model"] += str(number)
        rest("post", f"{sample.path}/", new)

    add(0)
    few = queries()
    for number in range(1, 5):
        add(number)
    assert queries() == few


@pytest.mark.parametrize("body", [[1], "text", 5])
def test_a_body_that_is_no_mapping_is_refused(as_administrator, body):
    reply = as_administrator.post("/api/v1/workspaces/", f"{body}", content_type="application/yaml")
    assert reply.status_code == 400
    assert Workspace.objects.count() == 1
