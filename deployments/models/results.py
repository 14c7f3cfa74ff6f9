"""What the database keeps of a service's result cache. It holds no prompt and no answer."""

from django.db import models

from deployments.models.services import Pod, Service


class ResultGeneration(models.Model):
    """Made by the first invalidation, and kept while the cache is off."""

    service = models.OneToOneField(Service, models.CASCADE, related_name="+")
    number = models.PositiveBigIntegerField(default=0)
    floor = models.PositiveBigIntegerField(default=0)  # entries of earlier generations have ended

    def __str__(self) -> str:
        return str(self.number)


class Invalidation(models.Model):
    """Ends the entries of earlier generations that have all that it names."""

    service = models.ForeignKey(Service, models.CASCADE, related_name="invalidations")
    generation = models.PositiveBigIntegerField()
    at = models.DateTimeField(auto_now_add=True)
    tenant = models.CharField(max_length=64, default="")
    key = models.CharField(max_length=32, default="")
    tag = models.CharField(max_length=64, default="")

    class Meta:
        unique_together = [("service", "generation")]

    def __str__(self) -> str:
        return str(self.generation)


class ResultUsage(models.Model):
    """One tenant's lookups in one minute, by how they ended."""

    service = models.ForeignKey(Service, models.CASCADE, related_name="result_usage")
    minute = models.DateTimeField()
    model = models.TextField()
    tenant = models.CharField(max_length=64)
    memory = models.PositiveBigIntegerField(default=0)
    redis = models.PositiveBigIntegerField(default=0)
    disk = models.PositiveBigIntegerField(default=0)
    shared = models.PositiveBigIntegerField(default=0)
    missed = models.PositiveBigIntegerField(default=0)
    bypassed = models.PositiveBigIntegerField(default=0)
    prompt_tokens_saved = models.PositiveBigIntegerField(default=0)
    answer_tokens_saved = models.PositiveBigIntegerField(default=0)

    class Meta:
        unique_together = [("service", "minute", "model", "tenant")]

    def __str__(self) -> str:
        return f"{self.tenant} at {self.minute}"


class LookupTimes(models.Model):
    """One tier's histogram, over the service's life."""

    service = models.ForeignKey(Service, models.CASCADE, related_name="lookup_times")
    tier = models.CharField(max_length=10)
    counts = models.JSONField(default=list)
    seconds = models.FloatField(default=0)

    class Meta:
        unique_together = [("service", "tier")]

    def __str__(self) -> str:
        return self.tier


class ResultReading(models.Model):
    """A router replica's counters, as last read."""

    pod = models.OneToOneField(Pod, models.CASCADE, related_name="+")
    counters = models.JSONField()

    def __str__(self) -> str:
        return str(self.pod)
