"""The engines' own counters, for comparing the console's figures with."""

from collections import Counter

from deployments.history.counts import SOURCES


def as_figures(*counters):
    """Of some pods together, under the names that a dashboard has for them."""
    figures = Counter()
    for read in counters:
        figures.update({source: getattr(read, source) for source in SOURCES})
        figures.update(
            device_evicted_tokens=read.device_tier.evicted,
            host_evicted_tokens=read.host_tier.evicted,
            peer_received_bytes=read.received_bytes,
            peer_sent_bytes=read.sent_bytes,
            between_tokens=sum(read.between_tokens),
        )
    return dict(figures)


def shown_figures(total):
    """The same of a dashboard's `total`."""
    moved = {
        name: amount for name, amount in total.items() if name.endswith(("_bytes", "d_tokens"))
    }
    return total["prompt_tokens"] | moved | {"between_tokens": total["between_tokens"]["count"]}
