"""The LLM Deployment wizard. It collects text; deployments checks it."""
