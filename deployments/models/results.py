"""What the database keeps of a service's result cache. It holds no prompt and no answer."""

from django.db import models

from deployments.models.services import Service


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
