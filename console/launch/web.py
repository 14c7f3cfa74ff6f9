"""The command line of the console's web server."""

import socket


def web_server(host: str, port: int, application: str = "console.wsgi:application") -> list[str]:
    """A Python module and its arguments."""
    return [
        *("granian", "--interface", "wsgi", "--blocking-threads", "10"),
        *("--http", "1", "--http1-buffer-size", str(2**16)),  # which bounds the headers
        *("--host", address_of(host), "--port", str(port)),
        *("--workers-kill-timeout", "2", application),
    ]


def address_of(host: str) -> str:
    return host if ":" in host else socket.gethostbyname(host)
