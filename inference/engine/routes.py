"""What a pod adds to vLLM's HTTP server: the guard, the routes that routers read, and hand-off."""

import asyncio
import hashlib
from typing import Any

import msgspec
import psutil
from prometheus_client import REGISTRY
from starlette.requests import Request
from starlette.responses import Response
from vllm.renderers.hf import resolve_chat_template, resolve_chat_template_content_format

from inference.departure import Departure
from inference.engine import images
from inference.engine.hand_offs import hand_off
from inference.engine.namespace import namespace
from inference.guard import App, Guard, Message, Receive, Send
from inference.index import INHERIT_PATH, POD_INFO_PATH, TOKENIZER_PATH, Bequest, PodInfo
from inference.life import Life, unlink_shared_memory
from inference.stalls import LOOK_SECONDS, StallWatch
from inference.tally import Tally, TallyCollector

# Only whether a request has tools decides which template it gets.
_SOME_TOOLS = [{"type": "function", "function": {"name": "any"}}]
# A short hand-off is over within one call.
_INHERIT_WAIT_SECONDS = 1


class PodMiddleware:
    def __init__(self, app: App) -> None:
        self._engine_app = app
        self._life = Life.current()
        self._guarded = Guard(Departure(self._route), self._life.config.secret)
        self._answers: dict[str, bytes] = {}
        self._bequests: dict[Bequest, asyncio.Task[None]] = {}

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            # The engine is up by now, and the first request has yet to come.
            self._answers = _answers(self._life, scope["app"].state)
            unlink_shared_memory(psutil.Process().children(recursive=True))
            if self._life.config.context_cache:
                info = msgspec.json.decode(self._answers[POD_INFO_PATH], type=PodInfo)
                REGISTRY.register(TallyCollector(Tally(self._life.tally_path), info))
                await hand_off(scope["app"].state.engine_client, None)
            core = scope["app"].state.engine_client.engine_core
            self._stalls = StallWatch(core.get_supported_tasks_async)
            look_seconds = LOOK_SECONDS[self._life.config.device]
            self._watching = asyncio.create_task(self._stalls.run(look_seconds))
        await self._guarded(scope, receive, send)

    async def _route(self, scope: Message, receive: Receive, send: Send) -> None:
        method, path = scope.get("method"), scope.get("path")
        if method == "GET" and path in self._answers:
            answer = self._answers[path]
        elif (method, path) == ("POST", INHERIT_PATH) and self._life.config.context_cache:
            answer = msgspec.json.encode(await self._inherit(Request(scope, receive)))
        else:
            if path == "/health":
                # Silence, as from a frozen pod, moves waiting requests away and has it replaced.
                await self._stalls.until_moving()
            images.begin_request()
            await self._engine_app(scope, receive, send)
            return
        await Response(answer, media_type="application/json")(scope, receive, send)

    async def _inherit(self, request: Request) -> bool:
        bequest = msgspec.json.decode(await request.body(), type=Bequest)
        if bequest not in self._bequests:
            # It outlives the call, since slots that it has reserved must be settled.
            work = hand_off(request.app.state.engine_client, bequest)
            self._bequests[bequest] = asyncio.create_task(work)
        done, _ = await asyncio.wait([self._bequests[bequest]], timeout=_INHERIT_WAIT_SECONDS)
        return bool(done)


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
