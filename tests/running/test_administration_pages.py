import contextlib

import pytest
from playwright.sync_api import expect

from tests.support.browser import press, sign_in

pytestmark = pytest.mark.browser


@pytest.fixture
def tidied(install):
    """Paths under the API's root, which are deleted afterwards."""
    with contextlib.ExitStack() as stack:
        yield lambda path: stack.callback(install.api.delete, f"{install.url}/api/v1/{path}")


def follow(page, *links):
    for name in links:
        page.get_by_role("main").get_by_role("link", name=name).first.click()


def administer(page, *links):
    page.get_by_role("link", name="Administration").first.click()
    follow(page, *links)


def fill(page, **values):
    for name, text in values.items():
        page.locator(f"#field-{name}").fill(text)


def add(page, **values):
    fill(page, **values)
    press(page, "Add")
    expect(page.get_by_role("main")).to_contain_text("Added ")


def test_a_team_gets_an_account_a_workspace_and_a_quota(install, page, tidied):
    tidied("users/operator/")
    tidied("workspaces/team/")
    sign_in(page, install)
    administer(page, "Users", "Add user")
    fill(page, name="operator", password="1234")
    press(page, "Add")
    expect(page.locator("#about-field-password")).to_contain_text("too short")
    expect(page.get_by_label("User name")).to_have_value("operator")
    add(page, password="plum-orbit-42")

    administer(page, "Workspaces", "Add workspace")
    add(page, name="team", max_pods="2")
    follow(page, "Members of team", "Add member")
    page.locator("#field-role").select_option("developer")
    add(page, name="operator")
    expect(page.get_by_role("row", name="operator")).to_contain_text("Developer")
    expect(page.locator("#quota")).to_contain_text("0 of 2")


def test_a_range_is_checked_and_a_vpc_in_use_stays(install, page, tidied):
    tidied("regions/local/vpcs/lab/")
    page.on("dialog", lambda question: question.accept())
    sign_in(page, install)
    administer(page, "VPCs", "Add VPC")
    fill(page, name="lab", cidr="10.0.0.0/16")
    press(page, "Add")
    expect(page.locator("#about-field-cidr")).to_contain_text("must lie inside 127.0.0.0/8")
    add(page, cidr="127.9.0.0/16")

    press(page, "Remove default")
    expect(page.get_by_text("VPC default is in use")).to_be_visible()
    press(page, "Remove lab")
    expect(page.get_by_text("Removed VPC lab")).to_be_visible()


def test_the_wizard_offers_a_new_model_and_template(install, page, tidied):
    tidied("catalogue/house/")
    tidied("templates/pair/")
    sign_in(page, install)
    administer(page, "Model catalogue", "Add catalogue entry")
    add(page, model=str(install.model()), name="house", summary="Our own")
    administer(page, "Templates", "Add template")
    add(page, name="pair", spec="replicas: 2\n")
    expect(page.get_by_role("row", name="pair")).to_contain_text("replicas")

    page.goto(f"{install.url}/workspaces/default/deploy/llm/")
    page.get_by_label("Service name").fill("preset")
    page.get_by_role("radio", name="house").check()
    press(page, "Next")
    page.get_by_role("radio", name="pair").check()
    expect(page.get_by_label("Replicas")).to_have_value("2")
    page.get_by_role("radio", name="Single Machine Each pod").check()
    expect(page.get_by_label("Replicas")).to_have_value("1")
