"""The wizard's steps, and the spec fields that each one asks for."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from deployments.spec import ServiceSpec


@dataclass(frozen=True)
class Question:
    path: str
    label: str
    kind: Literal["text", "number", "choice", "several", "switch", "words", "lines"] = "text"
    example: str = "Automatic"
    needs: tuple[tuple[str, str], ...] = ()  # the other answers without which it has no effect

    @property
    def key(self) -> str:
        """The path in a form that templates and element ids can use."""
        return self.path.replace(".", "_")

    @property
    def help(self) -> str:
        fields = ServiceSpec.section_at(self.path).model_fields
        return fields[self.path.rpartition(".")[2]].description or ""


@dataclass(frozen=True)
class Step:
    slug: str
    title: str
    questions: tuple[Question, ...] = ()


_POD_RESOURCES = (
    Question("gpus_per_pod", "GPUs a pod", "number"),
    Question("cores_per_pod", "Cores a pod", "number"),
)
_CONTEXT_CACHE_ON = (("context_cache.enabled", "true"),)
_RESULT_CACHE_ON = (("result_cache.enabled", "true"),)
_SEMANTIC = (*_RESULT_CACHE_ON, ("result_cache.match", "semantic"))
_PERCEPTUAL = (*_RESULT_CACHE_ON, ("result_cache.images", "perceptual"))
_SELF_TUNED = (*_RESULT_CACHE_ON, ("result_cache.memory", ""))
_of_results = partial(Question, needs=_RESULT_CACHE_ON)

STEPS = (
    Step(
        "model",
        "Model",
        (
            Question("name", "Service name", example="support-bot"),
            Question("model", "Model"),
            Question("revision", "Revision", example="Latest"),
        ),
    ),
    Step(
        "resources",
        "Template and resources",
        (
            Question("template", "Deployment template", "choice"),
            Question("resource_group", "Resource group", "choice"),
            Question("replicas", "Replicas", "number", "1"),
            *_POD_RESOURCES,
        ),
    ),
    Step(
        "engine",
        "Inference engine",
        (
            Question("engine.max_model_len", "Context length", "number"),
            Question("engine.device_cache", "Device cache"),
            Question("engine.tool_call_parser", "Tool-call parser", "choice"),
            Question("engine.reasoning_parser", "Reasoning parser", "choice"),
            Question("engine.dtype", "Data type", "choice"),
            Question("engine.max_num_seqs", "Concurrent requests", "number"),
            Question("engine.args", "Extra arguments", "words", "--seed 7"),
        ),
    ),
    Step(
        "cache",
        "Global Context Cache",
        (
            Question("context_cache.enabled", "Global Context Cache", "switch"),
            *_POD_RESOURCES,
            Question("context_cache.capacity", "Context cache capacity", needs=_CONTEXT_CACHE_ON),
            Question("context_cache.eviction", "Eviction", "choice", needs=_CONTEXT_CACHE_ON),
            Question("router.replicas", "Router replicas", "number", "1"),
            Question("router.request_timeout", "Request timeout", example="10m"),
            Question("router.max_retries", "Retries", "number", "2"),
            Question("router.media_domains", "Media domains", "words", "None"),
            Question("redis.memory", "Redis memory", example="256MiB", needs=_CONTEXT_CACHE_ON),
        ),
    ),
    Step(
        "results",
        "Result cache",
        (
            Question("result_cache.enabled", "Result cache", "switch"),
            _of_results("result_cache.match", "Matching", "choice"),
            Question("result_cache.similarity", "Similarity threshold", needs=_SEMANTIC),
            Question("result_cache.embedder", "Embedder", needs=_SEMANTIC),
            _of_results("result_cache.ttl", "Keep answers for", example="1h"),
            _of_results("result_cache.sampled_ttl", "Keep sampled answers for", example="Not kept"),
            _of_results("result_cache.images", "Images", "choice"),
            Question("result_cache.image_distance", "Image distance", "number", needs=_PERCEPTUAL),
            _of_results("result_cache.sensitive_kinds", "Kinds", "several"),
            _of_results("result_cache.sensitive_patterns", "Patterns", "lines", "One a line"),
            _of_results("result_cache.sensitive_fields", "JSON fields", "lines", "One a line"),
            _of_results("result_cache.sensitive_action", "An answer with any of these", "choice"),
            _of_results("result_cache.memory", "Memory tier"),
            Question("result_cache.max_memory", "Memory tier, at most", needs=_SELF_TUNED),
            _of_results("result_cache.shards", "Redis shards", "number", "1"),
            _of_results("result_cache.redis_memory", "Redis tier"),
            _of_results("result_cache.redis_timeout_ms", "Redis timeout (ms)", "number"),
            _of_results("result_cache.disk", "Disk tier"),
            _of_results("result_cache.max_entry", "Largest answer"),
            _of_results("result_cache.consistency", "Consistency", "choice"),
        ),
    ),
    Step(
        "network",
        "Network",
        (
            Question("network.vpc", "VPC", "choice"),
            Question("network.vswitch", "vSwitch", "choice"),
            Question("network.security_group", "Security group", "choice"),
            Question("network.public", "Public access", "switch"),
        ),
    ),
    Step("review", "Review"),
)
QUESTIONS = {question.path: question for step in STEPS for question in step.questions}


def step_asking(path: str) -> Step:
    asking = (step for step in STEPS if any(q.path == path for q in step.questions))
    return next(asking, STEPS[-1])
