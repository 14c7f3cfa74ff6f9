"""The command lines of the console's processes, each a Python module and its arguments."""

from django.conf import settings

from console.launch.web import web_server

_CELERY = ("celery", "--app", "console.celery")


def web() -> list[str]:
    return web_server(settings.KEEPWARM_HOST, settings.KEEPWARM_PORT)


def watched_web() -> list[str]:
    application = "console.launch.watched_asgi:application"
    return web_server(settings.KEEPWARM_HOST, settings.KEEPWARM_PORT, application)


def worker() -> list[str]:
    return [
        *(*_CELERY, "worker", "--pool", "threads", "--concurrency", "8"),
        *("--without-gossip", "--without-mingle", "--without-heartbeat"),
    ]


def beat() -> list[str]:
    return [*_CELERY, "beat"]
