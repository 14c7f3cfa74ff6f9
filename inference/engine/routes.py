"""What a pod adds to vLLM's HTTP server: the guard, and the two routes that routers read."""

import hashlib
from typing import Any

import msgspec
import psutil
from vllm.renderers.hf import resolve_chat_template, resolve_chat_template_content_format

from inference.engine.namespace import namespace
from inference.guard import App, Guard, Message, Receive, Send
from inference.index import POD_INFO_PATH, TOKENIZER_PATH, PodInfo
from inference.life import Life, unlink_shared_memory

# Only whether a request has tools decides which template it gets.
_SOME_TOOLS = [{"type": "function", "function": {"name": "any"}}]


class PodMiddleware:
    def __init__(self, app: App) -> None:
        self._engine_app = app
        self._life = Life.current()
        self._guarded = Guard(self._route, self._life.config.secret)
        self._answers: dict[str, bytes] = {}

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            # The engine is up by now, and the first request has yet to come.
            self._answers = _answers(self._life, scope["app"].state)
            unlink_shared_memory(psutil.Process().children(recursive=True))
        await self._guarded(scope, receive, send)

    async def _route(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or scope["path"] not in self._answers:
            await self._engine_app(scope, receive, send)
            return
        body = self._answers[scope["path"]]
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})


def _answers(life: Life, state: Any) -> dict[str, bytes]:
    model, cache = state.vllm_config.model_config, state.vllm_config.cache_config
    tokenizer = state.engine_client.renderer.get_tokenizer()
    exported = _export(tokenizer)
    template = resolve_chat_template(tokenizer, None, None, model_config=model)
    tool_template = resolve_chat_template(tokenizer, None, _SOME_TOOLS, model_config=model)
    info = PodInfo(
        incarnation=life.incarnation,
        namespace=namespace(life.config),
        block_size=cache.block_size,
        max_model_len=model.max_model_len,
        device_blocks=cache.num_gpu_blocks - 1,  # vLLM keeps one as a placeholder
        host_blocks=int(life.host_blocks_path.read_text()) if life.config.context_cache else 0,
        tokenizer_digest=hashlib.sha256(exported).hexdigest(),
        chat_template=template,
        tool_chat_template=None if tool_template == template else tool_template,
        content_format=resolve_chat_template_content_format(
            None, None, state.args.chat_template_content_format, tokenizer, model_config=model
        ),
        template_variables={
            **tokenizer.special_tokens_map,
            **(state.online_renderer.default_chat_template_kwargs or {}),
        },
    )
    return {POD_INFO_PATH: msgspec.json.encode(info), TOKENIZER_PATH: exported}


def _export(tokenizer: Any) -> bytes:
    """The tokenizer as transformers rebuilt it, which can differ from the model's own file."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        # Mistral's and other Python tokenizers have no such form. The pod still serves.
        return b"{}"
    exported = msgspec.json.decode(tokenizer.backend_tokenizer.to_str())
    # These two are left over from whichever call came last.
    return msgspec.json.encode(exported | {"truncation": None, "padding": None})
