"""Where entries are kept: router memory, then Redis, then disk."""
