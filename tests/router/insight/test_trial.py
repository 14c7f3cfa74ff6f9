import asyncio
import json

import pytest

from router.client import RouterUnreachable
from router.config import PodAddress
from router.insight.choice import explain
from router.insight.config import CHOICE_HEADER
from router.pod import Pod
from router.rates import Rates
from router.request import Decision, Request
from router.scheduler import Candidate, Match, pick
from tests.standin.model import BLOCK
from tests.support.results import Cached, question
from tests.support.routers import CHAT, expected_tokens, fresh_text, request
from tests.support.waiting import wait_for

TENANT = "console:zoë 你好"


def encoded(text, **fields):
    return json.dumps(request(CHAT, text, **fields)).encode()


async def run(router, body, tenant=TENANT):
    async with router.admin.trial(tenant, body) as trial:
        return trial, b"".join([data async for data in trial.chunks])


async def test_a_trial_streams_and_says_why_its_pod_was_chosen(service):
    router = service.router(service.pods("a", "b"))
    text = fresh_text(1000)
    first, answer = await run(router, encoded(text, stream=True))
    assert (first.status, first.content_type[:17]) == (200, "text/event-stream")
    assert answer.endswith(b"data: [DONE]\n\n")
    assert "it was this pod's turn" in first.choice.reason

    holder = first.choice.pod
    wait_for(lambda: router.pod(holder).host_blocks == router.pod(holder).device_blocks == 7)
    choice = (await run(router, encoded(text)))[0].choice
    assert "896 on its device" in choice.reason
    offers = [
        (offer.pod == holder, offer.cached_tokens, offer.peer_tokens) for offer in choice.offers
    ]
    assert offers == [(True, 7 * BLOCK, 0), (False, 7 * BLOCK, 7 * BLOCK)]

    other, _ = await run(router, encoded(text), "console:other")
    assert other.choice.offers[0].cached_tokens == 0
    ordinary = router.chat(text)
    assert (expected_tokens(ordinary), CHOICE_HEADER in ordinary.headers) == (0, False)
    assert {t.tenant: t.requests for t in router.admin.traffic().tenants}[TENANT] == 2


async def test_a_trial_is_never_answered_by_the_result_cache(service):
    (pod,) = service.pods("a")
    router, body = Cached([service.router([pod])], pod).router, json.dumps(question()).encode()
    for _ in range(2):
        await run(router, body)
    assert len(pod.requests()) == 2


@pytest.mark.parametrize("delay", ["seconds_before_headers", "seconds_per_token"])
async def test_cancelling_a_trial_aborts_the_engines_request(router, pods, delay):
    router.drain(pods, "b")
    pods[0].set(**{delay: 600})
    text = fresh_text(50)

    def outcomes():
        return [each["outcome"] for each in pods[0].requests() if text in each["body"]]

    trial = asyncio.create_task(run(router, encoded(text, stream=True)))
    await asyncio.to_thread(wait_for, outcomes)
    trial.cancel()
    await asyncio.wait([trial])
    await asyncio.to_thread(wait_for, lambda: outcomes() == ["aborted"])


async def test_a_failed_pod_is_named_and_a_refusal_has_no_choice(service):
    pods = service.pods("a", "b")
    router = service.router(pods)
    pods[0].set(status=500)
    # Idle pods take turns, so one of the two goes to the failing pod first.
    choices = [(await run(router, encoded("Hello")))[0].choice for _ in range(2)]
    assert {choice.pod for choice in choices} == {"b"}
    assert any(choice.reason.startswith("Pod a was tried first") for choice in choices)
    pods[1].set(status=500)
    for body, tenant, status in (
        (encoded("Hello"), TENANT, 502),
        (b"[]", TENANT, 400),
        (encoded("Hello"), "acme", 400),
    ):
        trial, answer = await run(router, body, tenant)
        assert (trial.status, trial.choice) == (status, None)
        assert json.loads(answer)["error"]["message"]


async def test_a_router_that_dies_in_mid_answer_is_unreachable(service):
    (pod,) = service.pods("a")
    router = service.router([pod])
    pod.set(seconds_per_token=600)
    async with router.admin.trial(TENANT, encoded("Hello", stream=True)) as trial:
        router.kill()
        with pytest.raises(RouterUnreachable):
            [data async for data in trial.chunks]


def offer(name, match=None, exact=True, **load):
    pod = Pod(PodAddress(name=name, url="http://127.0.0.1:1"), "", None, None)
    vars(pod).update(load)
    return Candidate(pod, 4000, match or Match(), exact=exact)


@pytest.mark.parametrize(
    ("offers", "reason"),
    [
        ([offer("a")], "It is the only pod that could take the request."),
        (
            [offer("b", Match(host=1024)), offer("a", Match(device=1024, host=2048))],
            "It has the best cache hit for the 4,000 tokens: "
            "1,024 on its device and 2,048 in host memory.",
        ),
        (
            [offer("b", Match(device=1024), running=9), offer("a", Match(peer=1024))],
            "Pod b has a better cache hit (1,024 on its device), but is busier.",
        ),
        (
            [offer("b", Match(device=128), slowness=3), offer("a")],
            "Pod b has a better cache hit (128 on its device), but has proved slower.",
        ),
        (
            [offer("b", Match(device=128), running=1), offer("a", Match(device=128))],
            "Pod b has as good a cache hit (128 on its device), but is busier.",
        ),
        (
            [offer("c", running=5), offer("b", running=1), offer("a")],
            "No pod has a cache hit that would save time, and the next best, pod b, is busier.",
        ),
        (
            [offer("a", exact=False), offer("b", exact=False)],
            "The router does not know this prompt's tokens, and the load is even, "
            "so it was this pod's turn.",
        ),
    ],
)
def test_the_reason_is_the_one_that_decided(offers, reason):
    chosen = pick(offers, rates := Rates(), 0, {}, 0)[0]
    choice = explain(Decision(Request(), offers, chosen, rates, 0, {}, 0), 0, [])
    assert (choice.pod, choice.reason) == ("a", reason)
