"""Who changed what. An entry holds names, so that it outlives what it speaks of."""

from django.db import models

from deployments.models.places import Workspace


class AuditEntry(models.Model):
    at = models.DateTimeField(auto_now_add=True, db_index=True)
    actor = models.CharField(max_length=150, db_index=True)
    workspace = models.ForeignKey(Workspace, models.SET_NULL, null=True, related_name="+")
    workspace_name = models.CharField(max_length=40, default="")
    action = models.CharField(max_length=40, db_index=True)
    subject = models.TextField()
    detail = models.TextField(default="")

    class Meta:
        ordering = ["-id"]
        # A workspace's log offers the actions that it holds as a filter.
        indexes = [models.Index(fields=["workspace", "action"])]

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.subject}"
