"""The one service that is measured: real router and Redis, before the tests' stand-in engine."""

import json
import shutil
from pathlib import Path
from typing import Any

import psutil

from benchmarks.install import CHECKOUT, Install
from benchmarks.pods import SMALL_MODEL, model_folder
from benchmarks.width.inputs import LARGE, MANUAL, SERVICE

_CONTEXT = 2**19
# So small that the longest prompt fits any machine.
_SHAPE: dict[str, object] = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "max_position_embeddings": _CONTEXT,
}
_STANDIN = {"prefill_tokens_per_second": 1e12, "text": MANUAL[: 3 * LARGE.answer_tokens]}


def variables(folder: Path) -> dict[str, str]:
    return {
        "KEEPWARM_ENGINE_PYTHON": str(CHECKOUT / "tests/standin/python"),
        "KEEPWARM_MODEL_ROOTS": str(folder / "models"),
        "CUDA_VISIBLE_DEVICES": "",
    }


def write_model(install: Install, architecture: str, **more: object) -> str:
    """A real tokenizer and chat template, and no weights to speak of."""
    folder = Path(install.environment["KEEPWARM_MODEL_ROOTS"], architecture)
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(Path(model_folder(SMALL_MODEL), name), folder / name)
    config = _SHAPE | {"architectures": [architecture], "torch_dtype": "bfloat16"} | more
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "standin.json").write_text(json.dumps(_STANDIN))
    (folder / "model.safetensors").write_bytes(bytes(1024))
    return str(folder)


def deploy(install: Install) -> None:
    spec = {"name": SERVICE, "model": write_model(install, "LlamaForCausalLM", vision_config={})}
    install.call("POST", "", spec | {"engine": {"max_model_len": _CONTEXT}})
    _wait(install)


def set_result_cache(install: Install, settings: dict[str, Any]) -> None:
    install.call("PATCH", f"{SERVICE}/", {"result_cache": settings})
    _wait(install)


def own_processes(install: Install) -> list[psutil.Process]:
    """Console, worker, supervisor, routers and every Redis: all but the engines."""
    processes = [install.process, *install.process.children(recursive=True)]
    return [each for each in processes if "tests.standin" not in each.cmdline()]


def router_process(install: Install) -> psutil.Process:
    [router] = (each for each in own_processes(install) if "-router-" in Path(each.cwd()).name)
    return router


def _wait(install: Install) -> None:
    install.wait_until(SERVICE, lambda service: service["status"] == "Running")
