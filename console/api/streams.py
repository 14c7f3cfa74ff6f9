"""Server-sent events."""

import contextlib
import json
from collections.abc import Generator, Iterator

from django.http import StreamingHttpResponse

from console import seats

CONTENT_TYPE = "text/event-stream"

Events = Generator[tuple[str, object] | None]


def respond(user_name: str, events: Events) -> StreamingHttpResponse:
    """None in `events` is sent as a comment: only a write shows that the reader has left."""
    frames = _frames(user_name, events)
    next(frames)  # refuses now, or else gives the seat back however the response ends
    unbuffered = {"X-Accel-Buffering": "no"}  # for nginx
    return StreamingHttpResponse(frames, content_type=CONTENT_TYPE, headers=unbuffered)


def _frames(user_name: str, events: Events) -> Iterator[str]:
    with seats.STREAMS.take(user_name), contextlib.closing(events):
        yield ""
        for event in events:
            yield f"event: {event[0]}\ndata: {json.dumps(event[1])}\n\n" if event else ":\n\n"
