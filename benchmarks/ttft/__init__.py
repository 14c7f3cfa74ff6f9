"""Time to first token on real vLLM: Keepwarm beside vllm-router."""
