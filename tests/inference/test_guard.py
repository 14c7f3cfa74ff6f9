import pytest

from inference.guard import Guard


async def sent_for(scope, authorization=None):
    """What the caller is sent. The application behind the guard only says that it was reached."""
    sent = []

    async def application(scope, receive, send):
        await send({"type": "reached"})

    async def send(message):
        sent.append(message)

    headers = [(b"authorization", authorization)] if authorization else []
    await Guard(application, "secret")({**scope, "headers": headers}, None, send)
    return sent[0]


def http(method, path):
    return {"type": "http", "method": method, "path": path}


@pytest.mark.parametrize(
    "authorization", [None, b"secret", b"Bearer ", b"Bearer secre", b"Bearer secrets", b"\xff"]
)
async def test_anything_but_the_secret_is_refused(authorization):
    assert (await sent_for(http("POST", "/invocations"), authorization))["status"] == 401


@pytest.mark.parametrize(
    "scope", [http("POST", "/health"), http("GET", "/health/../metrics"), http("OPTIONS", "/v1")]
)
async def test_what_only_resembles_the_health_probe_is_refused(scope):
    assert (await sent_for(scope))["status"] == 401


@pytest.mark.parametrize(
    ("scope", "authorization"),
    [
        (http("GET", "/health"), None),
        ({"type": "lifespan"}, None),
        (http("POST", "/v1/completions"), b"Bearer secret"),
        ({"type": "websocket", "path": "/v1/realtime"}, b"Bearer secret"),
    ],
)
async def test_the_health_probe_and_callers_with_the_secret_pass(scope, authorization):
    assert await sent_for(scope, authorization) == {"type": "reached"}


async def test_websockets_are_refused_too():
    scope = {"type": "websocket", "path": "/health"}
    assert await sent_for(scope) == {"type": "websocket.close"}
    assert (await sent_for(scope | {"extensions": {"websocket.http.response": {}}}))[
        "status"
    ] == 401
