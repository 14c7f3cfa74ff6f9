"""The console's calls to a service's router replicas, and to its result cache's Redis."""

from router.client.replica import PairRefused, RouterClient, RouterUnreachable, Trial
from router.client.shards import announce_generation, form_cluster

__all__ = [
    "PairRefused",
    "RouterClient",
    "RouterUnreachable",
    "Trial",
    "announce_generation",
    "form_cluster",
]
