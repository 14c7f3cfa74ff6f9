import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.console.history import seed_history
from console.pages import dashboard
from deployments import actions, allocation
from deployments.history import counts as c
from deployments.history.windows import HOUR, RANGES
from deployments.models import Pod, Role, Service, Status, Workspace
from deployments.units import MIB
from router.insight.config import CAPACITY_BOUNDS
from tests.support.history import count_for
from tests.support.places import ApiClient

pytestmark = pytest.mark.usefixtures("clock")

BOT = "/workspaces/default/services/bot/"
PAGES = (f"{BOT}monitoring/", "/workspaces/default/dashboard/", "/dashboard/")
CALLS = (f"/api/v1{BOT}dashboard/", "/api/v1/workspaces/default/dashboard/", "/api/v1/dashboard/")
PROMETHEUS = "/api/v1/metrics/prometheus/"
HOSTILE = '"></script><b>\\n\n'


@pytest.fixture
def root(client, workspace):
    client.force_login(User.objects.create_superuser("root"))
    dashboard._drawn_lately.cache_clear()
    return client


def samples(reply):
    return [s for family in text_string_to_metric_families(reply.text) for s in family.samples]


def test_pages_and_calls_show_the_same_figures_at_every_scope(root, service):
    assert all("No requests yet" in root.get(url).text for url in PAGES)
    count_for(service, c.Counts(c.Tokens(device=500, host=100, computed=150)), pod="bot-1")
    count_for(service, c.Counts(c.Tokens(peer=200, computed=50)), pod="bot-2")
    count_for(service, c.Counts(traffic=c.Traffic(9, 2, 1, 1000, 750)), tenant="acme")
    count_for(service, c.Counts(saved_seconds=150))

    figures = {"hit-rate": "80.0%", "share-peer": "20.0%", "time-saved": "2.5 min", "errors": 2}
    for page, call in zip(PAGES, CALLS, strict=True):
        text, shown = root.get(page).text, root.get(call).json()
        assert all(f'id="{name}">{figure}<' in text for name, figure in figures.items())
        assert (shown["total"]["hit_rate"], shown["total"]["saved_seconds"]) == (0.8, 150)
        assert shown["points"][-1]["counts"] == shown["total"]
        rates = [(row["name"], row["counts"]["hit_rate"]) for row in shown["pods"]["rows"]]
        assert rates == [("bot-1", 0.8), ("bot-2", 0.8)]
        assert shown["tenants"]["rows"][0]["counts"]["hit_rate"] == 0.75


def test_the_range_decides_what_is_shown_and_an_unknown_one_is_refused(root, service, clock):
    count_for(service, c.Counts(c.Tokens(device=1)))
    clock.now += 2 * HOUR
    assert "No requests in this time" in root.get(PAGES[0]).text
    assert 'id="hit-rate">100.0%' in root.get(PAGES[0], {"range": "6h"}).text
    for url in (*CALLS, f"/api/v1{BOT}misses/"):
        refused = root.get(url, {"range": "2h"})
        assert (refused.status_code, list(refused.json())) == (400, ["range"])
    for url in (*PAGES, f"{BOT}misses/"):
        assert "no such time range" in root.get(url, {"range": HOSTILE}).text


def test_people_see_only_the_figures_of_their_workspaces(workspace, service, model, member):
    other = actions.deploy(workspace, {"name": "secret", "model": model})
    other.workspace = Workspace.objects.create(name="elsewhere", region=workspace.region)
    other.save()
    count_for(service, c.Counts(c.Tokens(device=1)), pod="bot-1")
    count_for(other, c.Counts(c.Tokens(device=5)), pod="secret-1", model="secret")

    viewer = ApiClient(member("viewer"))
    assert viewer.get(CALLS[1]).json()["total"]["prompt_tokens"]["device"] == 1
    assert "secret" not in viewer.get(CALLS[1]).text
    assert {s.labels["service"] for s in samples(viewer.get(PROMETHEUS))} == {"bot"}
    assert viewer.get(CALLS[2]).status_code == 403
    assert samples(ApiClient(member("outsider")).get(PROMETHEUS)) == []


def test_names_stay_text_in_pages_and_in_labels(root, service):
    counts = c.Counts(c.Tokens(device=1), c.Traffic(requests=1), c.Lookups(memory=3))
    count_for(service, counts, tenant="<b>é", model=HOSTILE)
    for url in PAGES:
        page = root.get(url).text
        assert "&lt;b&gt;é" in page
        assert "</script><b>" not in page
    (hit,) = (
        s for s in samples(root.get(PROMETHEUS)) if s.labels.get("tier") == "memory" and s.value
    )
    assert (hit.labels["model"], hit.labels["tenant"], hit.value) == (HOSTILE, "<b>é", 3)


