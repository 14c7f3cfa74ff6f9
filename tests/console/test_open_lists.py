import re
from functools import cache

from console import live
from console.pages import service_list
from deployments import actions
from deployments.models import Service, Status

LIST = "/workspaces/default/services/"


def poll(client, query):
    return client.get(LIST + query, headers={"HX-Request": "true", live.HEADER: "outdated"})


def test_a_change_to_a_service_that_is_not_shown_redraws_the_counts_and_no_row(
    signed_in, service, model, monkeypatch
):
    monkeypatch.setattr(service_list, "_drawn_lately", cache(service_list._draw_rows))  # no clock
    actions.deploy(service.workspace, {"name": "other", "model": model})
    poll(signed_in, "?search=bot")
    Service.objects.filter(name="other").update(status=Status.FAILED)
    reply = poll(signed_in, "?search=bot")
    assert "1 Failed" in reply.text
    assert re.findall(r'id="row-(\w+)"', reply.text) == ["bot"]
    assert "services/_rows.html" not in [template.name for template in reply.templates]

    Service.objects.filter(name="bot").update(status=Status.DEGRADED, reason="<b>Down</b>")
    assert "&lt;b&gt;Down" in poll(signed_in, "?search=bot").text
