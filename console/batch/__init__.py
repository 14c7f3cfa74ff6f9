"""`keepwarm batch`. It is only a client of an endpoint, and needs no home and no Django."""


class BatchError(Exception):
    """The batch cannot go on. The message says what to do."""
