import socket
import time

_given_ports = set()


def wait_for(condition, seconds=15, interval=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} stayed false for {seconds} s")
        time.sleep(interval)
    return value


def free_port():
    """Never the same twice, since whoever got it before may be yet to listen on it."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def listens(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0
