"""The playground and the prompt inspector. Both ask a router, and neither keeps any text."""
