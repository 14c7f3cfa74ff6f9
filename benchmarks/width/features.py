"""The console's features that take an input or ask a running service, by page and by REST.

`bin/bench console` has the others, among many services.
"""

import json
from collections.abc import Iterator
from functools import partial

import yaml

from benchmarks.console.calls import Caller, Errand
from benchmarks.console.site import API, SERVICES, WORKSPACE, Site
from benchmarks.install import Install
from benchmarks.width import inputs
from benchmarks.width.figures import Figure
from benchmarks.width.inputs import LARGE, SERVICE, SIZES, SMALL, Size

_SERVICE = f"{SERVICES}{SERVICE}/"
_GROUPS = "/regions/local/vpcs/default/security-groups/"
_AIM, _LARGE_AIM = 0.1, 0.3
_LOG_BYTES = 8 * 2**20


def measure(install: Install, rounds: int) -> Iterator[Figure]:
    site = Site.of(install.environment)
    for log in install.home.glob(f"services/*/{SERVICE}-1/output.log"):
        with log.open("a") as file:
            file.write(inputs.MANUAL * (_LOG_BYTES // len(inputs.MANUAL)))
    routes = [route for route, paths in site.access.reads.items() if _SERVICE in paths[0]]
    sized = (_import, _inspect, _chat, _security_group)
    errands: list[Errand] = [partial(errand, size=size) for errand in sized for size in SIZES]
    caller = Caller(site, routes, [*errands, _keys, _invalidate])
    for name, samples in caller.measure(rounds).items():
        door = "REST" if name.startswith("api-") else "Pages"
        if name.endswith(LARGE.name):
            yield Figure.timed(f"{door}, large input", name, samples.seconds, _LARGE_AIM)
        else:
            yield Figure.timed(door, name, samples.seconds, _AIM)


def _import(caller: Caller, name: str, size: Size) -> None:
    """The large spec has as many of everything as is allowed."""
    spec: dict[str, object] = {"name": name, "model": caller.site.access.model}
    if size is LARGE:
        spec["router"] = {"media_domains": [f"{name}-{n}.example.com" for n in range(64)]}
        spec["result_cache"] = {
            "enabled": True,
            "sensitive_patterns": [rf"{name}-{n}-[A-Z]{{2}}\d{{6,12}}" for n in range(32)],
            "sensitive_fields": [f"field_{n}" for n in range(64)],
        }
    text, path = yaml.safe_dump(spec), f"{WORKSPACE}import/"
    caller.time(f"import, {size.name}", "POST", path, 'name="apply"', data={"text": text})
    as_yaml = {"Content-Type": "application/yaml"}
    dry_run = f"{API}{path}?dry_run=true"
    caller.time(f"api-import, {size.name}", "POST", dry_run, content=text, headers=as_yaml)


def _inspect(caller: Caller, _: str, size: Size) -> None:
    def pair() -> dict[str, str]:
        """They part half way."""
        body = inputs.chat(size)
        first = json.dumps(body, indent=2)
        body["messages"][size.passages // 2]["content"] += inputs.question()
        return {"first": first, "second": json.dumps(body, indent=2)}

    caller.time(
        f"inspector, {size.name}", "POST", f"{_SERVICE}inspector/", 'id="verdict"', data=pair()
    )
    caller.time(f"api-inspect, {size.name}", "POST", f"{API}{_SERVICE}inspect/", json=pair())


def _chat(caller: Caller, _: str, size: Size) -> None:
    """The page makes this call too. The stand-in's own time is in it."""
    path, done = f"{API}{_SERVICE}playground/", "event: done"
    if size is SMALL:
        cases = {"": (SMALL, SMALL)}
    else:
        cases = {" with a long chat": (LARGE, SMALL), " with a long answer": (SMALL, LARGE)}
    for case, (asked, answered) in cases.items():
        body = {"messages": inputs.turns(asked), "max_tokens": answered.answer_tokens}
        caller.time(f"api-playground{case}, {size.name}", "POST", path, done, json=body)


def _security_group(caller: Caller, name: str, size: Size) -> None:
    """The call returns once the router has the rules."""

    def sources(network: int) -> list[str]:
        second, count = int(name.rpartition("-")[2]) % 128 + network, size.passages * 5
        return ["machine", "vpc", *(f"10.{second}.{n // 8}.{n % 8 * 32}/28" for n in range(count))]

    body = {"sources": sources(0)}
    caller.time(f"api-security-group, {size.name}", "PATCH", f"{API}{_GROUPS}default/", json=body)
    form = {"name": "default", "sources": "\n".join(sources(128))}
    page = f"/administration{_GROUPS}default/edit/"
    caller.time(f"security-group, {size.name}", "POST", page, "Location", data=form)


def _keys(caller: Caller, name: str) -> None:
    path, tenant = f"{_SERVICE}keys/", {"tenant": name}
    key = caller.time("api-key-create", "POST", API + path, json=tenant).json()["id"]
    caller.time("api-key-revoke", "DELETE", f"{API}{path}{key}/")
    caller.time("key-create", "POST", path, "Authorization", data=tenant)


def _invalidate(caller: Caller, name: str) -> None:
    path, tag = f"{_SERVICE}result-cache/invalidate/", {"tag": name}
    caller.time("api-invalidate", "POST", API + path, json=tag)
    caller.time("invalidate", "POST", path, "Location", data=tag)
