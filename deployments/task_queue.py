"""The Celery application, which binds tasks to this home's broker."""

import sys

from celery import Celery

app = Celery("keepwarm", include=["deployments.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
# By itself Celery connects to the database anew for each task, which takes longer than most do.
app.add_defaults(lambda: {"CELERY_DB_REUSE_MAX": sys.maxsize})
