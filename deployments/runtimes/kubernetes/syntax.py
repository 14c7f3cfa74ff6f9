"""Names as Kubernetes accepts them, checked when they are typed and not at the first deploy."""

import re
from typing import Annotated

from pydantic import AfterValidator

_DNS_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_DNS_NAME = rf"{_DNS_LABEL}(?:\.{_DNS_LABEL}){{0,8}}"
_WORD = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"


def _matching(pattern: str, what: str, example: str, longest: int = 253) -> AfterValidator:
    def check(text: str) -> str:
        if len(text) > longest or not re.fullmatch(pattern, text):
            raise ValueError(f"{text[:80]!r} is no {what}. Write one as {example}.")
        return text

    return AfterValidator(check)


Namespace = Annotated[str, _matching(_DNS_LABEL, "namespace's name", "team-a")]
ObjectName = Annotated[str, _matching(_DNS_NAME, "Kubernetes name", "fast-disks")]
LabelKey = Annotated[str, _matching(rf"(?:{_DNS_NAME}/)?{_WORD}", "label", "example.com/pool")]
LabelValue = Annotated[str, _matching(rf"(?:{_WORD})?", "label's value", "gpu-a")]
Zone = Annotated[str, _matching(_WORD, "zone", "eu-west-1a")]
GpuResource = Annotated[str, _matching(rf"{_DNS_NAME}/{_WORD}", "GPU resource", "nvidia.com/gpu")]
Variable = Annotated[str, _matching(r"[A-Za-z_][A-Za-z0-9_]*", "variable's name", "HF_ENDPOINT")]
Image = Annotated[str, _matching(r"[A-Za-z0-9][\w./:@-]*", "image", "example.com/name:1.0", 512)]
AbsolutePath = Annotated[
    str, _matching(r"(?:/(?!\.\.?(?:/|$))[^/:\x00-\x1f]+)+", "absolute path", "/mnt/models", 1024)
]
