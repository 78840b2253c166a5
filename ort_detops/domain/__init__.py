"""The `ai.detops` domain. Each op is declared once, here; `tools/generate` derives the rest."""

from ort_detops.domain import (  # noqa: F401
    boxes,
    channels_last,
    images,
    maps,
    pooling,
    priors,
    proposals,
    rotated,
    suppression,
    targets,
    text,
)
from ort_detops.domain.declaration import OPS

DOMAIN = "ai.detops"
DOMAIN_VERSION = 1  # Never changes: ONNX Runtime resolves versions unreliably, so ops are versioned by name.

__all__ = ["DOMAIN", "DOMAIN_VERSION", "OPS"]
