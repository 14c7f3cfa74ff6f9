import pytest

from deployments import allocation
from deployments.history.collecting import collect
from deployments.models import Pod, Role, Service, Status
from tests.support.engine_counts import as_figures, shown_figures
from tests.support.routers import fresh_text, request
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.engine, pytest.mark.timeout(900)]

COMPLETIONS = "/v1/completions"


def test_the_dashboard_agrees_with_the_counters_of_real_pods(pair, service, api, monkeypatch):
    urls = {allocation.add_pod(service, Role.INFERENCE).name: pod.url for pod in pair.pods}
    Pod.objects.update(status=Status.RUNNING)
    monkeypatch.setattr(Pod, "url", property(lambda pod: urls[pod.name]))
    monkeypatch.setattr(Service, "secret", pair.secret)
    first, second = pair.pods

    def ask(pod, text):
        pod.http.post(COMPLETIONS, json=request(COMPLETIONS, text)).raise_for_status()
        collect(service)

    def pulls_what_its_peer_computed():
        text, pulled = fresh_text(200), second.client.counters().peer
        for pod in (first, first, second):
            ask(pod, text)
        return second.client.counters().peer > pulled

    def agrees():
        collect(service)
        shown = api.get("/api/v1/workspaces/default/services/bot/dashboard/").json()
        counters = [pod.client.counters() for pod in pair.pods]
        held = sum(read.host_tier.held for read in counters)
        same = shown_figures(shown["total"]) == as_figures(*counters)
        return same and shown["now"]["host_held"] == held and shown["total"]

    wait_for(pulls_what_its_peer_computed, 120)
    total = wait_for(agrees, 60, 0.5)
    assert min(total["prompt_tokens"]["device"], total["between_tokens"]["mean"]) > 0
    assert min(total["peer_received_bytes"], total["peer_sent_bytes"]) > 0
