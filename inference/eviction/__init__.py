"""The `conversation` eviction policy, free of vLLM so that the simulator runs the same code."""
