"""The console's application as `keepwarm up` runs it: with a pulse."""

from console.launch.pulse import beat_while_waiting_for_database
from console.wsgi import application

__all__ = ["application"]

beat_while_waiting_for_database()
