"""`keepwarm up --demo` after each way to install. bin/check-install runs all of this."""

import os
import re

import pytest

from tests.journeys.answers import START_SECONDS, answer_to
from tests.support.install import Deployed
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.engine, pytest.mark.timeout(2700)]

IN_FULL = bool(os.environ.get("KEEPWARM_TEST_FULL_INSTALL"))
ENGINE_INSTALL_SECONDS = 900


def assert_demo_answers(install):
    install.up("--demo")
    ended = re.compile(r"max_tokens.*\n\n|The demo cannot run|Stopping", re.S)
    wait_for(lambda: ended.search(install.output), ENGINE_INSTALL_SECONDS + 2 * START_SECONDS, 1)
    assert "max_tokens" in install.output, install.output
    tiers = re.findall(r"^  (\S.*?) +[\d.]+ s +\((demo-\d), ([\d,]+) of", install.output, re.M)
    assert [(source, pod) for source, pod, _ in tiers] == [
        ("computed", "demo-1"),
        ("from the device cache", "demo-1"),
        ("pulled from the other pod", "demo-2"),
    ]
    assert answer_to(re.search(r"curl .*?\n\n", install.output, re.S)[0])

    counted = Deployed(install, "demo").get("metrics/")["prompt_tokens"]
    assert counted["device"] == counted["peer"] == int(tiers[2][2].replace(",", "")) > 3800


def test_from_git_it_shows_three_tiers_and_a_curl_line_that_works(newcomer, installed, request):
    engine = None if IN_FULL else request.getfixturevalue("engine")  # None: it installs its own
    with installed(newcomer.install_from_git(), engine) as install:
        assert_demo_answers(install)


@pytest.mark.skipif(not IN_FULL, reason="only in bin/check-install")
def test_from_the_wheel_it_does_the_same(installed, wheel, engine):
    with installed(wheel, engine) as install:
        assert_demo_answers(install)
