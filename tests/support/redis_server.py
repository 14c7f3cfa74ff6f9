import os
import secrets
import subprocess

from tests.support.waiting import free_port, listens, wait_for


class RedisServer:
    """A real Redis on loopback, which a test may stop, freeze and start again."""

    def __init__(self):
        self.port = free_port()
        self.password = secrets.token_hex(8)
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(
            [os.environ["KEEPWARM_REDIS_SERVER"], *options, "--requirepass", self.password],
            stdout=subprocess.DEVNULL,
        )
        wait_for(lambda: listens("127.0.0.1", self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
