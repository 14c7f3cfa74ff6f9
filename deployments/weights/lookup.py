"""Finds out what a spec's `model` and `revision` refer to."""

from cachetools.func import ttl_cache
from django.conf import settings

from deployments.weights.facts import ModelFacts
from deployments.weights.folder import describe_folder


def look_up(
    model: str, revision: str | None, token: str | None = None, workspace: str | None = None
) -> ModelFacts:
    """Without a `workspace`, it finds only the folders that all of them may use."""
    if model.startswith("/"):
        return describe_folder(model, settings.KEEPWARM_MODEL_ROOTS, workspace)
    return _on_hub(model, revision, token)


@ttl_cache(maxsize=256, ttl=120)  # the wizard asks at every keystroke
def _on_hub(model: str, revision: str | None, token: str | None) -> ModelFacts:
    # Imported late: the hub client would add a third of a second to every command.
    from deployments.weights.hub import describe_hub_model

    return describe_hub_model(model, revision, token)
