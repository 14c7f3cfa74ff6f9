"""A service's model names, with the fields that OpenAI's and Anthropic's clients each expect.

A pod's own answer would show the folder that its weights lie in.
"""

from datetime import UTC, datetime
from urllib.parse import unquote

import msgspec

from router.config import Snapshot
from router.errors import Refusal

MODELS_PATH = "/v1/models"


def describe_models(path: str, snapshot: Snapshot, created: int) -> bytes:
    """All of them, or the one that the path names."""
    names = snapshot.model_names

    def model(name: str) -> dict[str, object]:
        openai = {"id": name, "object": "model", "created": created, "owned_by": snapshot.service}
        created_at = datetime.fromtimestamp(created, UTC)
        return {**openai, "type": "model", "display_name": name, "created_at": created_at}

    if name := unquote(path.removeprefix(MODELS_PATH).strip("/")):
        check_model(name, snapshot)
        return msgspec.json.encode(model(name))
    page = {"has_more": False, "first_id": names[0], "last_id": names[-1]}
    return msgspec.json.encode({"object": "list", "data": [*map(model, names)], **page})


def check_model(name: object, snapshot: Snapshot) -> None:
    if name not in snapshot.model_names:
        names = " or ".join(snapshot.model_names)
        raise Refusal(404, f"This service does not have that model. Ask for {names}.")
