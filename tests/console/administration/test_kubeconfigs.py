"""A region's kubeconfig: what is refused, and that it stays a secret."""

import base64
import json
import socket

import pytest
import yaml

from deployments.models import Region
from deployments.models.audit import AuditEntry
from deployments.runtimes.kubernetes import connection
from tests.support.fake_cluster import SERVER, TOKEN, kubeconfig
from tests.support.stored import everything_stored

pytestmark = pytest.mark.usefixtures("fake_cluster")

NEW = {"name": "cloud", "runtime": "kubernetes"}
PAGES = "/administration/regions/"


def pem(body):
    return base64.b64encode(f"-----BEGIN {body}-----\nAAAA\n-----END {body}-----".encode()).decode()


REFUSED = {
    "exec": (kubeconfig(user={"exec": {"command": "aws"}}), "runs a command"),
    "auth-provider": (kubeconfig(user={"auth-provider": {"name": "gcp"}}), "runs a command"),
    "token file": (kubeconfig(user={"tokenFile": "token"}), "reads a file"),
    "key file": (kubeconfig(user={"client-key": "client.key"}), "reads a file"),
    "certificate file": (kubeconfig(user={"client-certificate": "client.crt"}), "reads a file"),
    "authority file": (kubeconfig({"certificate-authority": "ca.crt"}), "--flatten"),
    "proxy": (kubeconfig({"proxy-url": "http://proxy.test"}), "through a proxy"),
    "unverified": (kubeconfig({"insecure-skip-tls-verify": True}), "anyone who answers"),
    "other name": (kubeconfig({"tls-server-name": "other.test"}), "another name"),
    "impersonation": (kubeconfig(user={"as": "admin"}), "another user"),
    "unknown field": (kubeconfig(user={"plugin": "new"}), "cannot use"),
    "plain http": (kubeconfig({"server": "http://cluster.test"}), "https://"),
    "password in server": (kubeconfig({"server": f"https://a:{TOKEN}@cluster.test"}), "https://"),
    "bad port": (kubeconfig({"server": "https://cluster.test:99999"}), "https://"),
    "bad host": (kubeconfig({"server": "https://a..test"}), "https://"),
    "no server": (kubeconfig({"server": None}), "https://"),
    "no credentials": (kubeconfig(user={"token": None}), "no token"),
    "redacted": (kubeconfig(user={"token": "REDACTED"}), "left out"),
    "broken token": (kubeconfig(user={"token": f"{TOKEN}\nrest"}), "one word"),
    "half a pair": (kubeconfig(user={"client-key-data": pem("KEY")}), "go together"),
    "locked key": (kubeconfig(user={"client-key-data": pem("ENCRYPTED KEY")}), "a password"),
    "not base64": (kubeconfig({"certificate-authority-data": "é"}), "damaged"),
    "no certificate": (kubeconfig({"certificate-authority-data": pem("CERTIFICATE")}), "damaged"),
    "lost context": (kubeconfig(context={"cluster": "gone"}), "which cluster"),
    "bad namespace": (kubeconfig(context={"namespace": "A b"}), "namespace"),
    "broken YAML": (f"clusters: []\ntoken: !{TOKEN} x", "line 2"),
    "a path": ("~/.kube/config", "not its path"),
    "none": (None, "runs in no cluster"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_kubeconfig_that_is_unsafe_or_damaged_is_refused_without_quoting_it(
    rest, case, monkeypatch
):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    text, reason = REFUSED[case]
    said = rest.refused("post", "regions/", NEW | {"kubeconfig": text})["kubeconfig"]
    assert reason in said
    assert TOKEN not in said
    assert Region.objects.count() == 1


def with_another_user_that_runs_a_command():
    document = yaml.safe_load(kubeconfig())
    document["users"].append({"name": "other", "user": {"exec": {"command": "aws"}}})
    return yaml.safe_dump(document)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + kubeconfig().replace("\n", "\r\n"),
        json.dumps(yaml.safe_load(kubeconfig()), indent="\t"),
        kubeconfig().replace("current-context: it", ""),
        kubeconfig({"insecure-skip-tls-verify": False, "extensions": [{"name": "minikube"}]}),
        with_another_user_that_runs_a_command(),
    ],
    ids=["Windows", "JSON", "only context", "harmless fields", "unused user"],
)
def test_a_kubeconfig_is_taken_as_people_save_it(rest, text):
    added = rest("post", "regions/", NEW | {"kubeconfig": text})
    assert (added["server"], added["capacity"]["trouble"]) == (SERVER, "")


def test_it_is_never_shown_logged_or_stored_as_it_is(rest, as_administrator, caplog):
    form = NEW | {"kubeconfig": kubeconfig()}
    refused = as_administrator.post(f"{PAGES}new/", form | {"name": "no name!"})
    assert "Use up to 40" in refused.text
    seen = [refused.text, as_administrator.post(f"{PAGES}new/", form, follow=True).text]
    seen.append(rest("patch", "regions/cloud/", {"kubeconfig": kubeconfig()}))
    seen += [rest("get", path) for path in ("regions/", "regions/cloud/check/", "audit/")]
    seen += [as_administrator.get(PAGES + page).text for page in ("", "cloud/edit/")]

    assert AuditEntry.objects.latest("pk").detail == f"a new kubeconfig, for {SERVER}"
    assert TOKEN not in f"{seen} {everything_stored()} {caplog.text}"


def test_saving_the_form_without_one_keeps_the_present_one(cluster, as_administrator):
    before = Region.objects.get(name="cloud").encrypted_kubeconfig
    as_administrator.post(f"{PAGES}cloud/edit/", {"title": "Cloud", "kubeconfig": " \r\n"})
    after = Region.objects.get(name="cloud")
    assert (after.title, after.encrypted_kubeconfig) == ("Cloud", before)


def test_a_console_in_a_pod_needs_none(rest, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "cluster.test")
    rest("post", "regions/", NEW)
    assert connection.is_in_cluster(Region.objects.get(name="cloud"))


def test_one_that_another_secret_key_encrypted_is_asked_for_again(cluster, rest):
    Region.objects.filter(name="cloud").update(encrypted_kubeconfig="of another home")
    assert "Give it again" in rest("get", "regions/cloud/")["capacity"]["trouble"]
    mended = rest("patch", "regions/cloud/", {"kubeconfig": kubeconfig()})
    assert mended["capacity"]["trouble"] == ""


def test_the_consoles_own_proxy_is_not_used(rest, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("NO_PROXY", "no_proxy", "https_proxy"):
            monkeypatch.delenv(name, raising=False)
        text = kubeconfig({"server": f"https://127.0.0.1:{closed.getsockname()[1]}"})
        added = rest("post", "regions/", NEW | {"kubeconfig": text})
        assert "Connection refused" in added["capacity"]["trouble"]
