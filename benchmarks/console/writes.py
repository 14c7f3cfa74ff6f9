"""The main changes, through the API and through pages."""

from benchmarks.console.calls import Caller
from benchmarks.console.site import API, HTMX, SERVICES, WORKSPACE
from console.wizard.steps import STEPS


def by_api(caller: Caller, name: str) -> None:
    def write(what: str, method: str, path: str, body: object = None) -> str:
        """Gives the id of what was made, if it has one."""
        reply = caller.time(f"write: {what}", method, API + path, json=body)
        return str(reply.json().get("id")) if reply.content else ""

    service, spec = f"{SERVICES}{name}/", {"name": name, "model": caller.site.access.model}
    write("dry run", "POST", f"{WORKSPACE}import/?dry_run=true", spec)
    write("deploy", "POST", SERVICES, spec)
    write("scale", "PATCH", service, {"replicas": 2})
    write("rollback", "POST", f"{service}revisions/1/rollback/")
    for action in ("restart", "stop", "start"):
        write(action, "POST", f"{service}{action}/")
    key = write("create a key", "POST", f"{service}keys/", {"tenant": "web"})
    write("revoke a key", "DELETE", f"{service}keys/{key}/")
    write("delete", "DELETE", service)
    token = write("create a token", "POST", "/tokens/", {"name": name})
    write("revoke a token", "DELETE", f"/tokens/{token}/")
    write("add a workspace", "POST", "/workspaces/", {"name": name})
    write("remove a workspace", "DELETE", f"/workspaces/{name}/")


def by_page(caller: Caller, name: str) -> None:
    draft = caller.time("begin", "GET", f"{WORKSPACE}deploy/llm/").headers["Location"]
    answers = {"name": name, "model": caller.site.access.model}
    caller.time("write: the wizard's check", "POST", draft, data=answers, headers=HTMX)
    caller.time("write: the wizard's next step", "POST", draft, "Location", data=answers)
    review = draft.replace(f"/{STEPS[0].slug}/", f"/{STEPS[-1].slug}/")
    caller.time("write: deploy, in the wizard", "POST", review, "Location", data={"go": "deploy"})
    forms = {"scale": {"replicas": "2"}, "restart": {}, "stop": {}, "start": {}, "delete": {}}
    for action, form in forms.items():
        route, path = f"write: {action}, on the page", f"{SERVICES}{name}/{action}/"
        caller.time(route, "POST", path, "HX-Redirect", data=form, headers=HTMX)
