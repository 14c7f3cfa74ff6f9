import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import anthropic
import openai
import pytest

from router.prompts.predictor import INLINE_BYTES, INLINE_TURNS, Predictor
from tests.standin.engine import ANSWER
from tests.standin.replies import FORMS
from tests.support.routers import (
    CHAT,
    KEYS,
    answered_by,
    fresh_text,
    request,
    running_requests,
)
from tests.support.waiting import listens, wait_for


def set_all(pods, **settings):
    for pod in pods:
        pod.set(**settings)


def running(pods):
    return sum(running_requests(pod.config) for pod in pods)


def events(lines):
    return [line.removeprefix("data: ") for line in lines if line.startswith("data: ")]


def test_an_event_is_passed_on_while_the_pod_is_still_working(router, pods):
    set_all(pods, seconds_per_token=600)
    with router.stream(CHAT, request(CHAT, "Hello")) as reply:
        lines = reply.iter_lines()
        assert "assistant" in next(lines)
        assert router.pod(answered_by(reply)).in_flight == 1


@pytest.mark.parametrize("path", FORMS)
def test_a_whole_stream_gets_no_error_event(router, path):
    with router.stream(path, request(path, "Hello", max_tokens=100)) as reply:
        assert b"error" not in reply.read()


def test_a_long_fast_stream_arrives_whole_and_in_order(router):
    with router.stream(CHAT, request(CHAT, "Hello", 10_000, ignore_eos=True)) as reply:
        *chunks, done = events(reply.iter_lines())
    text = "".join(json.loads(chunk)["choices"][0]["delta"]["content"] for chunk in chunks)
    assert (len(chunks), done) == (10_001, "[DONE]")
    assert (ANSWER * 1000).startswith(text)


@pytest.mark.parametrize(
    ("slow", "stream"),
    [
        ({"seconds_before_headers": 600}, True),
        ({"prefill_tokens_per_second": 0.01}, True),
        ({"seconds_per_token": 600}, True),
        ({"seconds_per_token": 600}, False),
    ],
)
def test_clients_that_leave_abort_the_pods_work_and_free_every_counter(router, pods, slow, stream):
    set_all(pods, **slow)
    marker = fresh_text(16)
    callers = [router.connect(CHAT, request(CHAT, marker, stream=stream)) for _ in range(20)]
    wait_for(lambda: running(pods) == 20)
    assert sum(pod.in_flight for pod in router.admin.state().pods) == 20
    for caller in callers:
        caller.close()
    wait_for(lambda: running(pods) == 0 and router.idle())
    outcomes = [r["outcome"] for pod in pods for r in pod.requests() if marker in r["body"]]
    assert outcomes == ["aborted"] * 20


def test_clients_that_leave_the_moment_they_have_sent_leave_nothing_running(router, pods):
    set_all(pods, seconds_before_headers=600)
    for length in (10, 300_000) * 10:
        router.connect(CHAT, request(CHAT, fresh_text(length))).close()
    # Large prompts are tokenised in turn, so this one comes after all of those.
    with router.connect(CHAT, request(CHAT, fresh_text(600_000))):
        wait_for(lambda: any(pod.queued_tokens > 590_000 for pod in router.admin.state().pods))
    wait_for(lambda: running(pods) == 0 and router.idle())


def test_a_client_that_leaves_while_sending_reaches_no_pod(router, pods):
    before = [pod.requests() for pod in pods]
    head = f"POST {CHAT} HTTP/1.1\r\nhost: x\r\nx-api-key: {KEYS['acme']}\r\ncontent-length: 99\r\n"
    with socket.create_connection(("127.0.0.1", router.config.port)) as caller:
        caller.sendall(head.encode() + b"\r\n{}")
        caller.shutdown(socket.SHUT_WR)
        caller.recv(1000)
    assert [pod.requests() for pod in pods] == before


