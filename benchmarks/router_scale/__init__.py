"""The router with many pods, a large index and many open streams."""
