"""PaddleX 3's `inference.yml`. It looks like PaddleDetection's file, but has other defaults and meanings."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ort_detops.recipe import Interpolation, LayoutRules, Nesting, Recipe, Resize, ResizeShort, Step
from ort_detops_exporters.config import paddledet
from ort_detops_exporters.config.transforms import OPENCV_FILTERS, Pair, Section, Transform, Triple, translate

_FILTERS: dict[str, Interpolation] = {
    **{str(number): name for number, name in enumerate(OPENCV_FILTERS)},
    **dict(zip(("NEAREST", "LINEAR", "BICUBIC", "AREA", "LANCZOS4"), OPENCV_FILTERS, strict=True)),
}
_MergeMode = Literal["union", "large", "small"]
_NESTING: dict[_MergeMode, Nesting] = {"union": "both", "large": "outer", "small": "inner"}
_Factor = Annotated[float, Field(gt=0)]
# PaddleX chooses its predictor by `model_name`. These get the one that makes text blocks.
_BLOCK_MODELS = ("PP-DocLayoutV2", "PP-DocLayoutV3")


class _Resize3(Transform):
    target_size: Pair
    keep_ratio: bool = False
    interp: Annotated[str, Field(pattern=f"(?i)^({'|'.join(_FILTERS)})$")] = "2"

    def steps(self) -> list[Step]:
        method, (short, longest) = _FILTERS[self.interp.upper()], sorted(self.target_size)
        if not self.keep_ratio:
            return [Resize(size=self.target_size, interpolation=method)]
        return [ResizeShort(short=short, longest=longest, whole_pixels=True, interpolation=method)]


class _Normalize3(paddledet.NormalizeImage):
    def uses_mean_and_std(self) -> bool:
        return self.norm_type in ("mean_std", "none")


class _Pad3(paddledet.PadToSize):
    fill_value: Triple = Field((127.5, 127.5, 127.5), validation_alias=paddledet.FILL_NAMES)


class _PadStride3(paddledet.PadStride):
    stride: int = 32


class _WarpAffine3(paddledet.WarpAffine):
    keep_res: bool = True


_TRANSFORMS: dict[str, type[Transform]] = {
    **paddledet.TRANSFORMS,
    "NormalizeImage": _Normalize3,
    "Pad": _Pad3,
    "PadStride": _PadStride3,
    "Resize": _Resize3,
    "WarpAffine": _WarpAffine3,
}


class _Global(Section):
    name: str = Field("", alias="model_name")


class _Config3(paddledet.DeployConfig):
    Global: _Global
    draw_threshold: float | dict[int, float] = 0.5  # type: ignore[assignment]
    layout_nms: bool = False
    layout_unclip_ratio: _Factor | tuple[_Factor, _Factor] | dict[int, tuple[_Factor, _Factor]] = 1.0
    layout_merge_bboxes_mode: _MergeMode | dict[int, _MergeMode] = "union"

    def layout(self) -> LayoutRules:
        mode, ratio = self.layout_merge_bboxes_mode, self.layout_unclip_ratio
        return LayoutRules(
            nms=self.layout_nms,
            nesting={key: _NESTING[each] for key, each in mode.items()}
            if isinstance(mode, dict)
            else _NESTING[mode],
            growth=(ratio, ratio) if isinstance(ratio, float) else ratio,
            blocks=any(name in self.Global.name for name in _BLOCK_MODELS),
        )


def recipe_of(document: dict[str, Any]) -> Recipe:
    config = _Config3.model_validate(document)
    steps, unsupported = paddledet.NO_STEPS
    if config.Preprocess is not None:
        steps, unsupported = translate(config.transforms(), _TRANSFORMS)
    threshold, not_applied = config.draw_threshold, []
    if isinstance(threshold, dict):
        threshold = min([*threshold.values(), 0.5])  # A class that isn't listed has 0.5.
        not_applied.append(f"draw_threshold for each class; all have the lowest, {threshold}")
    return Recipe.model_validate(
        {
            "labels": config.label_list,
            "steps": steps,
            "unsupported": unsupported,
            "threshold": threshold,
            "layout": config.layout(),
            "head": config.head(),
            "not_applied": not_applied,
        }
    )
