"""The Celery application: `celery --app console worker --beat`."""

import sys

from celery import Celery
from celery.signals import task_prerun, worker_init
from django.db import close_old_connections

app = Celery("keepwarm", include=["deployments.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
# By itself Celery connects to the database anew for each task, and a sweep comes every second.
app.add_defaults(lambda: {"CELERY_DB_REUSE_MAX": sys.maxsize})


@worker_init.connect
def _replace_connections_as_for_requests(**_: object) -> None:
    task_prerun.connect(close_old_connections)
