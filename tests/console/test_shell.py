import re

import pytest
from django.conf import settings
from django.core.paginator import Paginator
from django.template import RequestContext, Template
from django.test import RequestFactory

HOME = "/workspaces/default/services/"
FOR_MEMBERS = {"Workspaces", "Inference Service", "Cache dashboard", "Workspace settings"} | {
    *("API tokens", "API reference", "Password")
}


def drawn(markup, path="/", **context):
    request = RequestFactory().get(path)
    return Template("{% load parts %}" + markup).render(RequestContext(request, context))


def menu_of(client):
    nav = re.search(r'id="menu".*?</nav>', client.get(HOME).text, re.DOTALL)[0]
    return {title: url for url, title in re.findall(r'<a href="(.*?)".*?</svg>\s*(.*?)<', nav)}


@pytest.mark.parametrize(
    ("role", "more"), [("viewer", ()), ("developer", ()), ("admin", ("Secrets", "Audit log"))]
)
def test_the_menu_offers_a_member_only_what_opens(client, member, role, more):
    client.force_login(member(role))

    offered = menu_of(client)

    assert offered.keys() == {*FOR_MEMBERS, *more}
    assert {client.get(url).status_code for url in offered.values()} == {200}


def test_the_menu_offers_an_administrator_everything(as_administrator):
    offered = menu_of(as_administrator)

    assert {"Administration", "Overall dashboard", "Full audit log", "Secrets"} < offered.keys()
    assert {as_administrator.get(url).status_code for url in offered.values()} == {200}


@pytest.mark.parametrize("path", [HOME, "/api/v1/docs/", "/no-such-page/"])
def test_no_page_may_run_inline_code_or_be_framed(signed_in, path):
    policy = signed_in.get(path)["Content-Security-Policy"]

    assert "default-src 'self';" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_the_sprite_has_every_icon_that_a_template_names():
    sprite = (settings.ROOT / "static/vendor/tabler-icons/icons.svg").read_text()
    markup = "".join(file.read_text() for file in (settings.ROOT / "templates").rglob("*.html"))

    named = set(re.findall(r'(?:\{% icon | icon=| symbol=)"([\w-]+)"', markup))

    assert named
    assert named <= set(re.findall(r'id="(.*?)"', sprite))


def test_a_field_keeps_what_was_typed_as_text_and_points_to_its_error():
    html = drawn('{% field "a" "A" value=typed error="Too odd." min=0 %}', typed='"><b>')

    assert 'value="&quot;&gt;&lt;b&gt;"' in html
    assert 'aria-describedby="about-field-a" aria-invalid="true" min="0"' in html
    assert re.search(r'id="about-field-a">\s*<div[^>]*>Too odd\.', html)


def test_a_select_marks_the_choice_whatever_its_type():
    html = drawn('{% field "a" "A" value=2 choices=choices %}', choices={1: "One", 2: "Two"})

    assert re.findall(r"selected>(\w+)", html) == ["Two"]


def test_paging_keeps_the_rest_of_the_query():
    html = drawn("{% paging page %}", "/?search=a%26b&page=2", page=Paginator(range(9), 3).page(2))

    assert re.findall(r'href="(.*?)"', html) == [f"?search=a%26b&amp;page={n}" for n in (1, 3)]
