"""The console's calls to a service's router replicas, and to its result cache's Redis."""

from router.client.replica import RouterClient, RouterUnreachable
from router.client.shards import announce_generation, form_cluster

__all__ = ["RouterClient", "RouterUnreachable", "announce_generation", "form_cluster"]
