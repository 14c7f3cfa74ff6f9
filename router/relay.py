"""Carries a request to a pod and the answer back, trying other pods until an answer begins."""

import logging
from typing import Any

import msgspec

from router.errors import Dialect, Refusal
from router.fleet import Fleet
from router.pod import Assignment, Pod
from router.routes import Route
from router.rsgi import Exchange, Headers
from router.upstream import Connection, PodFailure, PodSilent

logger = logging.getLogger(__name__)

_EVENT_END = b"\n\n"


async def relay(
    fleet: Fleet, route: Route, body: dict[str, Any], retries: int, exchange: Exchange
) -> None:
    try:
        # First, because a chat template can change the values that it is given.
        payload = msgspec.json.encode(body)
    except RecursionError as error:
        raise Refusal(400, "The body is nested too deeply.") from error
    prompts = await fleet.predict(route.form, body, len(payload))

    tried: list[Pod] = []
    refusal = Refusal(503, "The service has no pod to answer. Try again shortly.")
    while len(tried) <= retries and (assignment := fleet.assign(prompts, tried)):
        pod = assignment.pod
        tried.append(pod)
        try:
            await _attempt(assignment, route, payload, exchange)
        except PodFailure as failure:
            refusal = _blame(pod, failure)
            if isinstance(failure, PodSilent):
                break  # the client has waited as long as the service allows
        else:
            return
        finally:
            assignment.end()
    raise refusal


async def _attempt(
    assignment: Assignment, route: Route, payload: bytes, exchange: Exchange
) -> None:
    """Raises PodFailure only while the client has been sent nothing."""
    pod = assignment.pod
    reply = await pod.upstream.send("POST", route.path, payload)
    try:
        # vLLM sends a stream's headers before it reads the prompt, so they prove little.
        data = await reply.read()
        assignment.prefilled()
        status = reply.status
        if status in (401, 500, 502, 503):
            logger.warning("Pod %s answered %d: %.500r", pod.name, status, data)
            raise PodFailure(f"it answered with status {status}")
        headers = [
            ("content-type", reply.content_type),
            ("x-keepwarm-pod", pod.name),
            ("x-keepwarm-expected-cached-tokens", str(assignment.cached_tokens)),
        ]
        if reply.content_type.startswith("text/event-stream"):
            whole = await _stream(pod, reply, data, headers, route.dialect, exchange)
        else:
            if not reply.drained:
                data += await reply.read_all()
            exchange.write_bytes(status, headers, data)
            whole = status == 200
        if whole:
            assignment.succeeded()
    finally:
        pod.upstream.release(reply)


async def _stream(
    pod: Pod, reply: Connection, data: bytes, headers: Headers, dialect: Dialect, exchange: Exchange
) -> bool:
    """Passes events on as they come, and says whether the stream reached its end."""
    if not data:
        raise PodFailure("its answer was empty")
    headers += [("cache-control", "no-cache"), ("x-accel-buffering", "no")]
    write = exchange.writer(reply.status, headers).write_bytes
    events = held = b""
    try:
        while data:
            if not held and data.endswith(_EVENT_END):
                events = data
                await write(events)
            else:
                # Half an event waits for its rest: an error event could not follow it.
                before, end, held = (held + data).rpartition(_EVENT_END)
                if end:
                    events = before + end
                    await write(events)
            data = await reply.read()
        if not dialect.last_event.match(events[:-2].rpartition(_EVENT_END)[2]):
            raise PodFailure("its answer ended early")
    except PodFailure as failure:
        await write(dialect.error_event(_blame(pod, failure)))
        return False
    finally:
        # Granian ends the reply when its writer is freed, which a traceback would put off.
        del write
    return True


def _blame(pod: Pod, failure: PodFailure) -> Refusal:
    message = f"Pod {pod.name} failed: {failure}."
    logger.warning("%s", message)
    return Refusal(504 if isinstance(failure, PodSilent) else 502, message)
