"""The router on one core, beside vllm-router: `bin/bench router_alone`."""
