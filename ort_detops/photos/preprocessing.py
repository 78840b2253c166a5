"""A recipe's steps as ONNX nodes: one photo's uint8 pixels in, the model's feeds out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ort_detops.graph import Graph, Value
from ort_detops.outputs import Masks, Rows
from ort_detops.photos.pending import PendingImage
from ort_detops.photos.resampling import DOUBLE, INT64, scaled_size
from ort_detops.photos.views import RGB, Channels
from ort_detops.recipe import (
    Interpolation,
    Letterbox,
    LimitSide,
    Normalize,
    Pad,
    Recipe,
    RecipeError,
    Resize,
    ResizeShort,
    Resizing,
    Step,
    ToBgr,
    Warp,
)


class Feed(NamedTuple):
    """An input of the model."""

    name: str
    element_type: int
    """A member of `onnx.TensorProto.DataType`."""
    shape: Sequence[int | str | None]


@dataclass(frozen=True)
class Prepared:
    feeds: dict[str, Value]
    """A batch of one for each feed."""
    frame: Value | None
    """Rows of size, scale and offset, unless the model gives all its results on the photo itself."""


def add_preprocessing(
    g: Graph,
    pixels: Value,
    recipe: Recipe,
    feeds: Sequence[Feed],
    *,
    channels: Channels = RGB,
    has_library: bool = True,
) -> Prepared:
    """Add the nodes from `pixels` (uint8, height x width x channels, any size) to each of `feeds`.

    `g` may be a graph of its own, or the model's, whose inputs the results then replace. `channels` says
    where red, green and blue are. Without `has_library`, all nodes are standard ones.
    """
    if recipe.steps is None:
        raise RecipeError(
            f"the pre-processing is not known: {recipe.unsupported or 'the model holds none'}. "
            "Give `ort-detops export`, or `ort-detops optimize` for an ONNX file, --config, or --mean, --std "
            "and --size or --short-side. For a file from Ultralytics, `optimize` needs no flags"
        )
    target = image_feed(feeds)
    image = _Image(g, PendingImage(g, pixels, channels, has_library), fixed_size(target))
    for step in _reaching(image.limit, recipe.steps):
        image.apply(step)
    batch = image.content.batch()
    batch = batch if target.shape[-3] == 3 else g.op("Transpose", batch, perm=[0, 2, 3, 1])
    batch = batch if len(target.shape) == 4 else g.op("Squeeze", batch, axes=[0])
    values = {}
    for feed in feeds:
        if feed.name.endswith(".counts"):  # An old feed with a LoD, of one row an image.
            values[feed.name] = g.constant([1], np.int32)
            continue
        value = batch if feed is target else g.op("Unsqueeze", image.describe(feed), axes=[0])
        values[feed.name] = (
            value if value.dtype == feed.element_type else g.op("Cast", value, to=feed.element_type)
        )
    told = any(feed is not target and not feed.name.endswith(".counts") for feed in feeds)
    return Prepared(values, None if told and not _measures_on_input(recipe) else image.frame())


def _measures_on_input(recipe: Recipe) -> bool:
    return recipe.raw is not None or any(
        (isinstance(role, Rows) and role.units in ("input_pixels", "input_fractions"))
        or (isinstance(role, Masks) and role.over == "input")
        for role in recipe.outputs or ()
    )


def fixed_size(image: Feed) -> tuple[int, int] | None:
    sides = image.shape[-2:] if image.shape[-3] == 3 else image.shape[1:3]
    fixed = [side for side in sides if isinstance(side, int) and side > 0]
    return (fixed[0], fixed[1]) if len(fixed) == 2 else None


def image_feed(feeds: Sequence[Feed]) -> Feed:
    images = [feed for feed in feeds if len(feed.shape) == 4 and 3 in (feed.shape[1], feed.shape[3])]
    images = images or [feed for feed in feeds if len(feed.shape) == 3 and feed.shape[0] == 3]
    if len(images) != 1:
        found = ", ".join(f"{feed.name} {list(feed.shape)}" for feed in feeds)
        raise RecipeError(f"expected one input that takes 3-channel images; the model has {found}")
    if len(images[0].shape) == 4 and isinstance(batch := images[0].shape[0], int) and batch > 1:
        raise RecipeError(f"the model takes only batches of {batch}; export it for one image, or any number")
    return images[0]


def _stretches_to(step: Step) -> tuple[int, int] | None:
    """The size that the step gives every image, if it has one."""
    if isinstance(step, Letterbox | Warp) or (isinstance(step, Resize) and not step.keep_ratio):
        return step.size
    return None


def _reaching(size: tuple[int, int] | None, steps: Sequence[Step]) -> list[Step]:
    """Paddle never checks an image against the size that a graph declares, but ONNX Runtime does."""
    if size is None:
        return list(steps)
    pads = [step.size for step in steps if isinstance(step, Pad)]
    stretches = [made for step in steps if (made := _stretches_to(step))]
    for made in [*pads, *stretches]:
        if np.greater(made, size).any() or (made != size and not pads):
            raise RecipeError(f"the pre-processing makes images of {made}, but the model takes only {size}")
    if not any(isinstance(step, Resizing) for step in steps):
        return [Resize(size=size), *steps]
    return list(steps) if stretches[-1:] == [size] else [*steps, Pad(size=size)]


class _Image:
    """An image part-way through its steps. Sizes, scales and offsets are pairs, y first."""

    def __init__(self, g: Graph, content: PendingImage, limit: tuple[int, int] | None) -> None:
        self.g, self.content, self.limit = g, content, limit
        self.original = self.size = self.resized = self.reported = g.op("Shape", content.pixels, end=2)
        self.scale = self.nominal_scale = g.constant(np.ones(2))
        self.offset = g.constant(np.zeros(2))

    def apply(self, step: Step) -> None:
        match step:
            case ToBgr():
                self.content.reverse_channels()
            case Normalize():
                self.content.normalize(step.mean, step.std)
            case Resize(keep_ratio=False):
                self._resize(self._ratios(step.size), step.interpolation, whole_pixels=False)
            case Resize():
                self._scale(self.g.op("ReduceMin", self._ratios(step.size)), step.interpolation, True)
            case ResizeShort():
                self._scale(self._short_side_factor(step), step.interpolation, step.whole_pixels)
            case LimitSide():
                self._limit_side(step)
            case Letterbox():
                self._letterbox(step)
            case Warp():
                self._warp(step)
            case Pad():
                self._pad(step)

    def describe(self, feed: Feed) -> Value:
        """What Paddle's toolkits put in a feed of this name and width."""
        g = self.g
        match feed.name, feed.shape[-1] if len(feed.shape) == 2 else None:
            case "im_size", 2:
                return self.original
            case "im_shape", 2:
                return self.resized
            case "im_shape", 3:
                return g.op("Concat", self.original, [1], axis=0)
            case "im_info", 3:
                return g.op(
                    "Concat", self._real(self.reported), g.op("Gather", self.nominal_scale, [1]), axis=0
                )
            case "scale_factor", 2:
                return self.scale
            case "scale_factor", 4:
                return g.op("Gather", self.scale, [1, 0, 1, 0])
        raise RecipeError(
            f"can't tell what the model's input {feed.name!r} {list(feed.shape)} holds; beside the image, "
            "photos supply im_shape, im_info, im_size and scale_factor"
        )

    def frame(self) -> Value:
        rows = self.g.op("Concat", self._real(self.size), self.scale, self.offset, axis=0)
        return self.g.op("Reshape", rows, [3, 2])

    def _real(self, value: Value) -> Value:
        return self.g.op("Cast", value, to=DOUBLE)

    def _ratios(self, size: tuple[int, int]) -> Value:
        return self.g.op("Div", size, self._real(self.size))

    def _short_side_factor(self, step: ResizeShort) -> Value:
        g, sides = self.g, self._real(self.size)
        factor, long_side = g.op("Div", step.short, g.op("ReduceMin", sides)), g.op("ReduceMax", sides)
        too_long = g.op("Greater", g.op("Round", g.op("Mul", factor, long_side)), step.longest)
        return g.op(
            "Gather",
            g.op("Concat", factor, g.op("Div", step.longest, long_side), axis=0),
            g.op("Cast", too_long, to=INT64),
        )

    def _scale(self, factor: Value, method: Interpolation, whole_pixels: bool) -> None:
        if self.limit:
            factor = self.g.op("Min", factor, self.g.op("ReduceMin", self._ratios(self.limit)))
        self._resize(self.g.op("Expand", factor, [2]), method, whole_pixels)

    def _resize(self, scale: Value, method: Interpolation, whole_pixels: bool) -> None:
        g, old = self.g, self._real(self.size)
        new = scaled_size(g, old, scale)
        self.nominal_scale = g.op("Mul", self.nominal_scale, scale)
        scale = g.op("Div", new, old) if whole_pixels else scale
        self.scale, self.offset = g.op("Mul", self.scale, scale), g.op("Mul", self.offset, scale)
        self.size = self.resized = self.reported = g.op("Cast", new, to=INT64)
        self.content.resize(scale, method)

    def _limit_side(self, step: LimitSide) -> None:
        g, old = self.g, self._real(self.size)
        if self.limit:  # PaddleX too stretches each photo for a model that takes one size.
            return self._resize(self._ratios(self.limit), step.interpolation, whole_pixels=True)
        factor = g.op("Div", step.limit, g.op("ReduceMin" if step.kind == "shortest" else "ReduceMax", old))
        if step.kind != "exact":
            factor = g.op("Max" if step.kind == "shortest" else "Min", factor, 1.0)
        new = g.op("Floor", g.op("Mul", old, factor))
        new = g.op(
            "Floor", g.op("Mul", new, g.op("Min", g.op("Div", step.LONGEST, g.op("ReduceMax", new)), 1.0))
        )
        new = g.op("Mul", g.op("Max", g.op("Round", g.op("Div", new, step.MULTIPLE)), 1.0), step.MULTIPLE)
        return self._resize(g.op("Div", new, old), step.interpolation, whole_pixels=True)

    def _letterbox(self, step: Letterbox) -> None:
        g, earlier = self.g, self.scale
        factor = g.op("Expand", g.op("ReduceMin", self._ratios(step.size)), [2])
        old = self._real(self.size)
        floored = g.op("Div", g.op("Max", g.op("Floor", g.op("Mul", old, factor)), 1.0), old)
        self._resize(factor if step.centred else floored, step.interpolation, whole_pixels=True)
        self.scale = g.op("Mul", earlier, factor)  # Boxes are scaled back by the one unrounded factor.
        new = g.constant(step.size)
        half = g.op("Div", g.op("Sub", new, self.size), 2)
        self._place(new, half if step.centred else g.constant([0, 0]), step.fill)

    def _warp(self, step: Warp) -> None:
        g, old = self.g, self._real(self.size)
        scale = g.op("Expand", g.op("Div", step.size[1], g.op("ReduceMax", old)), [2])
        scaled = g.op("Mul", old, scale)
        shift = g.op("Mul", g.op("Sub", step.size, scaled), 0.5)
        self.content.warp(step.size, scale, shift)
        self.scale, self.nominal_scale = (
            g.op("Mul", self.scale, scale),
            g.op("Mul", self.nominal_scale, scale),
        )
        self.offset = g.op("Add", g.op("Mul", self.offset, scale), shift)
        # CenterNet's graph undoes the warp, if it is told the scale and the size of the scaled photo.
        self.resized = scaled
        self.size = self.reported = g.constant(step.size)

    def _pad(self, step: Pad) -> None:
        g = self.g
        least = g.op(
            "Add", g.op("Max", g.op("Add", self.size, int(step.centred)), step.size), step.multiple - 1
        )
        new = g.op("Mul", g.op("Div", least, step.multiple), step.multiple)
        if self.limit:
            new = g.op("Max", g.op("Min", new, self.limit), self.size)
        half = g.op("Div", g.op("Add", g.op("Sub", new, self.size), 1), 2)
        self._place(new, half if step.centred else g.constant([0, 0]), step.fill)
        if step.in_im_info:
            self.reported = new

    def _place(self, size: Value, before: Value, fill: tuple[float, float, float]) -> None:
        """Put the image on a canvas of `size`, with `before` pixels above it and to its left."""
        g = self.g
        after = g.op("Sub", g.op("Sub", size, self.size), before)
        self.content.pad(g.op("Concat", before, after, axis=0), fill)
        self.size, self.offset = size, g.op("Add", self.offset, self._real(before))