def test_a_pod_that_answers_with_a_server_error_is_replaced_by_another(router, pods):
    pods[0].set(status=500)
    assert {answered_by(router.chat("Hello")) for _ in range(4)} == {"b"}
    pods[1].set(status=503)
    failed = router.post(CHAT, request(CHAT, "Hello"))
    assert failed.status_code == 502
    assert "failed" in failed.json()["error"]["message"]


@pytest.mark.parametrize(
    ("path", "event"),
    [
        (CHAT, 'data: {"error": {"message": "EngineCore failed", "code": 500}}\n\n'),
        ("/v1/messages", 'event: error\ndata: {"error":{"type":"internal_error"}}\n\n'),
    ],
)
def test_a_stream_that_opens_with_the_engines_error_goes_to_another_pod(router, pods, path, event):
    pods[0].set(script={"events": [event]})
    for _ in range(4):
        with router.stream(path, request(path, "Hello")) as reply:
            assert answered_by(reply) == "b"


def test_a_pods_refusal_is_passed_on_and_not_retried(router, pods):
    marker = fresh_text(16)
    refused = router.post(CHAT, request(CHAT, marker, max_tokens=10**9))
    assert refused.status_code == 400
    assert "context length" in refused.json()["error"]["message"]
    assert sum(marker in r["body"] for pod in pods for r in pod.requests()) == 1


def test_a_silent_pod_ends_in_a_timeout(router, pods):
    router.push(request_timeout_seconds=3)  # in which a stream must begin
    set_all(pods, seconds_per_token=600)
    assert router.post(CHAT, request(CHAT, "Hello")).status_code == 504
    with router.stream(CHAT, request(CHAT, "Hello")) as reply:
        assert json.loads(events(reply.iter_lines())[-1])["error"]["code"] == 504
    wait_for(lambda: running(pods) == 0)


def test_a_stream_that_is_cut_in_an_event_makes_the_real_clients_raise(router, pods):
    set_all(pods, cut_after_events=3)
    ask = {"model": "support-bot", "stream": True}
    chat = request(CHAT, "Hello", max_tokens=50, **ask)
    by_openai = openai.OpenAI(base_url=f"{router.url}/v1", api_key=KEYS["acme"])
    by_anthropic = anthropic.Anthropic(base_url=router.url, api_key=KEYS["acme"])
    for stream in (
        by_openai.chat.completions.create(**chat),
        by_openai.responses.create(input="Hello", **ask),
        by_anthropic.messages.create(**chat),
    ):
        seen = []
        with pytest.raises((openai.APIError, anthropic.APIError), match="ended early"):
            seen.extend(stream)
        assert len(seen) == 3


def test_when_a_pod_dies_waiting_requests_move_and_begun_streams_end_in_an_error(service):
    doomed, other = service.pods("doomed", "other")
    router = service.router([doomed, other])
    router.drain([doomed, other], "other")
    doomed.set(seconds_per_token=0.01)
    with (
        router.stream(CHAT, request(CHAT, "Hello", 8000, ignore_eos=True)) as begun,
        ThreadPoolExecutor() as threads,
    ):
        doomed.set(prefill_tokens_per_second=0.01)
        waiting = threads.submit(router.chat, "Hello", stream=True)
        wait_for(lambda: running([doomed]) == 2)
        router.drain([doomed, other])
        doomed.kill()
        *chunks, last = map(json.loads, events(begun.iter_lines()))
    assert "Pod doomed failed" in last["error"]["message"]
    assert not any(chunk["choices"][0]["finish_reason"] for chunk in chunks)
    assert answered_by(waiting.result()) == "other"
    assert waiting.result().text.endswith("data: [DONE]\n\n")
    wait_for(lambda: router.idle() and not router.pod("doomed").healthy)


