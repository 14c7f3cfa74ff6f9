"""The console's application as `keepwarm up` runs it: with a pulse."""

from console.asgi import application
from console.launch.pulse import beat_while_waiting_for_database

__all__ = ["application"]

beat_while_waiting_for_database()
