"""The route by which vllm-router learns a pod's model and block size. vLLM does not have it.

Without it, the router follows only the caches of the pods that it was started with, and would
route blind after a restart.
"""

import msgspec

from inference.guard import App, Message, Receive, Send


class ServerInfo:
    def __init__(self, app: App) -> None:
        self._app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/get_server_info":
            await self._app(scope, receive, send)
            return
        state = scope["app"].state
        info = {
            "model_id": state.args.served_model_name[0],
            "kv_block_size": state.vllm_config.cache_config.block_size,
        }
        headers = [(b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": msgspec.json.encode(info)})
