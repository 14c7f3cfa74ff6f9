import contextlib
import os
import secrets
import signal
import subprocess
import tempfile

import redis

from router.client import form_cluster
from tests.support.waiting import free_port, listens, wait_for


class RedisServer:
    """A real Redis on loopback, which a test may stop, freeze and start again."""

    def __init__(self, *options):
        self.port = free_port()
        self.password = secrets.token_hex(8)
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self._options = options

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self._options]
        self.process = subprocess.Popen(
            [os.environ["KEEPWARM_REDIS_SERVER"], *options, "--requirepass", self.password],
            stdout=subprocess.DEVNULL,
        )
        wait_for(lambda: listens("127.0.0.1", self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def call(self, *command):
        with redis.Redis.from_url(self.url) as client:
            return client.execute_command(*command)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()


class RedisCluster(contextlib.ExitStack):
    """A real Redis Cluster. A server that is stopped and started again rejoins it, empty."""

    def __init__(self, shards=3, formed=True):
        super().__init__()
        self.servers = []
        self._shards, self._formed = shards, formed

    @property
    def urls(self):
        return tuple(server.url for server in self.servers)

    def form(self):
        wait_for(lambda: form_cluster(self.urls), seconds=60)

    def __enter__(self):
        with contextlib.ExitStack() as started:
            for _ in range(self._shards):
                server = RedisServer(
                    *("--dir", started.enter_context(tempfile.TemporaryDirectory())),
                    *("--cluster-enabled", "yes", "--cluster-port", str(free_port())),
                    *("--cluster-require-full-coverage", "no"),
                    *("--cluster-node-timeout", "86400000"),
                )
                self.servers.append(started.enter_context(server))
            if self._formed:
                self.form()
            self.push(started.pop_all())
        return self
