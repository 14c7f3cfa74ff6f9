"""Where a model comes from, and what its files say about it."""
