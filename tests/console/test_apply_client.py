"""What `keepwarm apply` decides by itself."""

import time

import pytest

from console import local_token
from console.apply import waiting
from console.apply.client import Failure, Unavailable
from deployments.home import Home

UPDATING = {
    **{"name": "bot", "status": "Updating", "reason": "Why.", "progress": None},
    **{"stuck": False, "revision": 2, "endpoint": "http://there/v1"},
}


class Console:
    def __init__(self, *replies):
        self.replies = list(replies)

    def call(self, *_):
        if isinstance(reply := self.replies.pop(0), Exception):
            raise reply
        return UPDATING | reply


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(waiting, "_POLL_SECONDS", 0)


def test_waiting_outlasts_a_restart_of_the_console_and_a_passing_fault(capsys):
    console = Console({}, Unavailable("No answer."), {"status": "Degraded"}, {"status": "Running"})
    waiting.wait(console, UPDATING, time.monotonic() + 600)
    said = [line.split(" s  ")[-1] for line in capsys.readouterr().out.splitlines()]
    assert said[:-1] == ["bot: Updating. Why.", "No answer.", "bot: Degraded. Why."]
    assert said[-1].endswith("http://there/v1")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"status": "Running", "revision": 3}, "Revision 3 has replaced revision 2"),
        ({"status": "Stopped"}, "bot: Stopped."),
        ({"status": "Degraded", "stuck": True}, "bot: Degraded. Why."),
    ],
)
def test_waiting_ends_when_the_revision_will_not_come_to_run(reply, message):
    with pytest.raises(Failure, match=message):
        waiting.wait(Console(reply), UPDATING, time.monotonic() + 600)


def test_a_local_token_is_good_for_its_own_home_and_for_a_minute(tmp_path, monkeypatch):
    home, other = Home.open(tmp_path / "a"), Home.open(tmp_path / "b")
    token = local_token.issue(home)
    assert local_token.is_valid(home, token)
    assert not local_token.is_valid(other, token)
    for wrong in ("", "kwl-", "kwl-x-é", token.replace("kwl-", "kwl-9")):
        assert not local_token.is_valid(home, wrong)
    monkeypatch.setattr(local_token, "_SECONDS", -1)
    assert not local_token.is_valid(home, local_token.issue(home))
