"""The engine's routes that clients may reach. Each one that runs the model honours `cache_salt`."""

from dataclasses import dataclass

from router.errors import ANTHROPIC, OPENAI, RESPONSES, Dialect
from router.prompts.predictor import Form


@dataclass(frozen=True)
class Route:
    path: str
    dialect: Dialect
    form: Form | None  # how the body holds its prompt; None where the model does not run


ROUTES = {
    route.path: route
    for route in (
        Route("/v1/chat/completions", OPENAI, "chat"),
        Route("/v1/completions", OPENAI, "completion"),
        Route("/v1/responses", RESPONSES, "responses"),
        Route("/v1/messages", ANTHROPIC, "messages"),
        Route("/v1/messages/count_tokens", ANTHROPIC, None),
        Route("/tokenize", OPENAI, None),
        Route("/detokenize", OPENAI, None),
    )
}
