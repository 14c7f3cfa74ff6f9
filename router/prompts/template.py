"""Renders a pod's chat template to the text that the engine gets from it.

The template comes with the model and is not trusted. MiniJinja gives it no files and no Python
internals, and fuel bounds its running time.
"""

import json
import re
from collections.abc import Iterable, Sized
from datetime import datetime
from typing import Any

from minijinja import Environment, TemplateError

from inference.index import PodInfo
from router.prompts.chat import MEDIA, Message, conversation, fold_developers, tool_list

FUEL = 10_000_000

# Marks the answer for training, and renders as its body.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})")
_CONTINUE = "keepwarm:continue:5f1c"
_UNSET = (None, "auto")


class ChatTemplate:
    def __init__(self, info: PodInfo) -> None:
        sources = {
            "chat": info.chat_template,
            "tools": info.tool_chat_template or info.chat_template,
        }
        self._sources = {
            name: _GENERATION_TAG.sub(r"\1with\2", source)
            for name, source in sources.items()
            if source
        }
        self._as_parts = info.content_format == "openai"
        self._variables = {"tools": None, "documents": None} | info.template_variables
        self._environment = Environment(
            templates=self._sources,
            filters={"tojson": _to_json},
            # By MiniJinja's own tests none is iterable and text is no sequence, unlike by Jinja's.
            tests={
                "iterable": lambda value: isinstance(value, Iterable),
                "sequence": lambda value: isinstance(value, Sized),
            },
            globals={"raise_exception": _reject, "strftime_now": _strftime_now},
            trim_blocks=True,
            lstrip_blocks=True,
            fuel=FUEL,
            debug=False,
        )
        late_system = ("system", "user", "system", "user")
        self.needs_system_first = not all(self._try(name, late_system) for name in sources)

    def sample(self) -> str:
        return self._try("chat", ("user", "assistant") * 4 + ("user",))

    def render(self, chat: dict[str, Any]) -> tuple[str, str | None]:
        """The text up to the first media and, if there is any, the text after it."""
        variables = self._variables | _options(chat)
        name = "chat" if variables["tools"] is None else "tools"
        messages, has_developer, has_media = conversation(chat["messages"], self._as_parts)
        if has_developer and not re.search(r"""(["'])developer\1""", self._sources[name]):
            messages = fold_developers(messages)
        continues = variables.pop("continue_final_message", False)
        if continues:
            messages[-1] = _marked(messages[-1])
        text = self._environment.render_template(name, **variables, messages=messages)
        if continues:
            text, mark, rest = text.rpartition(_CONTINUE)
            if not mark:
                raise ValueError("The template drops the message that is to be continued.")
            if not rest.startswith(" "):  # the template trims messages
                text = text.rstrip()
        if not has_media:
            return text, None
        cut = text.index(MEDIA)
        return text[:cut], text[cut:]

    def _try(self, name: str, roles: tuple[str, ...]) -> str:
        messages, _, _ = conversation([{"role": r, "content": "t"} for r in roles], self._as_parts)
        try:
            return self._environment.render_template(name, **self._variables, messages=messages)
        except TemplateError, ValueError, TypeError:
            return ""


def _options(chat: dict[str, Any]) -> dict[str, Any]:
    """The request's own fields win over `chat_template_kwargs`, but for `tools`."""
    given = chat.get("chat_template_kwargs") or {}
    options = {"tools": tool_list(chat.get("tools"))}
    options |= {name: value for name, value in given.items() if value not in _UNSET}
    options["add_generation_prompt"] = chat.get("add_generation_prompt", True)
    for name in ("continue_final_message", "documents", "reasoning_effort"):
        if chat.get(name) is not None:
            options[name] = chat[name]
    if chat.get("reasoning_effort") and "enable_thinking" not in given:
        options["enable_thinking"] = chat["reasoning_effort"] != "none"
    return options


def _marked(message: Message) -> Message:
    content, mark = message["content"], _CONTINUE + " "
    if isinstance(content, str):
        return message | {"content": content + mark}
    *parts, last = content
    return message | {"content": [*parts, last | {"text": last["text"] + mark}]}


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value,
        ensure_ascii=ensure_ascii,
        indent=indent,
        separators=separators,
        sort_keys=sort_keys,
        default=lambda figure: figure.number,
    )


def _reject(message: str) -> None:
    raise ValueError(message)


def _strftime_now(pattern: str) -> str:
    return datetime.now().strftime(pattern)
