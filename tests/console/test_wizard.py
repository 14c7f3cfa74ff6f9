import json
import shlex
from pathlib import Path

import pytest
import yaml

from deployments.models import CatalogueEntry, Service, Template, Workspace
from deployments.spec import parse_spec

LIVE = {"HX-Request": "true"}


class Wizard:
    def __init__(self, client, start="/workspaces/default/deploy/llm/"):
        self.client, self.base = client, client.get(start).url.removesuffix("model/")

    def open(self, step):
        return self.client.get(f"{self.base}{step}/")

    def type(self, step, values):
        return self.client.post(f"{self.base}{step}/", values, headers=LIVE)

    def press(self, step, go, values=None):
        return self.client.post(f"{self.base}{step}/", {**(values or {}), "go": go}, follow=True)


@pytest.fixture
def wizard(signed_in, model):
    wizard = Wizard(signed_in)
    wizard.type("model", {"name": "bot", "model": "other", "other_model": model})
    return wizard


def test_model_name_and_deploy_suffice_and_the_first_key_is_shown_once(wizard):
    page = wizard.press("model", "deploy")
    service = Service.objects.get()
    assert page.context["key"] in page.context["curl"]
    assert service.endpoint in page.context["curl"]

    again = wizard.press("model", "deploy")
    assert "key" not in again.context
    assert Service.objects.count() == service.keys.count() == 1


def test_someone_who_has_since_become_a_viewer_gets_no_first_key(wizard, workspace):
    url = wizard.client.post(f"{wizard.base}model/", {"go": "deploy"}).url
    workspace.memberships.update(role="viewer")
    assert "key" not in wizard.client.get(url).context
    assert not Service.objects.get().keys.exists()


def test_every_answer_reaches_the_spec_and_review_shows_the_same_request(wizard):
    wizard.press("resources", "next", {"replicas": " 2 ", "cores_per_pod": "1"})
    wizard.press("engine", "next", {"engine.max_model_len": "1024", "engine.args": "--seed '7'"})
    cache = {
        "context_cache.enabled": "on",
        "context_cache.capacity": "1 GiB",
        "redis.memory": "64m",
    }
    wizard.press("cache", "next", cache | {"router.media_domains": "a.example\r\nb.example"})
    review = wizard.press("network", "next", {"network.public": "on"}).context
    wizard.press("review", "deploy")

    spec = Service.objects.get().spec
    assert (spec.replicas, spec.engine.args, spec.network.public) == (2, ("--seed", "7"), True)
    assert spec.router.media_domains == ("a.example", "b.example")
    assert parse_spec(yaml.safe_load(review["yaml"])) == spec
    assert parse_spec(json.loads(shlex.split(review["curl"])[-1])) == spec


def test_choices_are_kept_through_a_reload_even_when_wrong(wizard):
    wizard.type("engine", {"engine.device_cache": '"><script>', "engine.args": "--seed 'open"})
    page = wizard.open("engine").text
    assert 'value="&quot;&gt;&lt;script&gt;"' in page
    assert "a number and a unit" in page
    assert "No closing quotation" in page
    assert 'value="bot"' in wizard.open("model").text


def test_deploy_leads_to_the_first_step_with_a_fault(signed_in, model):
    wizard = Wizard(signed_in)
    page = wizard.press("review", "deploy")
    assert page.context["step"].slug == "model"
    assert page.context["fields"]["name"].errors
    assert page.context["fields"]["model"].errors

    wizard.type("model", {"name": "bot", "model": "other", "other_model": model})
    wizard.type("cache", {"context_cache.enabled": "on", "context_cache.capacity": "1TiB"})
    assert wizard.press("review", "deploy").context["step"].slug == "cache"
    assert not Service.objects.exists()

    wizard.press("cache", "nearest", {"context_cache.enabled": "on"})
    wizard.press("review", "deploy")
    assert Service.objects.get().sizing.context_cache > 0


def test_with_the_switch_off_the_caches_settings_do_not_count(wizard):
    wizard.press("cache", "deploy", {"context_cache.capacity": "nonsense"})
    assert Service.objects.get().sizing.context_cache == 0


def test_a_gated_catalogue_model_still_shows_whether_it_would_fit(signed_in, hub):
    name = "meta-llama/Llama-3.3-70B-Instruct"
    hub.publish(name)
    hub.gated.add(name)
    shown = Wizard(signed_in).type("model", {"model": name}).text
    assert "is gated" in shown
    assert "Does not fit" in shown


def test_another_vpc_brings_its_own_vswitches_and_security_groups(wizard, workspace):
    vpc = workspace.region.vpcs.create(name="lab", cidr="127.9.0.0/16")
    vpc.vswitches.create(name="bench", cidr="127.9.1.0/24")
    vpc.security_groups.create(name="closed")
    shown = wizard.type("network", {"network.vpc": "lab", "network.vswitch": "default"}).text
    assert "bench (127.9.1.0/24)" in shown
    assert "closed (admits no one)" in shown
    wizard.press("review", "deploy")
    assert Service.objects.get().address.startswith("127.9.1.")


def test_an_edit_says_how_it_will_roll_and_leaves_other_changes_alone(signed_in, service):
    wizard = Wizard(signed_in, "/workspaces/default/services/bot/edit/")
    wizard.type("cache", {"context_cache.enabled": "on", "router.max_retries": "1"})
    assert "restarts no inference pod" in wizard.open("review").text
    signed_in.post("/workspaces/default/services/bot/scale/", {"replicas": "2"})
    wizard.type("cache", {"context_cache.enabled": "on", "context_cache.capacity": "1GiB"})
    assert "no request fails" in wizard.open("review").text
    wizard.type("cache", {"context_cache.enabled": "on", "context_cache.capacity": "4GiB"})
    assert "one at a time" in wizard.open("review").text

    wizard.press("review", "deploy")
    spec = Service.objects.get().spec
    assert (spec.replicas, spec.router.max_retries) == (2, 1)


