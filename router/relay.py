"""Carries a request to a pod and the answer back, trying other pods until an answer begins."""

import asyncio
import logging
import re
from functools import partial
from typing import Protocol

from router.call import Call
from router.errors import Dialect, Refusal
from router.fleet import Fleet
from router.http.exchange import Headers
from router.pod import Pod
from router.traffic import Ticket, Traffic
from router.upstream import Connection, PodFailure, PodSilent

logger = logging.getLogger(__name__)

EVENT_END = b"\n\n"
POD_HEADER = "x-keepwarm-pod"
# When its engine dies, vLLM says so in the streams that it has opened with status 200.
_ENGINE_ERROR = re.compile(rb'data: \{"error": .*"code": 5\d\d|event: error\n.*"internal_error"')


class Recipient(Protocol):
    """A client's Exchange, or what stands in for it. Each `write` has whole events."""

    broken: bool

    def respond(self, status: int, headers: Headers, body: bytes) -> None: ...

    def begin_stream(
        self, status: int, headers: Headers, feeder: asyncio.ReadTransport
    ) -> None: ...

    def write(self, data: bytes) -> None: ...

    def end_stream(self) -> None: ...


async def relay(fleet: Fleet, call: Call, retries: int, to: Recipient) -> None:
    tried: list[Pod] = []
    refusal = Refusal(503, "The service has no pod to answer. Try again shortly.")
    traffic = fleet.traffic
    while len(tried) <= retries:
        ticket = Ticket(call, partial(fleet.candidates, call.prompts, tried))
        try:
            if held := traffic.arrive(ticket):
                await traffic.wait(held)
            if ticket.refusal or not ticket.grant:
                raise ticket.refusal or refusal
            tried.append(ticket.pod)
            await _attempt(traffic, ticket, call, to, movable=len(tried) == 1 <= retries)
        except PodFailure as failure:
            refusal = _blame(ticket.pod, failure)
            if isinstance(failure, PodSilent):
                break  # the client has waited as long as the service allows
        else:
            return
        finally:
            traffic.leave(ticket)
    raise refusal


async def _attempt(
    traffic: Traffic, ticket: Ticket, call: Call, to: Recipient, *, movable: bool
) -> None:
    """Raises PodFailure only while the client has been sent nothing."""
    pod, route = ticket.pod, call.route
    reply = await pod.upstream.send("POST", route.path, call.payload)
    reply.movable = movable
    try:
        # vLLM sends a stream's headers before it reads the prompt, so they prove little.
        data = await reply.read()
        status = 500 if _ENGINE_ERROR.match(data) else reply.status
        if status == 200 and data:
            if call.signals_first_token:
                traffic.prefilled(ticket)
            else:
                traffic.accepted(ticket)
        if status in (401, 500, 502, 503):
            logger.warning("Pod %s answered %d: %.500r", pod.name, status, data)
            raise PodFailure(f"it answered with status {status}")
        if not data:
            raise PodFailure("its answer was empty")
        headers = [
            ("content-type", reply.content_type),
            (POD_HEADER, pod.name),
            ("x-keepwarm-expected-cached-tokens", str(ticket.cached_tokens)),
        ]
        if reply.content_type.startswith("text/event-stream"):
            call.payload, reply.movable = b"", False
            whole = await _stream(pod, reply, data, headers, route.dialect, to)
        else:
            if not reply.drained:
                data += await reply.read_all()
            to.respond(status, headers, data)
            whole = status == 200
        if whole:
            ticket.succeeded()
    finally:
        pod.upstream.release(reply)


async def _stream(
    pod: Pod, reply: Connection, data: bytes, headers: Headers, dialect: Dialect, to: Recipient
) -> bool:
    """Passes events on as they come, and says whether the stream reached its end."""
    headers += [("cache-control", "no-cache"), ("x-accel-buffering", "no")]
    to.begin_stream(reply.status, headers, reply.transport)
    write = to.write
    events = held = b""

    def pass_on(data: bytes) -> None:
        nonlocal events, held
        if not held and data.endswith(EVENT_END):
            events = data
            write(events)
        else:
            # Half an event waits for its rest: an error event could not follow it.
            before, end, held = (held + data).rpartition(EVENT_END)
            if end:
                events = before + end
                write(events)

    try:
        pass_on(data)
        await reply.forward(pass_on)
        if not dialect.last_event.match(events[:-2].rpartition(EVENT_END)[2]):
            raise PodFailure("its answer ended early")
    except PodFailure as failure:
        write(dialect.error_event(_blame(pod, failure)))
        to.broken = True
    to.end_stream()
    return not to.broken


def _blame(pod: Pod, failure: PodFailure) -> Refusal:
    message = f"Pod {pod.name} failed: {failure}."
    logger.warning("%s", message)
    return Refusal(504 if isinstance(failure, PodSilent) else 502, message)
