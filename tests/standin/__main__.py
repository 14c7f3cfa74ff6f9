import asyncio
import signal
import sys
import time
from pathlib import Path

import msgspec
import uvloop
from granian.server.embed.asyncio import Server

from inference.config.pod import PodConfig
from inference.departure import Departure
from inference.guard import Guard
from tests.standin.app import App
from tests.standin.engine import Engine, Settings


async def serve(config, settings):
    engine = Engine(config, settings)
    server = Server(
        Guard(Departure(App(engine)), config.secret),
        address=config.host,
        port=config.port,
        interface="asginl",
        backlog=1024,
        log_level="error",
    )
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    serving = asyncio.create_task(server.serve())
    serving.add_done_callback(lambda _: stop.set())
    print(f"The stand-in engine {config.name} listens on {config.url}.")
    await stop.wait()
    engine.tiers.close()
    server.stop()
    for task in (await asyncio.wait([serving], timeout=0.5))[0]:
        task.result()


config = msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=PodConfig)
settings_file = Path(config.model_path, "standin.json")
settings = msgspec.json.decode(
    settings_file.read_bytes() if settings_file.exists() else b"{}", type=Settings
)
print(f"Loading {config.model_path}.")
time.sleep(settings.start_seconds)
if settings.fail:
    raise ValueError(settings.fail)
uvloop.run(serve(config, settings))
