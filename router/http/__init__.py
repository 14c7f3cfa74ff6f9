"""HTTP/1.1 to clients, on the event loop's own sockets, with llhttp as the parser.

A general server would put a hand-over between a pod's socket and its client's. Here a stream's
bytes go from one to the other without waking a task.
"""
