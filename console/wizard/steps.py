"""The wizard's steps, and the spec fields that each one asks for."""

from dataclasses import dataclass
from typing import Literal

from deployments.spec import section_at


@dataclass(frozen=True)
class Question:
    path: str
    label: str
    kind: Literal["text", "number", "choice", "switch", "words"] = "text"
    example: str = "Automatic"

    @property
    def key(self) -> str:
        """The path in a form that templates and element ids can use."""
        return self.path.replace(".", "_")

    @property
    def help(self) -> str:
        return section_at(self.path).model_fields[self.path.rpartition(".")[2]].description or ""


@dataclass(frozen=True)
class Step:
    slug: str
    title: str
    questions: tuple[Question, ...] = ()


_POD_RESOURCES = (
    Question("gpus_per_pod", "GPUs a pod", "number"),
    Question("cores_per_pod", "Cores a pod", "number"),
)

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
            Question("context_cache.capacity", "Context cache capacity"),
            Question("context_cache.eviction", "Eviction", "choice"),
            Question("router.replicas", "Router replicas", "number", "1"),
            Question("router.request_timeout", "Request timeout", example="10m"),
            Question("router.max_retries", "Retries", "number", "2"),
            Question("router.media_domains", "Media domains", "words", "None"),
            Question("redis.memory", "Redis memory", example="256MiB"),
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
