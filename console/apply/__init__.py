"""`keepwarm apply`. It is a client of the REST API, and imports nothing of Django."""
