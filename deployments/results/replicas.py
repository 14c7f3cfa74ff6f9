"""What only the router replicas know, asked for when it is wanted and never stored."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import msgspec

from deployments.models import Pod, Role, Service, Status
from deployments.results.selection import EntryFilter
from deployments.runtimes.registry import url_of
from deployments.side_by_side import side_by_side
from router.client import RouterClient, RouterUnreachable
from router.results.config import TIERS, EntryQuery, EntrySummary, Report, SemanticHit, Space

MOST_LISTED = 100

Reports = dict[str, Report | None]  # by replica


@dataclass(frozen=True)
class Listing[Answer]:
    results: list[Answer]
    unanswered: list[str]  # replicas whose share is missing


def clients_of(routers: Iterable[Pod]) -> dict[str, RouterClient]:
    return {pod.name: RouterClient(url_of(pod), pod.service.secret) for pod in routers}


def ask[Answer](
    clients: Mapping[str, RouterClient], call: Callable[[RouterClient], Answer]
) -> dict[str, Answer | None]:
    """None where a replica does not answer."""

    def answer_of(client: RouterClient) -> Answer | None:
        try:
            return call(client)
        except RouterUnreachable:
            return None

    return dict(zip(clients, side_by_side(answer_of, clients.values()), strict=True))


def ask_serving[Answer](
    service: Service, call: Callable[[RouterClient], Answer]
) -> dict[str, Answer | None]:
    """Does not wait for a replica that has already failed its health probe."""
    if not service.spec.result_cache.enabled:
        return {}
    routers = list(service.pods.filter(role=Role.ROUTER).exclude(status=Status.STOPPED))
    serving = [pod for pod in routers if pod.has_served and not pod.silent_since]
    answers = ask(clients_of(serving), call)
    return {pod.name: answers.get(pod.name) for pod in routers}


def reports(service: Service) -> Reports:
    return ask_serving(service, RouterClient.report)


def entries(service: Service, wanted: EntryFilter) -> Listing[EntrySummary]:
    """The last used come first."""
    query = EntryQuery(
        tenant=wanted.tenant or None,
        tag=wanted.tag or None,
        key=wanted.key or None,
        limit=MOST_LISTED,
    )
    answers = ask_serving(service, lambda client: client.entries(query))
    copies: dict[str, list[EntrySummary]] = {}
    for entry in (entry for listed in answers.values() for entry in listed or ()):
        copies.setdefault(entry.key, []).append(entry)
    merged = sorted(map(_merged, copies.values()), key=lambda entry: -entry.used_at)
    return Listing(merged[:MOST_LISTED], unanswered(answers))


def semantic_hits(reports: Reports) -> Listing[SemanticHit]:
    """Each pair of question and entry once, the latest first."""
    hits = [hit for report in reports.values() if report for hit in report.semantic_hits]
    latest = {(hit.key, hit.asked): hit for hit in sorted(hits, key=lambda hit: hit.at)}
    distinct = sorted(latest.values(), key=lambda hit: -hit.at)
    return Listing(distinct[:MOST_LISTED], unanswered(reports))


def spaces(reports: Reports) -> list[Space]:
    by_node = {
        (TIERS.index(space.tier), space.node): space
        for report in reports.values()
        for space in (report.spaces if report else ())
    }
    return [by_node[node] for node in sorted(by_node)]


def redis_timeouts_ms(reports: Reports) -> dict[str, float]:
    return {name: report.redis_timeout_ms for name, report in reports.items() if report}


def unanswered(answers: Mapping[str, object]) -> list[str]:
    return [name for name, answer in answers.items() if answer is None]


def _merged(copies: list[EntrySummary]) -> EntrySummary:
    # Copies in shared tiers count the same hits, so their sum would overstate.
    return msgspec.structs.replace(
        max(copies, key=lambda copy: copy.stored_at),
        tier=min((copy.tier for copy in copies), key=TIERS.index),
        hits=max(copy.hits for copy in copies),
        used_at=max(copy.used_at for copy in copies),
    )
