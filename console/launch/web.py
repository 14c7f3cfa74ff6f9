"""The command line of the console's web server."""

import socket

HEAD_SECONDS = 30


def web_server(host: str, port: int, application: str = "console.asgi:application") -> list[str]:
    """A Python module and its arguments."""
    return [
        *("granian", "--interface", "asginl", "--no-ws", "--http", "1"),
        *("--http1-header-read-timeout", str(HEAD_SECONDS * 1000)),
        *("--host", address_of(host), "--port", str(port)),
        *("--workers-kill-timeout", "2", application),
    ]


def address_of(host: str) -> str:
    return host if ":" in host else socket.gethostbyname(host)
