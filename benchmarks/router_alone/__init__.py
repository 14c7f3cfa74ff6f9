"""The router on one core, beside vllm-router: `python -m benchmarks.router_alone`."""
