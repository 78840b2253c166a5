"""The `model.yml` of PaddleX 1.x and 2.x. Sizes are width first in 1.x, and height first in 2.x."""

from typing import Any, Literal

from pydantic import Field

from ort_detops.recipe import (
    MAX_SIDE,
    Interpolation,
    Normalize,
    Pad,
    Recipe,
    Resize,
    ResizeShort,
    Step,
    ToBgr,
)
from ort_detops_exporters.config.transforms import Pair, Section, Transform, Triple, normalize, translate

_FILTERS: dict[str, Interpolation] = {
    "NEAREST": "nearest",
    "LINEAR": "linear",
    "CUBIC": "cubic",
    "AREA": "area",
    "LANCZOS4": "lanczos",
    "RANDOM": "linear",  # Any of the others will do.
}


class _Resizing(Transform):
    interp: Literal["NEAREST", "LINEAR", "CUBIC", "AREA", "LANCZOS4", "RANDOM"] = "LINEAR"

    def by_sides(self, short: int, longest: int) -> list[Step]:
        return [
            ResizeShort(short=short, longest=longest, whole_pixels=True, interpolation=_FILTERS[self.interp])
        ]


class _Resize(_Resizing):
    target_size: Pair = (608, 608)
    keep_ratio: bool = False

    def steps(self) -> list[Step]:
        return [
            Resize(size=self.target_size, keep_ratio=self.keep_ratio, interpolation=_FILTERS[self.interp])
        ]


class _Resize1(_Resize):
    def steps(self) -> list[Step]:
        return [Resize(size=self.target_size[::-1], interpolation=_FILTERS[self.interp])]


class _ResizeByShort(_Resizing):
    short_size: int
    max_size: int = -1

    def steps(self) -> list[Step]:
        return self.by_sides(self.short_size, self.max_size if self.max_size > 0 else MAX_SIDE)


class _ResizeByLong(_Resizing):
    long_size: int

    def steps(self) -> list[Step]:
        return self.by_sides(self.long_size, self.long_size)


class _Normalize(Transform):
    mean: Triple = (0.485, 0.456, 0.406)
    std: Triple = (0.229, 0.224, 0.225)
    min_val: Triple = (0, 0, 0)
    max_val: Triple = (255, 255, 255)
    is_scale: bool = True  # PaddleX saves it, and scales regardless.

    def steps(self) -> list[Step]:
        first, second, third = (high - low for low, high in zip(self.min_val, self.max_val, strict=True))
        return [normalize(self.mean, self.std, (first, second, third), self.min_val)]


class _Padding1(Transform):
    target_size: Pair | None = None
    coarsest_stride: int = 1
    im_padding_value: Triple = (0, 0, 0)
    label_padding_value: int = 255  # Only for training.

    def steps(self) -> list[Step]:
        if self.target_size:
            return [Pad(size=self.target_size[::-1], fill=self.im_padding_value)]
        return [Pad(multiple=self.coarsest_stride, fill=self.im_padding_value)]


class _Padding(Transform):
    target_size: Pair | None = None
    size_divisor: int = 32
    im_padding_value: Triple = (127.5, 127.5, 127.5)
    pad_mode: Literal["0"] = "0"
    label_padding_value: int = 255  # Only for training.

    def steps(self) -> list[Step]:
        fill = self.im_padding_value
        return [
            Pad(size=self.target_size, fill=fill)
            if self.target_size
            else Pad(multiple=self.size_divisor, fill=fill)
        ]


_SHARED: dict[str, type[Transform]] = {"Normalize": _Normalize, "ResizeByShort": _ResizeByShort}
_VERSION_1: dict[str, type[Transform]] = {**_SHARED, "Padding": _Padding1, "Resize": _Resize1}
_VERSION_2: dict[str, type[Transform]] = {
    **_SHARED,
    "Padding": _Padding,
    "Resize": _Resize,
    "ResizeByLong": _ResizeByLong,
}


class _Attributes(Section):
    labels: list[str] = Field(default_factory=list)


class _Options(Section):
    with_fpn: bool = False


class _Config(Section):
    version: str = "1"
    Model: str = ""
    Transforms: list[dict[str, Any]] | None = None
    TransformsMode: Literal["RGB", "BGR"] = "RGB"
    attributes: _Attributes = Field(alias="_Attributes")
    options: _Options = Field(alias="_init_params", default_factory=_Options)


def recipe_of(document: dict[str, Any]) -> Recipe:
    config = _Config.model_validate(document)
    labels = tuple(config.attributes.labels)
    if config.Transforms is None:
        return Recipe(labels=labels, unsupported="the config file has no `Transforms` list")
    old = config.version.startswith(("0", "1"))
    transforms = [
        item for entry in config.Transforms for item in entry.items() if not item[0].startswith("Arrange")
    ]
    steps, unsupported = translate(transforms, _VERSION_1 if old else _VERSION_2)
    if steps is None:
        return Recipe(labels=labels, unsupported=unsupported)
    if config.TransformsMode == "BGR":
        steps.insert(0, ToBgr())
    if old:  # It resizes floats, which are neither rounded nor clipped.
        steps.insert(0, Normalize(mean=(0, 0, 0), std=(1, 1, 1)))
    elif (
        config.options.with_fpn or config.Model == "PicoDet"
    ):  # It pads their batches, and saves no step for it.
        steps.append(Pad(multiple=32))
    return Recipe(labels=labels, steps=tuple(steps))
