"""A cluster's API as far as regions read it, with nodes that the real test cluster cannot have."""

import json
import threading

import httpx2
import pytest
import yaml

from deployments.runtimes.kubernetes import survey

SERVER, TOKEN = "https://cluster.test:6443", "the-secret-token-of-the-region"


def kubeconfig(cluster=None, user=None, context=None):
    """As kubectl writes one. The arguments add fields, or with None take them away."""

    def entry(kind, fields):
        return [{"name": "it", kind: {k: v for k, v in fields.items() if v is not None}}]

    return yaml.safe_dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": entry("cluster", {"server": SERVER, **(cluster or {})}),
            "users": entry("user", {"token": TOKEN, **(user or {})}),
            "contexts": entry("context", {"cluster": "it", "user": "it", **(context or {})}),
            "current-context": "it",
        }
    )


class FakeCluster:
    def __init__(self):
        self.nodes, self.pods, self.storage_classes = [], [], []
        self.version = "v1.34.3"
        self.denied = set()  # of (verb, resource, namespace)
        self.before_answering = lambda: None

    def add_node(self, name, memory="32Gi", cpu="8", gpus=0, labels=None, **spec):
        allocatable = {"memory": memory, "cpu": cpu, "nvidia.com/gpu": str(gpus)}
        metadata = {"name": name, "labels": labels or {}}
        self.nodes.append(
            {"metadata": metadata, "spec": spec, "status": {"allocatable": allocatable}}
        )
        self.forget()

    def add_pod(self, node, requests, namespace="elsewhere", service=None):
        labels = {survey.WORKSPACE_LABEL: "team", survey.SERVICE_LABEL: service} if service else {}
        container = {"name": "main", "resources": {"requests": requests}}
        self.pods.append(
            {
                "metadata": {"name": "pod", "namespace": namespace, "labels": labels},
                "spec": {"nodeName": node, "containers": [container]},
            }
        )
        self.forget()

    def forget(self):
        """What was read of it."""
        survey._surveyors.clear()

    def answer(self, request):
        self.before_answering()
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return _refusal(401)
        match request.url.path.split("/")[-1]:
            case "version":
                reply = {"gitVersion": self.version}
            case "selfsubjectreviews":
                reply = {"status": {"userInfo": {"username": "system:serviceaccount:ops:keepwarm"}}}
            case "selfsubjectaccessreviews":
                asked = json.loads(request.read())["spec"]["resourceAttributes"]
                wish = asked["verb"], asked["resource"], asked.get("namespace")
                reply = {"spec": {}, "status": {"allowed": wish not in self.denied}}
            case "secrets":
                reply = {}
            case "nodes" | "pods" | "storageclasses" as kind:
                if ("list", kind, None) in self.denied:
                    return _refusal(403)
                items = {"nodes": self.nodes, "pods": self.pods}.get(kind, self.storage_classes)
                reply = {"metadata": {}, "items": items}
            case _:
                return _refusal(404)
        return httpx2.Response(200, json=reply)


def _refusal(code):
    return httpx2.Response(code, json={"kind": "Status", "code": code, "message": f"No ({code})"})


@pytest.fixture
def fake_cluster(monkeypatch):
    cluster, send = FakeCluster(), httpx2.HTTPTransport.handle_request

    def handle(transport, request):
        is_ours = str(request.url).startswith(SERVER)
        return cluster.answer(request) if is_ours else send(transport, request)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", handle)
    monkeypatch.setattr(survey, "_PATIENCE_SECONDS", 60)  # for a busy machine
    yield cluster
    for thread in threading.enumerate():
        if thread.name == "survey":
            thread.join()
