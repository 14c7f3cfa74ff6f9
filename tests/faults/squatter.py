"""Holds an address and a file of shared memory, until its standard input closes."""

import mmap
import socket
import sys
from pathlib import Path

with (
    socket.create_server(("127.0.0.2", 0)),
    Path(sys.argv[1]).open("r+b") as file,
    mmap.mmap(file.fileno(), 0),
):
    print(flush=True)
    sys.stdin.read()
