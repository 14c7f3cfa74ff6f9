"""The parts that run inside vLLM, and the only ones that import it."""