def test_the_result_caches_answers_reach_the_spec_and_outlast_an_edit(wizard, signed_in):
    typed = {
        **{"enabled": "on", "match": "normalized", "ttl": "2 hours", "sampled_ttl": "5m"},
        **{"sensitive_kinds": ["phone", "email"], "sensitive_fields": "card holder\r\n"},
        **{"sensitive_patterns": " ID \\d+ \r\n\r\nit's", "sensitive_action": "mask"},
        **{"shards": "3", "disk": "0", "consistency": "strong", "redis_timeout_ms": "4"},
    }
    form = {f"result_cache.{name}": text for name, text in typed.items()}
    review = wizard.press("results", "review", form)
    assert "Normalized matching; kept for 2h, or 5m if sampled; 3 shards" in review.text
    wizard.press("review", "deploy")
    cache = Service.objects.get().spec.result_cache
    assert cache.sensitive_patterns == (" ID \\d+ ", "it's")
    assert (cache.sensitive_kinds, cache.sensitive_fields) == (("email", "phone"), ("card holder",))
    assert (cache.disk, cache.redis_timeout_ms, cache.consistency) == (0, 4, "strong")

    edit = Wizard(signed_in, "/workspaces/default/services/bot/edit/")
    shown = edit.open("results").context["fields"]
    form = {field.question.path: field.value for field in shown.values()}
    edit.press("results", "deploy", form | {"result_cache.sensitive_kinds": ["email"]})
    assert Service.objects.get().spec.result_cache == cache.model_copy(
        update={"sensitive_kinds": ("email",)}
    )


def test_a_bad_pattern_is_named_and_a_hidden_field_does_not_count(wizard):
    form = {"result_cache.enabled": "on", "result_cache.similarity": "nonsense"}
    page = wizard.press("results", "next", form | {"result_cache.sensitive_patterns": "(?=a)b"})
    faulty = [key for key, field in page.context["fields"].items() if field.errors]
    assert faulty == ["result_cache_sensitive_patterns"]
    assert "no look-around" in page.text


@pytest.mark.parametrize(
    ("architecture", "folder", "route"),
    [
        ("BertModel", "vectors", "/v1/embeddings"),
        ("BertForSequenceClassification", "moods", ":18080/classify"),
        ("BertForSequenceClassification", "reranker", "/v1/rerank"),
    ],
    ids=range(3),
)
def test_a_model_that_generates_nothing_gets_its_own_step_and_example(
    signed_in, model, architecture, folder, route
):
    path = Path(model).rename(Path(model).with_name(folder))
    config = json.loads((path / "config.json").read_text())
    (path / "config.json").write_text(json.dumps(config | {"architectures": [architecture]}))
    wizard = Wizard(signed_in)
    wizard.type("model", {"name": "bot", "model": "other", "other_model": str(path)})
    page = wizard.open("cache").text
    assert "Router replicas" in page
    assert "Context cache capacity" not in page
    assert "sampled" not in wizard.open("results").text
    assert route in wizard.press("review", "deploy").context["curl"]


def test_an_administrators_model_is_offered_first_and_a_removed_one_is_not(signed_in, model):
    CatalogueEntry.objects.create(name="house", model=model, family="Ours")
    CatalogueEntry.objects.create(name="Qwen3-4B", model="Qwen/Qwen3-4B", removed=True)
    wizard = Wizard(signed_in)
    page = wizard.open("model")
    assert page.context["catalogue"][0][0] == "Ours"
    assert "Qwen/Qwen3-4B" not in page.text
    wizard.press("model", "deploy", {"name": "bot", "model": model})
    assert Service.objects.get().spec.model == model


def test_a_template_fills_in_the_answers_that_no_one_has_typed(wizard):
    spec = {"replicas": 2, "engine": {"max_model_len": 512, "max_num_seqs": 8}}
    Template.objects.create(name="pair", spec=spec | {"router": {"max_retries": 5}})
    assert 'value="pair"' in wizard.open("resources").text
    wizard.type("cache", {"context_cache.enabled": "on", "router.max_retries": "1"})

    stale = {"shown_template": "single-machine", "template": "pair", "replicas": "1"}
    assert wizard.type("resources", stale).context["fields"]["replicas"].value == "2"
    wizard.press("resources", "next", stale)  # before the page had shown the template's values
    assert wizard.open("engine").context["fields"]["engine_max_num_seqs"].value == "8"
    review = wizard.press("engine", "review", {"engine.max_num_seqs": ""}).context
    assert yaml.safe_load(review["yaml"])["template"] == "pair"
    wizard.press("review", "deploy")

    spec = Service.objects.get().spec
    assert (spec.replicas, spec.engine.max_model_len) == (2, 512)
    assert (spec.engine.max_num_seqs, spec.router.max_retries) == (None, 1)


def test_leaving_a_template_takes_its_values_away_again(wizard):
    Template.objects.create(name="pair", spec={"replicas": 2})
    wizard.type("resources", {"shown_template": "single-machine", "template": "pair"})
    back = {"shown_template": "pair", "template": "single-machine", "replicas": "2"}
    wizard.press("resources", "deploy", back)
    assert Service.objects.get().spec.replicas == 1


def test_the_check_shows_the_quota_and_the_setting_that_keeps_to_it(wizard):
    Workspace.objects.update(max_pods=2)
    shown = wizard.type("resources", {"replicas": "3"}).text
    assert "3 of 2" in shown
    assert "Does not fit" in shown
    assert "2 of 2" in wizard.press("resources", "nearest", {"replicas": "3"}).text
