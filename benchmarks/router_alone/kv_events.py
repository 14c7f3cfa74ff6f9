"""Announces a pod's blocks in vLLM's wire format. Runs in vllm-router's environment.

Arguments: the topic, the event port, the replay port, and a file with one encoded batch of events.
"""

import sys
from pathlib import Path

import zmq

_FIRST = (0).to_bytes(8, "big")
_END = (-1).to_bytes(8, "big", signed=True)


def main(topic: str, event_port: str, replay_port: str, batch_path: str) -> None:
    batch = Path(batch_path).read_bytes()
    context = zmq.Context()
    events, replay = context.socket(zmq.XPUB), context.socket(zmq.ROUTER)
    events.bind(f"tcp://127.0.0.1:{event_port}")
    replay.bind(f"tcp://127.0.0.1:{replay_port}")
    while True:
        ready, _, _ = zmq.select([events, replay], [], [])
        if events in ready and events.recv().startswith(b"\x01"):  # someone has subscribed
            events.send_multipart((topic.encode(), _FIRST, batch))
        if replay in ready:
            client, _, start = replay.recv_multipart()
            if start == _FIRST:
                replay.send_multipart((client, b"", topic.encode(), _FIRST, batch))
            replay.send_multipart((client, b"", b"", _END, b""))


if __name__ == "__main__":
    main(*sys.argv[1:])
