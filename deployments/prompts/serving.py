"""Whether a service can be tried, and through which router."""

from deployments.errors import Conflict
from deployments.models import Intent, Role, Service, Status
from deployments.runtimes.registry import url_of
from router.client import RouterClient

NO_ANSWER = "The router does not answer. See its log, or try again in a moment."


def routers(service: Service) -> list[RouterClient]:
    """Those that are up, if an inference pod is too."""
    if service.intent != Intent.RUN:
        return []
    up = service.pods.filter(status=Status.RUNNING, retiring_since=None)
    pods = sorted(up, key=lambda pod: pod.silent_since is not None)
    if not any(pod.role == Role.INFERENCE for pod in pods):
        return []
    return [RouterClient(url_of(pod), service.secret) for pod in pods if pod.role == Role.ROUTER]


def require_routers(service: Service) -> list[RouterClient]:
    if not (found := routers(service)):
        advice = "Wait until a pod is ready." if service.intent == Intent.RUN else "Start it first."
        raise Conflict(f"{service.name} is {service.status}, and cannot answer. {advice}")
    return found


def why_no_prompts(service: Service) -> str:
    """Empty if the model generates."""
    if service.model.task == "generate":
        return ""
    job = "turns texts into vectors" if service.model.task == "embed" else "gives texts scores"
    return f"This model {job}. It writes no answers, and has no context cache."
