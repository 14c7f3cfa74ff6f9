"""Where two requests part, what that costs, and what to do about it."""

import msgspec

from deployments.errors import Conflict, FieldErrors, Refused
from deployments.models import Service
from deployments.prompts import advice, pasted, serving
from router.client import PairRefused, RouterUnreachable
from router.insight.config import Comparison, Pair


class Inspection(Comparison, frozen=True, kw_only=True):
    finding: str
    advice: str

    @property
    def computed_tokens(self) -> int:
        return self.second_tokens - self.reusable_tokens

    @property
    def is_wasteful(self) -> bool:
        return self.cause not in (*advice.NOTHING_LOST, "unrelated")


def why_not(service: Service) -> str:
    """Empty if the service has prefixes to share."""
    if reason := serving.why_no_prompts(service):
        return reason
    return "" if service.has_context_cache else "The context cache is off."


def inspect(service: Service, first: object, second: object) -> Inspection:
    """Each request is a body, or text as it was pasted."""
    if reason := why_not(service):
        raise Conflict(reason)
    one, other = _requests({"first": first, "second": second}, service.model.chats)
    pair = Pair(path=_shared_path(one, other), first=one.as_json(), second=other.as_json())
    comparison = _compare(service, pair)
    tools_differ = (one.body.get("tools") or None) != (other.body.get("tools") or None)
    finding, remedy = advice.about(comparison, tools_differ)
    return Inspection(**msgspec.structs.asdict(comparison), finding=finding, advice=remedy)


def _requests(given: dict[str, object], chats: bool) -> list[pasted.Request]:
    found: list[pasted.Request | str] = []
    errors: FieldErrors = {}
    for field, each in given.items():
        try:
            found.append(pasted.read(each))
        except ValueError as error:
            errors[field] = [str(error)]
    if errors:
        raise Refused(errors)
    paths = (each.path for each in found if isinstance(each, pasted.Request))
    path = next(paths, pasted.CHAT if chats else pasted.COMPLETIONS)
    return [pasted.of_text(each, path) if isinstance(each, str) else each for each in found]


def _shared_path(first: pasted.Request, second: pasted.Request) -> str:
    # A plain chat looks the same in OpenAI's form and in Anthropic's.
    if {first.path, second.path} == {pasted.CHAT, pasted.MESSAGES}:
        return pasted.MESSAGES
    if first.path != second.path:
        message = f"This is for {second.path}, and the first for {first.path}. Give two of a kind."
        raise Refused.field("second", message)
    return first.path


def _compare(service: Service, pair: Pair) -> Comparison:
    for router in serving.require_routers(service):
        try:
            return router.inspect(pair)
        except RouterUnreachable:
            continue
        except PairRefused as refusal:
            if refusal.field in ("first", "second"):
                raise Refused.field(refusal.field, str(refusal)) from None
            raise Conflict(str(refusal)) from None
    raise Conflict(serving.NO_ANSWER)
