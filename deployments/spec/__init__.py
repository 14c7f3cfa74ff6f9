"""The service spec. The wizard, the REST API and files all validate through `parse_spec`."""

from deployments.spec.documents import flatten, merge, nest
from deployments.spec.result_cache import ResultCacheSpec
from deployments.spec.service import (
    NO_PARSER,
    PARSER_CHOICES,
    Dtype,
    ServiceSpec,
    parse_spec,
)

__all__ = [
    "NO_PARSER",
    "PARSER_CHOICES",
    "Dtype",
    "ResultCacheSpec",
    "ServiceSpec",
    "flatten",
    "merge",
    "nest",
    "parse_spec",
]
