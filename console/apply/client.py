"""Calls the console that the environment names, or else the one of this machine's home."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx2

from console import environment, local_token
from deployments.errors import SetupError
from deployments.home import Home


class Failure(Exception):
    """Its message is for the user."""


class Unavailable(Failure):
    """The console may be back in a moment."""


class Client:
    def __init__(self, workspace: str) -> None:
        remote = environment.url("KEEPWARM_URL")
        self._token = environment.text("KEEPWARM_TOKEN")
        if remote and not self._token:
            raise SetupError("KEEPWARM_URL is set, so set KEEPWARM_TOKEN to an API token too.")
        if not (self._token.isascii() and self._token.isprintable()):
            raise SetupError("KEEPWARM_TOKEN holds a character that no token has. Copy it again.")
        if remote and remote.username:
            raise SetupError("Leave the user name out of KEEPWARM_URL. The token says who calls.")
        self._url = f"{remote.scheme}://{remote.netloc}" if remote else _local_url()
        self._workspace = workspace
        self._http = httpx2.Client(trust_env=bool(remote))

    def call(self, method: str, path: str, seconds: float, content: bytes | None = None) -> Any:
        url = f"{self._url}/api/v1/workspaces/{quote(self._workspace, safe='')}/{path}"
        token = self._token or local_token.issue(Home.open(environment.home_folder()))
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/yaml"}
        try:
            reply = self._http.request(
                method, url, content=content, headers=headers, timeout=seconds
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unavailable(f"No answer from Keepwarm at {self._url}: {error}") from None
        if reply.is_server_error:
            raise Unavailable(self._explained(reply))
        if not (reply.is_success and _is_json(reply)):
            raise Failure(self._explained(reply))
        return reply.json()

    def _explained(self, reply: httpx2.Response) -> str:
        if not _is_json(reply):
            said = f"{reply.status_code} {reply.reason_phrase}"
            return f"{self._url} answered {said}, and not as Keepwarm's API does."
        if reply.status_code == httpx2.codes.NOT_FOUND:
            if reply.request.method == "GET":
                return "The service has been deleted."
            return f"You are in no workspace {self._workspace!r}. Name yours with --workspace."
        return "\n  ".join(["Refused:", *_messages(reply.json())])


def _local_url() -> str:
    try:
        return environment.console_url_file().read_text()
    except OSError:
        raise SetupError(
            f"No Keepwarm has been started from {environment.home_folder()}. "
            "For one elsewhere, set KEEPWARM_URL and KEEPWARM_TOKEN."
        ) from None


def _is_json(reply: httpx2.Response) -> bool:
    return str(reply.headers.get("Content-Type")).startswith("application/json")


def _messages(errors: object, path: str = "") -> Iterator[str]:
    if isinstance(errors, dict):
        for name, inner in errors.items():
            yield from _messages(inner, f"{path}.{name}" if path else name)
    elif isinstance(errors, list):
        for inner in errors:
            yield from _messages(inner, path)
    else:
        yield str(errors) if path in ("detail", "spec") else f"{path}: {errors}"
