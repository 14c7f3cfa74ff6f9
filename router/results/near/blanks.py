"""Takes out of a chat what may differ in a near match. All the rest must be identical."""

import base64
from typing import Any

Message = dict[str, Any]

MOST_IMAGES = 8
_BLANK = 0  # which no valid request has in these places


def without_last_text(messages: list[Message]) -> tuple[list[Message], str] | None:
    """None unless the chat ends with a user's message that has one text."""
    *earlier, last = messages
    content = last.get("content")
    if last.get("role") != "user":
        return None
    if type(content) is str:
        return [*earlier, last | {"content": _BLANK}], content
    texts = [part for part in content or () if part.get("type") == "text"]
    if len(texts) != 1 or type(text := texts[0].get("text")) is not str:
        return None
    parts = [part | {"text": _BLANK} if part is texts[0] else part for part in content or ()]
    return [*earlier, last | {"content": parts}], text


def without_images(messages: list[Message]) -> tuple[list[Message], list[str]]:
    """The images are in base64."""
    images: list[str] = []

    def blanked(part: dict[str, Any]) -> dict[str, Any]:
        if part.get("type") == "image_url" and type(given := part["image_url"]) is dict:
            head, _, data = given["url"].partition(",")
            if head.endswith(";base64"):
                images.append(data)
                return part | {"image_url": given | {"url": _BLANK}}
        elif part.get("type") == "image" and part["source"].get("type") == "base64":
            images.append(part["source"]["data"])
            return part | {"source": _BLANK}
        return part

    rest = [
        each | {"content": [*map(blanked, parts)]}
        if type(parts := each.get("content")) is list
        else each
        for each in messages
    ]
    return (rest, images) if len(images) <= MOST_IMAGES else (messages, [])


def image_bytes(image: str) -> bytes:
    """Raises ValueError."""
    return base64.b64decode(image, validate=True)