def test_queries_do_not_grow_with_services_or_history_and_parts_add_up(root, service, model):
    def queries():
        made = []
        for url in (*PAGES, *CALLS, f"{BOT}misses/", PROMETHEUS):
            with CaptureQueriesContext(connection) as captured:
                assert root.get(url, {"range": "30d"}).status_code == 200
            made.append(len(captured))
        return made

    allocation.add_pod(service, Role.INFERENCE)
    count_for(service, c.Counts(c.Tokens(device=1)), pod="bot-1")
    few = queries()
    for name in "ab":
        more = actions.deploy(service.workspace, {"name": name, "model": model})
        allocation.add_pod(more, Role.INFERENCE)
    Pod.objects.update(status=Status.RUNNING)
    seed_history(Service.objects.all())
    assert queries() == few

    for each in RANGES:
        shown = root.get(CALLS[2], {"range": each.name}).json()
        total = shown["total"]["prompt_tokens"]["host"]
        for rows in (shown["points"], *(shown[t]["rows"] for t in ("services", "models", "pods"))):
            assert sum(row["counts"]["prompt_tokens"]["host"] for row in rows) == total > 0
    assert shown["now"]["device_capacity"] == 3 * shown["pods"]["rows"][0]["now"]["device_capacity"]


def test_tabs_that_poll_one_dashboard_share_its_drawing_but_not_its_permission(
    root, service, member
):
    poll = {"HX-Request": "true"}
    with dashboard._drawn_lately.cache.timer:  # which stands still meanwhile
        first = root.get(PAGES[1], headers=poll).text
        with CaptureQueriesContext(connection) as queries:
            assert root.get(PAGES[1], headers=poll).text == first
    assert not any("series" in query["sql"] for query in queries)
    root.force_login(member("outsider"))
    assert root.get(PAGES[1], headers=poll).status_code == 404


@pytest.fixture
def small(workspace, model):
    """Two pods whose host caches hold 2**15 tokens together, and their devices far fewer."""
    engine = {"max_model_len": 1024, "device_cache": "1MiB"}
    spec = {"replicas": 2, "engine": engine, "context_cache": {"capacity": "4MiB"}}
    service = actions.deploy(workspace, {"name": "bot", "model": model, **spec})
    assert 2 * service.sizing.context_tokens == 2**15
    return service


def reused_within(tokens_by_bound, never):
    return (*(tokens_by_bound.get(bound, 0) for bound in CAPACITY_BOUNDS), never)


def test_misses_are_split_by_cause_and_the_curve_names_the_capacity_that_would_do(root, small):
    assert root.get(f"/api/v1{BOT}misses/").json()["curve"] is None
    assert "Nothing was computed" in root.get(f"{BOT}misses/").text
    causes = c.Causes(never_seen=150, evicted=300, changed_early=50)
    reuse = reused_within({2**15: 500, 2**17: 300}, never=200)
    count_for(small, c.Counts(causes=causes, tokens_by_capacity=reuse))

    shown = root.get(f"/api/v1{BOT}misses/").json()
    assert [(cause["name"], cause["share"]) for cause in shown["causes"][:3]] == [
        ("evicted", 0.6),
        ("never_seen", 0.3),
        ("changed_early", 0.1),
    ]
    curve = shown["curve"]
    assert curve["present"] == {"bytes": 4 * MIB, "hit_rate": pytest.approx(0.5)}
    assert curve["enough"] == {"bytes": 16 * MIB, "hit_rate": pytest.approx(0.8)}
    assert "context_cache.capacity: 16MiB" in curve["advice"]
    rates = [point["hit_rate"] for point in curve["points"]]
    assert rates == sorted(rates)
    page = root.get(f"{BOT}misses/").text
    assert 'id="cause-evicted">60.0%' in page
    assert "from 50% to 80%" in page
    assert f'href="{BOT}inspector/"' in page

    assert "Raise the context cache" not in page  # for no pod has evicted anything
    count_for(small, c.Counts(movement=c.Movement(host_evicted=300)))
    assert "Raise the context cache" in root.get(f"{BOT}misses/").text


@pytest.mark.parametrize(
    ("bound", "advice"), [(2**15, "suits"), (None, "Hardly any"), (2**14, "2 MiB a pod would have")]
)
def test_more_capacity_is_not_advised_where_it_would_not_help(root, small, bound, advice):
    count_for(small, c.Counts(tokens_by_capacity=reused_within({bound: 500}, never=500)))
    assert advice in root.get(f"/api/v1{BOT}misses/").json()["curve"]["advice"]
