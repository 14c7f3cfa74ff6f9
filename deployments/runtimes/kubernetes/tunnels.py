"""Ports on loopback that lead to pods through the cluster's API, for a console outside it.

They open no door: every port of a pod needs the service's secret.
"""

import asyncio
import contextlib
import functools
import logging
import threading
from typing import NamedTuple

import httpx2
from cachetools import TTLCache
from httpx2.websockets import AsyncWebSocketSession, HTTPXWSException, WebSocketUpgradeError
from lightkube import Client
from lightkube.config.client_adapter import ConnectionParams

from deployments.runtimes.kubernetes import instances
from deployments.runtimes.kubernetes.names import POD_LABEL, Manifest

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"

_IDLE_SECONDS = 300
_CHUNK_BYTES = 32 << 10
_DATA = b"\x00"  # each message begins with its channel. The other one carries errors.


class Target(NamedTuple):
    name: str
    namespace: str
    port: int


class Tunnels:
    def __init__(self, client: Client) -> None:
        connection = ConnectionParams(trust_env=False).httpx_params(client.config)
        self._http = httpx2.AsyncClient(**connection, limits=httpx2.Limits(max_connections=None))
        self._servers: dict[Target, tuple[asyncio.Server, asyncio.TimerHandle]] = {}
        self._instances: TTLCache[Target, Manifest] = TTLCache(maxsize=4096, ttl=2)
        self._opening = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="tunnels", daemon=True).start()

    def port_for(self, target: Target) -> int:
        """Good for some minutes. Nothing is asked of the cluster until someone connects."""
        return asyncio.run_coroutine_threadsafe(self._listen(target), self._loop).result()

    async def _listen(self, target: Target) -> int:
        async with self._opening:
            if target in self._servers:
                server, closing = self._servers[target]
                closing.cancel()
            else:
                server = await asyncio.start_server(functools.partial(self._carry, target), HOST, 0)
            self._servers[target] = (
                server,
                self._loop.call_later(_IDLE_SECONDS, self._close, target),
            )
            return int(server.sockets[0].getsockname()[1])

    def _close(self, target: Target) -> None:
        self._servers.pop(target)[0].close()

    async def _carry(
        self, target: Target, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """Whatever goes wrong, the caller sees a closed connection, as from a pod that is down."""
        with (
            contextlib.closing(writer),
            contextlib.suppress(EOFError, OSError, httpx2.HTTPError, HTTPXWSException),
        ):
            if not (instance := await self._instance_of(target)):
                return
            name = instance["metadata"]["name"]
            try:
                async with self._forward(target, name) as pod, asyncio.TaskGroup() as tasks:
                    tasks.create_task(_send(reader, pod))
                    tasks.create_task(_receive(pod, writer))
            except* WebSocketUpgradeError as refusals:
                self._instances.pop(target, None)  # its successor may be ready
                # One that has ended is listed as ready until its node has reported that.
                if not instances.is_leaving(instance):
                    refusal = refusals.exceptions[0]
                    logger.warning("The cluster refuses a port-forward to %s: %s", name, refusal)

    async def _instance_of(self, target: Target) -> Manifest | None:
        if known := self._instances.get(target):
            return known
        reply = await self._http.get(
            f"api/v1/namespaces/{target.namespace}/pods",
            params={"labelSelector": f"{POD_LABEL}={target.name}"},
        )
        if instance := instances.serving(reply.raise_for_status().json()["items"]):
            self._instances[target] = instance
        return instance

    def _forward(
        self, target: Target, instance: str
    ) -> contextlib.AbstractAsyncContextManager[AsyncWebSocketSession]:
        return self._http.websocket(
            f"api/v1/namespaces/{target.namespace}/pods/{instance}/portforward",
            params={"ports": target.port},
            subprotocols=["v4.channel.k8s.io"],
        )


@functools.lru_cache(maxsize=64)
def tunnels_of(client: Client) -> Tunnels:
    return Tunnels(client)


async def _send(reader: asyncio.StreamReader, pod: AsyncWebSocketSession) -> None:
    while data := await reader.read(_CHUNK_BYTES):
        await pod.send_bytes(_DATA + data)
    raise EOFError


async def _receive(pod: AsyncWebSocketSession, writer: asyncio.StreamWriter) -> None:
    for _ in range(2):  # each channel first says its port
        await pod.receive_bytes()
    while (message := await pod.receive_bytes()).startswith(_DATA):
        writer.write(message[1:])
        await writer.drain()
    raise EOFError