def test_when_a_pod_hangs_waiting_requests_move_and_begun_streams_wait_for_it(service):
    frozen, other = service.pods("frozen", "other")
    router = service.router([frozen, other])
    router.drain([frozen, other], "other")
    frozen.set(seconds_per_token=0.01)
    with (
        router.stream(CHAT, request(CHAT, "Hello", 8000, ignore_eos=True)) as begun,
        ThreadPoolExecutor() as threads,
    ):
        frozen.set(prefill_tokens_per_second=0.01)
        waiting = threads.submit(router.chat, "Hello")
        wait_for(lambda: running([frozen]) == 2)
        router.drain([frozen, other])
        frozen.process.send_signal(signal.SIGSTOP)
        assert answered_by(waiting.result()) == "other"
        frozen.process.send_signal(signal.SIGCONT)
        frozen.set(seconds_per_token=0)
        assert events(begun.iter_lines())[-1] == "[DONE]"


def test_a_draining_or_removed_pod_finishes_its_requests_and_gets_no_more(router, pods):
    set_all(pods, seconds_per_token=0.05)
    with router.stream(CHAT, request(CHAT, "Hello", 300, ignore_eos=True)) as reply:
        leaving = answered_by(reply)
        router.drain(pods, leaving)
        assert leaving not in {answered_by(router.chat("Hello", max_tokens=1)) for _ in range(4)}
        assert router.pod(leaving).in_flight == 1
        router.push(pods=())
        assert router.post(CHAT, request(CHAT, "Hello")).status_code == 503
        lines = reply.iter_lines()
        assert len([next(lines) for _ in range(40)]) == 40
        set_all(pods, seconds_per_token=0)
        assert events(lines)[-1] == "[DONE]"


def test_a_stopping_replica_finishes_its_streams_while_another_takes_the_port(service, pods):
    old = service.router(pods)
    set_all(pods, seconds_per_token=0.05)
    with old.stream(CHAT, request(CHAT, "Hello", 1000, ignore_eos=True)) as reply:
        old.process.terminate()
        new = service.router(pods, port=old.config.port)
        assert new.chat("Hello").status_code == 200
        assert old.process.poll() is None
        set_all(pods, seconds_per_token=0)
        assert events(reply.iter_lines())[-1] == "[DONE]"
    assert old.process.wait(timeout=15) == 0


def test_a_stop_is_bounded_and_tells_the_streams_that_it_cuts(service, pods):
    router = service.router(pods, drain_seconds=0.3)
    set_all(pods, seconds_per_token=600)
    with router.stream(CHAT, request(CHAT, "Hello")) as reply:
        router.process.terminate()
        assert "router was stopped" in events(reply.iter_lines())[-1]
    assert router.process.wait(timeout=15) == 0
    assert not listens("127.0.0.1", router.config.port)


def test_streams_and_health_checks_go_on_while_a_huge_prompt_is_tokenised(router, pods):
    router.drain(pods, "b")
    pods[0].set(seconds_per_token=0.005)
    turns = [{"role": "user", "content": fresh_text(400)} for _ in range(4000)]
    with router.stream(CHAT, request(CHAT, "Hello", 100_000, ignore_eos=True)) as reply:
        pieces = reply.iter_raw()
        pods[0].set(seconds_before_headers=600)
        with router.connect(CHAT, {"messages": turns}):
            while router.pod("a").in_flight == 1:
                assert router.http.get("/health").status_code == 200
                assert next(pieces)
            assert router.pod("a").queued_tokens > 1_500_000


@pytest.mark.parametrize(
    ("body", "size"), [({}, INLINE_BYTES + 1), ({"messages": [{}] * (INLINE_TURNS + 1)}, 1)]
)
async def test_a_huge_prompt_is_tokenised_off_the_loop(body, size):
    predictor = SimpleNamespace(prompt=lambda *_: threading.current_thread())
    thread = await Predictor.predict(predictor, "chat", body, size)
    assert isinstance(thread, threading.Thread)
    assert thread is not threading.current_thread()
