"""The two routes by which vllm-router finds a pod's cache events, in the form that it wants.

With vLLM's own, the router follows only the pods that were named on its command line, and would
route blind after a restart.
"""

from typing import Any

import msgspec

from inference.guard import App, Message, Receive, Send


def _server_info(state: Any) -> object:
    return {
        "model_id": state.args.served_model_name[0],
        "kv_block_size": state.vllm_config.cache_config.block_size,
    }


def _event_sources(state: Any) -> object:
    sources = msgspec.to_builtins(state.engine_client.get_kv_event_sources())
    return {
        rank: each | {"encoding": "msgpack", "schema_version": 1} for rank, each in sources.items()
    }


_ROUTES = {"/get_server_info": _server_info, "/kv_event_sources": _event_sources}


class Discovery:
    def __init__(self, app: App) -> None:
        self._app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope.get("path") not in _ROUTES:
            await self._app(scope, receive, send)
            return
        body = msgspec.json.encode(_ROUTES[scope["path"]](scope["app"].state))
        headers = [(b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})
