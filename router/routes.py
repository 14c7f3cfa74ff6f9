"""The engine's routes that clients may reach. Each one that runs the model honours `cache_salt`."""

from dataclasses import dataclass

from router.errors import ANTHROPIC, OPENAI, RESPONSES, Dialect
from router.prompts.predictor import Form

CHAT_PATH = "/v1/chat/completions"
EMBEDDINGS_PATH = "/v1/embeddings"
_POOLING_PATHS = (
    *(EMBEDDINGS_PATH, "/classify", "/score", "/v1/score"),
    *("/rerank", "/v1/rerank", "/v2/rerank"),
)


@dataclass(frozen=True)
class Route:
    path: str
    dialect: Dialect
    form: Form | None  # how the body holds its prompt; None where nothing is generated
    pools: bool = False  # the model gives vectors or scores


ROUTES = {
    route.path: route
    for route in (
        Route(CHAT_PATH, OPENAI, "chat"),
        Route("/v1/completions", OPENAI, "completion"),
        Route("/v1/responses", RESPONSES, "responses"),
        Route("/v1/messages", ANTHROPIC, "messages"),
        Route("/v1/messages/count_tokens", ANTHROPIC, None),
        *(Route(path, OPENAI, None, pools=True) for path in _POOLING_PATHS),
        Route("/tokenize", OPENAI, None),
        Route("/detokenize", OPENAI, None),
    )
}
