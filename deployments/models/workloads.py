"""What the console must remember of a pod on a cluster, since Kubernetes does not."""

from django.db import models

from deployments.models.services import Pod


class Workload(models.Model):
    class State(models.TextChoices):
        WANTED = "wanted"
        STOPPING = "stopping"
        GONE = "gone"

    pod = models.OneToOneField(Pod, models.CASCADE, related_name="+")
    state = models.CharField(max_length=10, choices=State)
    sealed_manifests = models.TextField()

    instance = models.CharField(max_length=36)  # the uid of Kubernetes' present pod, if any
    earlier_runs = models.PositiveIntegerField()  # in the instances before it
    run = models.PositiveIntegerField()

    first_log = models.TextField(null=True)  # noqa: DJ001 - null until a run has ended
    previous_log = models.TextField(null=True)  # noqa: DJ001
    last_log = models.TextField(default="")  # of the run that was stopped

    def __str__(self) -> str:
        return f"workload of {self.pod}"
