import pytest
from django.utils import timezone

from deployments import allocation
from deployments.models import Role, Service
from deployments.runtimes.local.program import Program

BOT = "/workspaces/default/services/bot/"
HOSTILE = "<script>alert(1)</script>"


def test_the_dashboard_shows_the_hit_rate_by_tier(signed_in, service):
    assert "No requests yet" in signed_in.get(f"{BOT}monitoring/").text
    minute = timezone.now().replace(second=0, microsecond=0)
    service.usage.create(pod="bot-1", minute=minute, device=500, host=100, computed=150)
    service.usage.create(pod="bot-2", minute=minute, peer=200, computed=50)

    for url in (f"{BOT}monitoring/", "/workspaces/default/dashboard/"):
        page = signed_in.get(url).text
        for name, share in {"hit-rate": 80, "share-device": 50, "share-peer": 20}.items():
            assert f'id="{name}">{share}.0%' in page


@pytest.mark.parametrize("headers", [{}, {"HX-Request": "true"}])
def test_logs_reasons_and_events_stay_text(signed_in, service, settings, headers):
    pod = allocation.add_pod(service, Role.INFERENCE)
    program = Program(settings.HOME.path / "services" / service.uid.hex / pod.name)
    program.folder.mkdir(parents=True)
    program.log_path.write_bytes(b"\xff" + HOSTILE.encode())
    service.note(HOSTILE)
    Service.objects.update(reason=HOSTILE)

    for url, times in {BOT: 2, f"{BOT}logs/": 2, "/workspaces/default/services/": 1}.items():
        page = signed_in.get(url, headers=headers).text
        assert HOSTILE not in page
        assert page.count("&lt;script&gt;") == times


def test_a_refused_action_says_why_and_changes_nothing(signed_in, service):
    page = signed_in.post(f"{BOT}scale/", {"replicas": "60"}, follow=True)
    assert "Set replicas to" in page.text
    assert Service.objects.get().spec.replicas == 1


def test_a_live_fragment_leads_to_sign_in_when_the_session_has_ended(client, service):
    assert client.get(BOT, headers={"HX-Request": "true"})["HX-Refresh"] == "true"
