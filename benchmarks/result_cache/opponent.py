"""Installs LiteLLM, and sets its proxy up as its page on production advises."""

import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from uv import find_uv_bin

from benchmarks.router_alone.opponent import HOST, NO_TELEMETRY
from benchmarks.router_alone.workload import MODEL

# Check a release before moving to it: some earlier ones were published with malware in them.
OPPONENT = "litellm[proxy]==1.108.36"
HIT_HEADER = "x-litellm-cache-key"

_VARIABLES = NO_TELEMETRY | {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOG": "ERROR",
    "LITELLM_TELEMETRY_DISABLED": "True",
    # Or it would fetch these from the internet.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}


def install_opponent(environment: Path) -> None:
    uv = find_uv_bin()
    subprocess.run([uv, "venv", "-q", "-p", sys.executable, environment], check=True)
    subprocess.run([uv, "pip", "install", "-q", "-p", environment, OPPONENT, "hiredis"], check=True)


def opponent_settings(pod_url: str, redis_url: str, key: str) -> dict[str, object]:
    redis = urlsplit(redis_url)
    pod = {"model": f"openai/{MODEL}", "api_base": f"{pod_url}/v1", "api_key": "unused"}
    # It is said to be slower when given Redis as a URL.
    cache = {"type": "redis", "host": HOST, "port": redis.port, "password": redis.password}
    return {
        "model_list": [{"model_name": MODEL, "litellm_params": pod}],
        "general_settings": {
            "master_key": key,
            "disable_spend_logs": True,
            "disable_error_logs": True,
        },
        "litellm_settings": {
            "cache": True,
            # By default it caches no chat of more than four messages.
            "cache_params": cache | {"ttl": 3600, "max_messages": 1000},
            "set_verbose": False,
            "json_logs": True,
        },
    }


def opponent_command(environment: Path, settings: Path, port: int) -> list[object]:
    """It is given none of the user's environment variables."""
    variables = [f"{name}={value}" for name, value in _VARIABLES.items()]
    options = ["--host", HOST, "--port", port, "--num_workers", 1]
    program = environment / "bin/litellm"
    return ["env", "-i", f"HOME={environment}", *variables, program, "--config", settings, *options]
