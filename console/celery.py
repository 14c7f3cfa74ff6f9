"""The Celery application: `celery --app console worker --beat`."""

from celery import Celery

app = Celery("keepwarm", include=["deployments.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
