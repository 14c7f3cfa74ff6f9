"""Moving blocks between the host caches of pods. Nothing here needs vLLM."""
