import re
import time

import httpx2
import pytest

from deployments.units import parse_duration
from tests.faults import growth
from tests.faults.rig import NAME, Rig, deploy_signing
from tests.support.install import Install

SERVICE = f"/workspaces/default/services/{NAME}"
PAGES = [
    *("/dashboard/", "/workspaces/default/services/"),
    *(f"{SERVICE}/{tab}" for tab in ("", "pods/", "events/", "logs/", "keys/")),
    *(f"{SERVICE}/{tab}" for tab in ("monitoring/", "misses/", "result-cache/")),
    f"/api/v1{SERVICE}/metrics/",
]
SAMPLE_SECONDS = 2


def signed_in(install):
    browser = httpx2.Client(base_url=install.url, trust_env=False, timeout=60)
    form = browser.get("/", follow_redirects=True)
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form.text)[1]
    answers = {"username": "admin", "password": install.password, "csrfmiddlewaretoken": token}
    assert browser.post(form.url, data=answers).is_redirect
    return browser


@pytest.mark.soak
@pytest.mark.timeout(0)
def test_memory_and_file_handles_stay_flat(tmp_path, pytestconfig, trials, figures):
    seconds = parse_duration(pytestconfig.getoption("--soak"))
    with Install(tmp_path) as install:
        rig = Rig(install, deploy_signing(install.up()), trials, per_second=5)
        browser, samples = signed_in(install), []
        with rig.trial("none") as trial:
            while time.monotonic() < trial.began + seconds:
                time.sleep(SAMPLE_SECONDS)
                browser.get(PAGES[len(samples) % len(PAGES)]).raise_for_status()
                samples.append(growth.sample(install))
            trial.restart_clock()
        assert not any(pod["restarts"] for pod in rig.service.get()["pods"])

    found = {name: growth.Growth.of([one[name] for one in samples]) for name in sorted(samples[0])}
    figures += [f"{name:<16}{figure}" for name, figure in found.items()]
    assert [name for name, figure in found.items() if not figure.is_flat] == []
