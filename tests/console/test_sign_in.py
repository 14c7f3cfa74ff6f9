"""Signing in, its throttle, and passwords."""

import io
import re
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db.models import F
from django.test import Client

from console import throttle
from console.launch import database
from deployments.models.audit import AuditEntry
from tests.support.places import ApiClient
from tests.support.stored import everything_stored

PASSWORD, NEW = "wool and embers", " felt and kindling "
CHANGE = "/api/v1/account/password/"


@pytest.fixture(autouse=True)
def admin(workspace):
    return User.objects.create_superuser("admin", password=PASSWORD)


def sign_in(password=PASSWORD, name="admin", browser=None, address="127.0.0.1"):
    typed = {"username": name, "password": password}
    return (browser or Client()).post("/sign-in/", typed, REMOTE_ADDR=address)


def guess(times=throttle.MOST_FOR_A_NAME, **how):
    return [sign_in("a wrong guess", **how).status_code for _ in range(times)]


def minutes_pass(minutes):
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))


def test_five_wrong_passwords_lock_out_even_the_right_one_but_only_at_that_address():
    assert guess() == [200, 200, 200, 200, 429]
    locked = sign_in()
    assert (locked.status_code, locked["Retry-After"]) == (429, "300")
    assert "Try again in 5 minutes" in locked.text
    assert sign_in(address="10.0.0.7").status_code == 302


def test_guessing_on_neither_lengthens_a_lockout_nor_stores_anything():
    guess()
    minutes_pass(2)
    stored = everything_stored()
    assert guess(3) == [429] * 3
    assert everything_stored() == stored
    minutes_pass(4)
    assert sign_in().status_code == 302


def test_signing_in_clears_ones_earlier_slips():
    for _ in range(2):
        assert guess(4) == [200] * 4
        assert sign_in().status_code == 302


def test_an_address_that_tries_name_after_name_is_locked_out_of_all():
    for number in range(throttle.MOST_FOR_AN_ADDRESS):
        sign_in(name=f"user{number}")
    assert sign_in().status_code == 429


def test_callers_behind_a_trusted_proxy_are_counted_by_their_own_addresses(settings):
    def through(forwarded_for):
        return Client(headers={"X-Forwarded-For": forwarded_for})

    settings.KEEPWARM_TRUSTED_PROXIES = ("127.0.0.1/32",)
    for number in range(throttle.MOST_FOR_A_NAME):
        sign_in("a wrong guess", browser=through(f"10.0.0.{number}, 198.51.100.1"))
    assert sign_in(browser=through("198.51.100.1")).status_code == 429
    assert sign_in(browser=through("203.0.113.7")).status_code == 302
    assert AuditEntry.objects.latest("pk").detail == "From 203.0.113.7."

    guess(browser=through("203.0.113.8"), address="10.9.9.9")
    assert sign_in(browser=through("203.0.113.9"), address="10.9.9.9").status_code == 429


def test_changing_ones_address_buys_only_so_many_guesses_at_a_name(monkeypatch):
    monkeypatch.setattr(throttle, "MOST_FOR_A_NAME_IN_ALL", 7)
    sign_in(browser=(own := Client()))
    own.post("/sign-out/")
    statuses = [guess(1, address=f"10.0.0.{number}")[0] for number in range(8)]
    assert (statuses[5], statuses[7]) == (200, 429)
    assert sign_in(address="10.0.1.1").status_code == 429
    assert sign_in(browser=own).status_code == 302


def test_a_stranger_behind_the_same_proxy_cannot_lock_out_a_browser_that_has_signed_in():
    sign_in(browser=(own := Client()))
    own.post("/sign-out/")
    guess()
    for number in range(throttle.MOST_FOR_AN_ADDRESS):
        sign_in(name=f"user{number}")
    assert sign_in(browser=own).status_code == 302
    assert guess(browser=own)[-1] == 429


def test_having_signed_in_as_oneself_wins_no_more_guesses_at_another():
    User.objects.create_user("viewer", password=PASSWORD)
    sign_in(name="viewer", browser=(own := Client()))
    guess()
    assert sign_in(browser=own).status_code == 429


def test_sign_ins_are_in_the_audit_log_and_no_password_is_stored_however_it_is_typed(admin):
    sign_in("a wrong guess")
    sign_in(name=PASSWORD)
    sign_in(browser=(own := Client()))
    typed = {"current_password": "a wrong guess", "new_password": NEW, "password_again": NEW}
    own.post("/password/", typed)
    assert list(AuditEntry.objects.reverse().values_list("actor", "action", "subject")) == [
        ("not signed in", "sign_in.fail", "admin"),
        ("not signed in", "sign_in.fail", "an unknown name"),
        ("admin", "sign_in.succeed", "admin"),
        ("admin", "sign_in.fail", "admin"),
    ]
    assert not re.search("and embers|kindling|wrong guess", str(everything_stored()))


def test_changing_ones_password_keeps_this_browser_and_signs_out_the_others():
    here, there = Client(), Client()
    for browser in (here, there):
        sign_in(browser=browser)
    typed = {"current_password": PASSWORD, "new_password": NEW, "password_again": "another"}
    assert "This differs" in here.post("/password/", typed).text
    assert (
        "is changed" in here.post("/password/", typed | {"password_again": NEW}, follow=True).text
    )
    assert there.get("/password/").url.startswith("/sign-in/")
    assert (sign_in().status_code, sign_in(NEW).status_code) == (200, 302)


@pytest.mark.parametrize("weak", ["short", "1234509876543", "password123"])
def test_a_weak_password_is_refused(admin, weak):
    wanted = {"current_password": PASSWORD, "new_password": weak}
    reply = ApiClient(admin).send("post", CHANGE, wanted)
    assert (reply.status_code, list(reply.json())) == (400, ["new_password"])
    assert sign_in().status_code == 302


def test_a_token_changes_the_password_only_with_the_present_one_and_cannot_guess_at_it(admin):
    def change(current):
        return api.send("post", CHANGE, {"current_password": current, "new_password": NEW})

    api = ApiClient(admin)
    assert change(PASSWORD).status_code == 204
    assert sign_in(NEW).status_code == 302
    assert [change(PASSWORD).status_code for _ in range(5)] == [400, 400, 400, 400, 429]
    assert change(NEW)["Retry-After"] == "300"


def test_the_reset_command_prints_a_password_that_works_despite_a_lockout(monkeypatch):
    monkeypatch.setattr(database, "call_command", lambda *_, **__: None)  # already migrated
    guess()
    call_command("reset-password", stdout=(printed := io.StringIO()))
    assert sign_in().status_code == 200
    assert sign_in(re.search(r"Password: +(\S+)", printed.getvalue())[1]).status_code == 302
    with pytest.raises(CommandError, match="No active user is named nobody"):
        call_command("reset-password", "nobody")
