"""The config of a PaddleOCR text detector: its `inference.yml`, or the file that it was trained with."""

import re
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, AliasPath, BeforeValidator, ConfigDict, Field

from ort_detops.outputs import TextMap
from ort_detops.recipe import LimitSide, Recipe, Resize, Step, ToBgr
from ort_detops_exporters.config.transforms import (
    NULLS,
    Pair,
    Section,
    Transform,
    Triple,
    normalize,
    translate,
)

_KINDS: dict[str, Literal["longest", "shortest", "exact"]] = {
    "max": "longest",
    "min": "shortest",
    "resize_long": "exact",
}


def _quotient(text: object) -> object:
    """PaddleOCR writes `1./255.`, and evaluates it as Python."""
    parts = re.fullmatch(r"\s*(\d+\.?\d*)\s*/\s*([1-9]\d*\.?\d*)\s*", text) if isinstance(text, str) else None
    return float(parts[1]) / float(parts[2]) if parts else text


class _DecodeImage(Transform):
    img_mode: Literal["RGB", "BGR"] = "RGB"
    channel_first: bool = False
    ignore_orientation: bool = False

    def steps(self) -> list[Step]:
        return [ToBgr()] if self.img_mode == "BGR" else []


class _Resize(Transform):
    """PaddleX takes `resize_long` as the most that the long side may be. 960 is PaddleOCR's default."""

    image_shape: Pair | None = None
    keep_ratio: Annotated[bool, Field(le=False)] = False
    resize_long: int = 960
    limit_side_len: int | None = None
    limit_type: Literal["max", "min", "resize_long"] | None = None
    max_side_limit: Literal["4000"] = "4000"

    def steps(self) -> list[Step]:
        if self.image_shape:
            return [Resize(size=self.image_shape)]
        kind = self.limit_type or ("min" if self.limit_side_len else "max")
        return [LimitSide(limit=self.limit_side_len or self.resize_long, kind=_KINDS[kind])]


class _Normalize(Transform):
    scale: Annotated[float, BeforeValidator(_quotient), Field(gt=0)] = 1 / 255
    mean: Triple = (0.485, 0.456, 0.406)
    std: Triple = (0.229, 0.224, 0.225)
    order: str = ""

    def steps(self) -> list[Step]:
        return [normalize(self.mean, self.std, (1 / self.scale,) * 3)]


class _NotOnPixels(Transform):
    model_config = ConfigDict(extra="ignore")


_TRANSFORMS: dict[str, type[Transform]] = {
    "DecodeImage": _DecodeImage,
    "DetResizeForTest": _Resize,
    "NormalizeImage": _Normalize,
    **dict.fromkeys(("DetLabelEncode", "KeepKeys", "ToCHWImage"), _NotOnPixels),
}


class _PostProcess(Section):
    thresh: float = 0.3
    box_thresh: Annotated[float, Field(ge=0, le=1)] = 0.6
    unclip_ratio: float = 2.0
    max_candidates: int = 1000
    use_dilation: bool = False
    score_mode: Literal["fast", "slow"] = "fast"
    box_type: Literal["quad", "poly"] = "quad"


class _Transforms(Section):
    transforms: list[dict[str, Any]] = Field(
        validation_alias=AliasChoices("transform_ops", AliasPath("dataset", "transforms"))
    )


class _Config(Section):
    PreProcess: _Transforms | None = Field(None, validation_alias=AliasChoices("PreProcess", "Eval"))
    PostProcess: _PostProcess


def is_for_text_detection(document: dict[str, Any]) -> bool:
    section = document.get("PostProcess")
    return isinstance(section, dict) and section.get("name") in ("DBPostProcess", "DistillationDBPostProcess")


def recipe_of(document: dict[str, Any]) -> Recipe:
    config = _Config.model_validate(document)
    post = config.PostProcess
    steps: list[Step] | None = None
    unsupported: str | None = "the config file has no PreProcess section"
    if config.PreProcess:
        named = [
            (name, _given(settings))
            for each in config.PreProcess.transforms
            for name, settings in each.items()
        ]
        steps, unsupported = translate(named, _TRANSFORMS)
    raw = TextMap(
        threshold=post.thresh,
        box_threshold=post.box_thresh,
        unclip_ratio=post.unclip_ratio,
        max_candidates=post.max_candidates,
        dilate=post.use_dilation,
        score_mode="rectangle" if post.score_mode == "fast" else "outline",
    )
    unapplied = ["box_type poly; each line gets a rectangle"] if post.box_type == "poly" else []
    fields = {"steps": steps, "unsupported": unsupported, "raw": raw, "not_applied": unapplied}
    return Recipe.model_validate({"labels": ["text"], "threshold": post.box_thresh, **fields})


def _given(settings: object) -> object:
    return None if settings in NULLS else settings
