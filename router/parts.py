"""The content parts of a request, and the media that they point to."""

from collections.abc import Iterator
from typing import Any

# Where the routes take messages, or things with `content` like a message's.
_HOLDER_FIELDS = frozenset(
    {"messages", "input", "query", "queries", "documents", "items"}
    | {"text_1", "text_2", "data_1", "data_2"}
)
_URL_FIELDS = ("image_url", "audio_url", "video_url", "file_url")


def content_parts(body: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """In no particular order."""
    holders = [body[field] for field in _HOLDER_FIELDS.intersection(body)]
    for holder in holders:  # grows: a batch holds chats, and a tool result is a part with parts
        if type(holder) is list:
            holders += [each for each in holder if type(each) in (dict, list)]
        elif type(holder) is dict:
            for parts in (holder.get("content"), holder.get("output")):
                if type(parts) is list:
                    for part in parts:
                        if type(part) is dict:
                            yield part
                            holders.append(part)


def remote_urls(part: dict[str, Any]) -> Iterator[object]:
    """Whatever stands where a URL should, unless it is a data: URL."""
    urls = [part.get(field) for field in _URL_FIELDS]
    if isinstance(source := part.get("source"), dict) and source.get("type") == "url":
        urls.append(source)
    for given in urls:
        url = given.get("url") if isinstance(given, dict) else given
        if url is not None and not (isinstance(url, str) and url[:5].lower() == "data:"):
            yield url
