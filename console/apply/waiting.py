"""Follows a service until it runs the revision that was applied, or will not."""

import time
from typing import Any

from console.apply.client import Client, Failure, Unavailable

_POLL_SECONDS = 0.5
_CALL_SECONDS = 10
_PROGRESS_SECONDS = 5  # a download's reason changes all the time


def wait(client: Client, service: dict[str, Any], deadline: float) -> None:
    applied, progress = service["revision"], _Progress()
    state = _state(service)
    while not _is_running(service, applied):
        progress.say(state, repeats=service["progress"] is not None)
        if (left := deadline - time.monotonic()) <= 0:
            raise Failure(f"Timed out. The change goes on without this command. {state}")
        time.sleep(min(_POLL_SECONDS, left))
        try:
            service = client.call("GET", f"services/{service['name']}/", _CALL_SECONDS)
            state = _state(service)
        except Unavailable as error:  # services outlast a restart of the console
            state = str(error)
    print(f"{_state(service)} Its endpoint is {service['endpoint']}")


def _is_running(service: dict[str, Any], applied: int) -> bool:
    if service["revision"] != applied:
        raise Failure(f"Revision {service['revision']} has replaced revision {applied} meanwhile.")
    if service["stuck"] or service["status"] in ("Stopping", "Stopped", "Deleting"):
        raise Failure(_state(service))
    return bool(service["status"] == "Running")


def _state(service: dict[str, Any]) -> str:
    return f"{service['name']}: {service['status']}. {service['reason']}"


class _Progress:
    def __init__(self) -> None:
        self._began = self._said_at = time.monotonic()
        self._said = ""

    def say(self, line: str, repeats: bool) -> None:
        now = time.monotonic()
        too_soon = repeats and self._said and now - self._said_at < _PROGRESS_SECONDS
        if line != self._said and not too_soon:
            print(f"{now - self._began:4.0f} s  {line}", flush=True)
            self._said, self._said_at = line, now
