"""What Celery's own processes load: `celery --app console.celery worker --beat`."""

from celery.signals import task_prerun, worker_init
from django.db import close_old_connections, connections

from deployments.task_queue import app as app


@worker_init.connect
def _replace_connections_as_for_requests(**_: object) -> None:
    connections.close_all()  # or the beat, which is forked next, would inherit one
    task_prerun.connect(close_old_connections)
