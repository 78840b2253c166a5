"""PaddleDetection's `infer_cfg.yml`, static (0.x) and dynamic (2.x)."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field

from ort_detops.recipe import (
    HeadSettings,
    Interpolation,
    Letterbox,
    Pad,
    Recipe,
    Resize,
    ResizeShort,
    Step,
    ToBgr,
    Warp,
)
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
FILL_NAMES = AliasChoices("fill_value", "im_padding_value")
NO_STEPS: tuple[list[Step] | None, str | None] = (None, "the config file has no `Preprocess` list")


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
        return [resize, Pad(size=(self.max_size, self.max_size))] if self.image_shape else [resize]


class _Resize(Transform):
    target_size: Pair
    keep_ratio: bool = True
    interp: _Filter = 1

    def steps(self) -> list[Step]:
        method, (short, longest) = OPENCV_FILTERS[self.interp], sorted(self.target_size)
        if not self.keep_ratio:
            return [Resize(size=self.target_size, interpolation=method)]
        return [ResizeShort(short=short, longest=longest, interpolation=method)]


class _LetterBoxResize(Transform):
    target_size: Pair

    def steps(self) -> list[Step]:
        # It asks for a grey of 127.5, which OpenCV rounds.
        return [Letterbox(size=self.target_size, fill=(128, 128, 128), interpolation="area")]


class NormalizeImage(Transform):
    mean: Triple = (0.485, 0.456, 0.406)
    std: Triple = (0.229, 0.224, 0.225)
    is_scale: bool = True
    norm_type: str = "mean_std"
    is_channel_first: bool = False  # The result is the same either way.

    def uses_mean_and_std(self) -> bool:
        return self.norm_type == "mean_std"

    def steps(self) -> list[Step]:
        mean, std = (self.mean, self.std) if self.uses_mean_and_std() else ((0, 0, 0), (1, 1, 1))
        return [normalize(mean, std, span=(255, 255, 255) if self.is_scale else (1, 1, 1))]


class _Permute(Transform):
    to_bgr: bool = False
    channel_first: bool = True  # The model's own input shape decides this.

    def steps(self) -> list[Step]:
        return [ToBgr()] if self.to_bgr else []


class PadStride(Transform):
    stride: int = 0

    def steps(self) -> list[Step]:
        return [Pad(multiple=self.stride)] if self.stride > 1 else []


class PadToSize(Transform):
    size: Pair | None = None
    size_divisor: int = 32
    fill_value: Triple = Field((114, 114, 114), validation_alias=FILL_NAMES)
    pad_mode: Literal["0"] = "0"

    def steps(self) -> list[Step]:
        if self.size:
            return [Pad(size=self.size, fill=self.fill_value)]
        return [Pad(multiple=self.size_divisor, fill=self.fill_value)]


class _StaticPadStride(PadStride):
    """The graphs were trained with the padded size in `im_info`."""

    def steps(self) -> list[Step]:
        return [Pad(multiple=self.stride, in_im_info=True)] if self.stride > 0 else []


class WarpAffine(Transform):
    """CenterNet's. At the photo's own resolution the warp is a shift by whole pixels."""

    keep_res: bool = False
    pad: int = 31
    input_h: int = 512
    input_w: int = 512
    down_ratio: int = 4  # These three don't change the pixels.
    scale: float = 0.4
    shift: float = 0.1

    def steps(self) -> list[Step]:
        if self.keep_res:
            return [ToBgr(), Pad(multiple=self.pad + 1, centred=True)]
        return [ToBgr(), Warp(size=(self.input_h, self.input_w))]


TRANSFORMS: dict[str, type[Transform]] = {
    "Decode": Transform,
    "LetterBoxResize": _LetterBoxResize,
    "Normalize": NormalizeImage,
    "NormalizeImage": NormalizeImage,
    "Pad": PadToSize,
    "PadStride": PadStride,
    "Permute": _Permute,
    "Poly2Array": Transform,
    "Resize": _Resize,
    "WarpAffine": WarpAffine,
}


def _name_of(entry: dict[str, Any]) -> str:
    name = entry.get("type")
    return name if isinstance(name, str) else ""


class _NmsSection(Section):
    score_threshold: float | None = None
    nms_threshold: float | None = None


class DeployConfig(Section):
    Preprocess: list[dict[str, Any]] | None = None
    arch: str = ""
    metric: str = ""
    draw_threshold: float = 0.5
    label_list: list[str] = Field(default_factory=list)
    with_background: bool | None = None  # Only 0.x writes it.
    NMS: _NmsSection = Field(default_factory=_NmsSection)
    fpn_stride: tuple[int, ...] | None = None

    def transforms(self) -> list[tuple[str, dict[str, Any]]]:
        """Each one's name and settings."""
        return [
            (_name_of(entry), {key: value for key, value in entry.items() if key != "type"})
            for entry in self.Preprocess or ()
        ]

    def head(self) -> HeadSettings | None:
        settings = HeadSettings(
            strides=self.fpn_stride,
            score_threshold=self.NMS.score_threshold,
            iou_threshold=self.NMS.nms_threshold,
        )
        # As a tracker, it gives boxes in the cells of its one map. As a plain detector, it is a CenterNet.
        if self.arch == "CenterTrack" and self.metric not in ("COCO", "VOC"):
            warps = [each for name, each in self.transforms() if name == "WarpAffine"]
            return HeadSettings(strides=(WarpAffine.model_validate(warps[0] if warps else {}).down_ratio,))
        return None if settings == HeadSettings() else settings


def _labels(config: DeployConfig) -> list[str]:
    """0.x lists the background first, last or not at all, whether or not the model has it as class 0."""
    labels = config.label_list
    if config.with_background is None or not labels:
        return labels
    background = "background"
    if labels[0].strip("_").lower() == "background":
        background, *labels = labels
    elif labels[-1] == "background" and config.with_background:
        labels = labels[:-1]
    # SOLOv2 is trained with a background class, but numbers its results without it.
    return [background, *labels] if config.with_background and "SOLOv2" not in config.arch else labels


def _known_transforms(config: DeployConfig) -> dict[str, type[Transform]]:
    is_static = config.with_background is not None or any(
        name == "Normalize" or "max_size" in settings for name, settings in config.transforms()
    )
    if not is_static:
        return TRANSFORMS
    # SOLOv2 crops its masks to `im_info`, so that leaves out the padding.
    pad_stride = PadStride if "SOLOv2" in config.arch else _StaticPadStride
    return {**TRANSFORMS, "Resize": _StaticResize, "PadStride": pad_stride}


def recipe_of(document: dict[str, Any]) -> Recipe:
    config = DeployConfig.model_validate(document)
    steps, unsupported = NO_STEPS
    if config.arch == "DeepSORT":
        unsupported = "the config file's `Preprocess` is for whole photos, but this graph takes crops of them"
    elif config.Preprocess is not None:
        steps, unsupported = translate(config.transforms(), _known_transforms(config))
    return Recipe.model_validate(
        {
            "labels": _labels(config),
            "steps": steps,
            "unsupported": unsupported,
            "threshold": config.draw_threshold,
            "head": config.head(),
        }
    )
