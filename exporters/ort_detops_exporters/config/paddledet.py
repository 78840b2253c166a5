"""PaddleDetection's `infer_cfg.yml`, static (0.x) and dynamic (2.x), and PaddleX 3's `inference.yml`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ort_detops.recipe import Interpolation, Pad, Recipe, Resize, ResizeShort, Step, ToBgr
from ort_detops_exporters.config.transforms import (
    OPENCV_FILTERS,
    Pair,
    Section,
    Transform,
    Triple,
    normalize,
    translate,
)

# With `use_cv2: false` the same number goes to Pillow, where 1 is not linear.
_PILLOW_FILTERS: tuple[Interpolation, ...] = (
    "pillow_nearest",
    "pillow_lanczos",
    "pillow_linear",
    "pillow_cubic",
    "area",
)
_Filter = Annotated[int, Field(ge=0, le=4)]


class _StaticResize(Transform):
    target_size: int
    max_size: int = 0
    interp: _Filter = 1
    use_cv2: bool = True
    image_shape: Pair | None = None
    resize_box: bool = False  # Only for training.

    def steps(self) -> list[Step]:
        method = (OPENCV_FILTERS if self.use_cv2 else _PILLOW_FILTERS)[self.interp]
        if not self.max_size:
            return [Resize(size=self.image_shape or (self.target_size,) * 2, interpolation=method)]
        resize = ResizeShort(short=self.target_size, longest=self.max_size, interpolation=method)
        return [resize, Pad(size=self.image_shape)] if self.image_shape else [resize]


class _Resize(Transform):
    target_size: Pair
    keep_ratio: bool = True
    interp: _Filter = 1

    def steps(self) -> list[Step]:
        method, (short, longest) = OPENCV_FILTERS[self.interp], sorted(self.target_size)
        if not self.keep_ratio:
            return [Resize(size=self.target_size, interpolation=method)]
        whole_pixels = isinstance(self, _PaddleXResize)
        return [ResizeShort(short=short, longest=longest, whole_pixels=whole_pixels, interpolation=method)]


class _PaddleXResize(_Resize):
    keep_ratio: bool = False
    interp: _Filter = 2


class _Normalize(Transform):
    mean: Triple = (0.485, 0.456, 0.406)
    std: Triple = (0.229, 0.224, 0.225)
    is_scale: bool = True
    norm_type: Literal["mean_std", "none"] = "mean_std"
    is_channel_first: bool = False  # The result is the same either way.

    def steps(self) -> list[Step]:
        mean, std = (self.mean, self.std) if self.norm_type == "mean_std" else ((0, 0, 0), (1, 1, 1))
        return [normalize(mean, std, span=(255, 255, 255) if self.is_scale else (1, 1, 1))]


class _Permute(Transform):
    to_bgr: bool = False
    channel_first: bool = True  # The model's own input shape decides this.

    def steps(self) -> list[Step]:
        return [ToBgr()] if self.to_bgr else []


class _PadStride(Transform):
    stride: int = 0

    def steps(self) -> list[Step]:
        return [Pad(multiple=self.stride)] if self.stride > 1 else []


class _Pad(Transform):
    size: Pair | None = None
    size_divisor: int = 32
    fill_value: Triple = (114, 114, 114)
    pad_mode: Literal["0"] = "0"

    def steps(self) -> list[Step]:
        if self.size:
            return [Pad(size=self.size, fill=self.fill_value)]
        return [Pad(multiple=self.size_divisor, fill=self.fill_value)]


class _WarpAffine(Transform):
    """CenterNet's. At the photo's own resolution the warp is a shift by whole pixels."""

    keep_res: Literal["true", "True"]
    pad: int = 31
    input_h: int = 512  # Unused with `keep_res`.
    input_w: int = 512

    def steps(self) -> list[Step]:
        return [ToBgr(), Pad(multiple=self.pad + 1, centred=True)]


_TRANSFORMS: dict[str, type[Transform]] = {
    "Decode": Transform,
    "Normalize": _Normalize,
    "NormalizeImage": _Normalize,
    "Pad": _Pad,
    "PadStride": _PadStride,
    "Permute": _Permute,
    "Poly2Array": Transform,
    "WarpAffine": _WarpAffine,
}


class _Config(Section):
    Preprocess: list[dict[str, Any]] | None = None
    Global: Any = None  # Only PaddleX 3 writes it.
    arch: str = ""
    draw_threshold: float = 0.5
    label_list: list[str] = Field(default_factory=list)
    with_background: bool | None = None  # Only 0.x writes it.


def _labels(config: _Config) -> list[str]:
    """0.x lists the background first, last or not at all, whether or not the model has it as class 0."""
    labels = config.label_list
    if config.with_background is None or not labels:
        return labels
    if labels[0].strip("_").lower() == "background":
        return labels if config.with_background else labels[1:]
    if config.with_background:
        return ["background", *(labels[:-1] if labels[-1] == "background" else labels)]
    return labels


def recipe_of(document: dict[str, Any]) -> Recipe:
    config = _Config.model_validate(document)
    steps: list[Step] | None = None
    unsupported: str | None = "the config file has no `Preprocess` list"
    if config.Preprocess is not None:
        transforms = [
            (name if isinstance(name := s.pop("type", ""), str) else "", s) for s in config.Preprocess
        ]
        static = config.with_background is not None or any(
            name == "Normalize" or "max_size" in settings for name, settings in transforms
        )
        resize = _StaticResize if static else _PaddleXResize if config.Global else _Resize
        steps, unsupported = translate(transforms, {**_TRANSFORMS, "Resize": resize})
        # SOLOv2 crops its masks to `im_info`; the other static graphs were trained on the padded size.
        if steps and static and "SOLOv2" not in config.arch:
            steps = [s.model_copy(update={"in_im_info": True}) if isinstance(s, Pad) else s for s in steps]
    return Recipe.model_validate(
        {
            "labels": _labels(config),
            "steps": steps,
            "unsupported": unsupported,
            "threshold": config.draw_threshold,
        }
    )
