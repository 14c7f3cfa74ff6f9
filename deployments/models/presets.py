"""What administrators add to the built-in catalogue and templates."""

from django.db import models

from deployments.models.places import Named
from deployments.weights.catalogue import CATALOGUE, Entry


class CatalogueEntry(models.Model):
    """One with a built-in entry's name takes that entry's place."""

    name = models.CharField(max_length=96, unique=True)
    model = models.TextField()  # a hub id, or a folder
    family = models.CharField(max_length=40)
    summary = models.CharField(max_length=120, default="")
    tool_call_parser = models.CharField(max_length=64, default="")
    reasoning_parser = models.CharField(max_length=64, default="")
    removed = models.BooleanField(default=False)  # it only hides the built-in entry

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def known(self) -> Entry | None:
        """What Keepwarm knows of the model without reading its files."""
        return CATALOGUE.get(self.model)


class Template(Named):
    name = models.SlugField(max_length=40, unique=True)
    summary = models.CharField(max_length=120, default="")
    spec = models.JSONField(default=dict)  # only the fields that it sets
