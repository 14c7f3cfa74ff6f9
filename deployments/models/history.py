"""Running totals, and what they were at earlier times. A range's figures are a difference."""

from django.db import models

from deployments.models.places import Workspace
from deployments.models.services import Pod, Service


class Series(models.Model):
    """The lifetime totals of a service, a workspace or everything, or of one part of those."""

    class Kind(models.TextChoices):
        WHOLE = "whole"
        MODEL = "model"
        TENANT = "tenant"
        POD = "pod"
        LOOKUPS = "lookups"  # named "TENANT MODEL"; it has no marks

    key = models.TextField(unique=True)  # the next four, since nulls never clash in a constraint
    workspace = models.ForeignKey(Workspace, models.CASCADE, null=True, related_name="+")
    service = models.ForeignKey(Service, models.CASCADE, null=True, related_name="series")
    kind = models.CharField(max_length=10, choices=Kind)
    name = models.TextField()
    at = models.BigIntegerField(default=0)  # Unix time of the step in which it last rose
    weight = models.BigIntegerField(default=0)  # of `counts`, for the database to rank by
    counts = models.JSONField(default=list)

    class Meta:
        indexes = [models.Index(fields=["kind", "workspace", "service", "at", "weight"])]

    def __str__(self) -> str:
        return self.key


class Mark(models.Model):
    """A series as it stood when a step began. Steps in which it did not rise have no mark."""

    series = models.ForeignKey(Series, models.CASCADE, related_name="marks", db_index=False)
    at = models.BigIntegerField()
    step = models.PositiveIntegerField()  # the longest, in seconds, of which it is the first mark
    weight = models.BigIntegerField()
    counts = models.JSONField()

    class Meta:
        indexes = [models.Index(fields=["series", "at", "step", "weight"])]

    def __str__(self) -> str:
        return str(self.at)


class Reading(models.Model):
    """One report of a process, as last read. It holds no prompt."""

    pod = models.ForeignKey(Pod, models.CASCADE, related_name="readings")
    report = models.CharField(max_length=10)  # a router has two
    incarnation = models.CharField(max_length=64, default="")
    counts = models.JSONField(default=dict)  # by tenant, and under "" what is no tenant's
    noted = models.PositiveIntegerField(default=0)  # the last adjustment that became an event

    running = models.BigIntegerField(default=0)  # requests
    waiting = models.BigIntegerField(default=0)
    device_held = models.BigIntegerField(default=0)  # tokens
    device_capacity = models.BigIntegerField(default=0)
    host_held = models.BigIntegerField(default=0)
    host_capacity = models.BigIntegerField(default=0)

    class Meta:
        unique_together = [("pod", "report")]

    def __str__(self) -> str:
        return f"{self.report} of {self.pod}"
