"""What a service reserves while it runs, in columns that the database can add up."""

from django.db import models

from deployments.fit.resources import Amount


class Promised(models.Model):
    promised_pods = models.PositiveIntegerField(default=0)
    promised_memory = models.PositiveBigIntegerField(default=0)
    promised_shared_memory = models.PositiveBigIntegerField(default=0)
    promised_cores = models.PositiveIntegerField(default=0)
    promised_gpus = models.PositiveIntegerField(default=0)

    class Meta:
        abstract = True

    def promise(self, pods: int, amount: Amount) -> None:
        self.promised_pods, self.promised_cores = pods, amount.cores
        self.promised_memory, self.promised_shared_memory = amount.memory, amount.shared_memory
        self.promised_gpus = amount.gpus
