"""How to run a detector on photos: its pre-processing, labels and threshold, stored in the ONNX file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ort_detops.errors import DetopsError

if TYPE_CHECKING:
    import onnx

__all__ = ["Normalize", "Pad", "Recipe", "RecipeError", "Resize", "ResizeShort", "Step", "ToBgr"]

METADATA_KEY = "ai.detops.recipe"
MAX_SIDE = 8192

Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Positive = Annotated[float, Field(gt=0)]
# OpenCV's filters, then Pillow's, which widen as they reduce.
Interpolation = Literal[
    "nearest",
    "linear",
    "cubic",
    "area",
    "lanczos",
    "pillow_nearest",
    "pillow_linear",
    "pillow_cubic",
    "pillow_lanczos",
]


class RecipeError(DetopsError, ValueError):
    """Pre-processing or labels are missing, malformed, or don't fit the model."""


def first_problem(error: ValidationError) -> str:
    """One line that names the field, what is wrong with it, and the value if that is short."""
    problem = error.errors()[0]
    place, value = ".".join(map(str, problem["loc"])), problem["input"]
    found = f" (found {value!r})" if isinstance(value, str | int | float) and len(str(value)) < 80 else ""
    return f"{place}: {problem['msg']}{found}".removeprefix(": ")


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Resize(_Record):
    """Stretch to `size` (height, width), or with `keep_ratio` scale to fit inside it."""

    op: Literal["resize"] = "resize"
    size: tuple[Side, Side]
    keep_ratio: bool = False
    interpolation: Interpolation = "linear"


class ResizeShort(_Record):
    """Scale the short side to `short`, or less if the long side would then pass `longest`.

    With `whole_pixels`, each axis is scaled by exactly its rounded size over its old size, as in PaddleX.
    Without, both keep the one unrounded factor, as in PaddleDetection.
    """

    op: Literal["resize_short"] = "resize_short"
    short: Side
    longest: Side = MAX_SIDE
    whole_pixels: bool = False
    interpolation: Interpolation = "linear"


class Normalize(_Record):
    """`(x - mean) / std` for each channel, in the channels' current order. Pixels start as 0 to 255."""

    op: Literal["normalize"] = "normalize"
    mean: tuple[float, float, float]
    std: tuple[Positive, Positive, Positive]


class ToBgr(_Record):
    """Reverse the channels. Pixels start as RGB."""

    op: Literal["to_bgr"] = "to_bgr"


class Pad(_Record):
    """Pad below and to the right, to at least `size` (height, width) and to a multiple of `multiple`.

    `centred` is CenterNet's rule: pad all round, by one pixel or more. `in_im_info` makes the `im_info`
    feed report the padded size.
    """

    op: Literal["pad"] = "pad"
    size: tuple[Side, Side] = (1, 1)
    multiple: Annotated[int, Field(ge=1, le=1024)] = 1
    fill: tuple[float, float, float] = (0.0, 0.0, 0.0)
    centred: bool = False
    in_im_info: bool = False


Step = Annotated[Resize | ResizeShort | Normalize | ToBgr | Pad, Field(discriminator="op")]


class _Versioned(BaseModel):
    version: int


class Recipe(_Record):
    """What a detector needs besides its graph. The JSON of one `version` means the same in every release."""

    version: Literal[1] = 1
    labels: tuple[str, ...] = ()
    """Names by the class number that the model outputs, so a background class has one too."""
    steps: Annotated[tuple[Step, ...], Field(max_length=16)] | None = None
    """From RGB pixels to the image feed. None when the pre-processing is not known."""
    unsupported: str | None = None
    """Why `steps` is None although the model came with a config file."""
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The lowest score worth showing."""

    def label(self, class_id: int) -> str:
        """The class's name, or its number if it has none."""
        return self.labels[class_id] if 0 <= class_id < len(self.labels) else str(class_id)

    def store(self, model: onnx.ModelProto) -> None:
        """Put the recipe in the model's metadata, in place of any earlier one."""
        earlier = [entry for entry in model.metadata_props if entry.key == METADATA_KEY]
        entry = earlier[0] if earlier else model.metadata_props.add(key=METADATA_KEY)
        entry.value = self.model_dump_json(exclude_none=True)

    @classmethod
    def load(cls, model: onnx.ModelProto | Mapping[str, str]) -> Recipe | None:
        """Read the recipe from a model, or from a session's `custom_metadata_map`. None if there is none."""
        metadata = model if isinstance(model, Mapping) else {e.key: e.value for e in model.metadata_props}
        if METADATA_KEY not in metadata:
            return None
        try:
            version = _Versioned.model_validate_json(metadata[METADATA_KEY]).version
            if version > 1:
                raise RecipeError(f"the model's recipe has version {version}: upgrade ort-detops to read it")
            return cls.model_validate_json(metadata[METADATA_KEY])
        except ValidationError as error:
            raise RecipeError(f"the model's {METADATA_KEY} is damaged: {first_problem(error)}") from None
