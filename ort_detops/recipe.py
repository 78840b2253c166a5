"""How to run a detector on photos: its pre-processing, outputs and labels, stored in the ONNX file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError, field_validator

from ort_detops.choices import Interpolation as Interpolation
from ort_detops.errors import DetopsError
from ort_detops.outputs.description import Outputs, Rows, Stored, classes_of, with_changes
from ort_detops.outputs.labels import class_offset, label_note
from ort_detops.outputs.raw import Raw, RawHead

if TYPE_CHECKING:
    import onnx

__all__ = [
    "HeadSettings",
    "LayoutRules",
    "Letterbox",
    "LimitSide",
    "Normalize",
    "Pad",
    "Recipe",
    "RecipeError",
    "Resize",
    "ResizeShort",
    "Step",
    "ToBgr",
    "Warp",
]

METADATA_KEY = "ai.detops.recipe"
VERSION = 2
MAX_SIDE = 8192

_Parsed = TypeVar("_Parsed", bound=BaseModel)
Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Nesting = Literal["both", "outer", "inner"]
# OpenCV's filters, then Pillow's, which widen as they reduce.


class RecipeError(DetopsError, ValueError):
    """Pre-processing or labels are missing, malformed, or don't fit the model."""


def first_problem(error: ValidationError) -> str:
    """One line that names the field, what is wrong with it, and the value if that is short."""
    problem = error.errors()[0]
    place, value = ".".join(map(str, problem["loc"])), problem["input"]
    found = f" (found {value!r})" if isinstance(value, str | int | float) and len(str(value)) < 80 else ""
    return f"{place}: {problem['msg']}{found}".removeprefix(": ")


class Resize(Stored):
    """Stretch to `size` (height, width), or with `keep_ratio` scale to fit inside it."""

    op: Literal["resize"] = "resize"
    size: tuple[Side, Side]
    keep_ratio: bool = False
    interpolation: Interpolation = "linear"


class ResizeShort(Stored):
    """Scale the short side to `short`, or less if the long side would then pass `longest`.

    With `whole_pixels`, each axis is scaled by exactly its rounded size over its old size, as in PaddleX.
    Without, both keep the one unrounded factor, as in PaddleDetection.
    """

    op: Literal["resize_short"] = "resize_short"
    short: Side
    longest: Side = MAX_SIDE
    whole_pixels: bool = False
    interpolation: Interpolation = "linear"


class LimitSide(Stored):
    """PaddleOCR's rule: scale only as far as it takes to meet `limit`, then stretch to multiples of 32.

    `longest` is the most that the long side may be, `shortest` the least that the short side may be, and
    `exact` what the long side is made. The long side is then held to 4,000.
    """

    op: Literal["limit_side"] = "limit_side"
    limit: Side
    kind: Literal["longest", "shortest", "exact"] = "longest"
    interpolation: Interpolation = "linear"

    MULTIPLE: ClassVar[int] = 32
    LONGEST: ClassVar[int] = 4000


class Normalize(Stored):
    """`(x - mean) / std` for each channel, in the channels' current order. Pixels start as 0 to 255."""

    op: Literal["normalize"] = "normalize"
    mean: tuple[float, float, float]
    std: tuple[Positive, Positive, Positive]


class ToBgr(Stored):
    """Reverse the channels. Pixels start as RGB."""

    op: Literal["to_bgr"] = "to_bgr"


class Pad(Stored):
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


class Letterbox(Stored):
    """Scale to fit inside `size` (height, width), and pad to it all round. An odd pixel goes last.

    Without `centred` it is YOLOX's rule: sizes are rounded down, and the padding is below and to the right.
    """

    op: Literal["letterbox"] = "letterbox"
    size: tuple[Side, Side]
    fill: tuple[float, float, float] = (0.0, 0.0, 0.0)
    interpolation: Interpolation = "linear"
    centred: bool = True


class Warp(Stored):
    """CenterNet's warp: scale the long side to the width of `size` (height, width), about the centre.

    What falls outside is cut off, and what is left uncovered is black.
    """

    op: Literal["warp"] = "warp"
    size: tuple[Side, Side]


Resizing = Resize | ResizeShort | LimitSide | Letterbox | Warp
Step = Annotated[Resizing | Normalize | ToBgr | Pad, Field(discriminator="op")]


class HeadSettings(Stored):
    """What the exporter needs to finish a model that was saved without its post-processing."""

    strides: Annotated[tuple[Side, ...], Field(max_length=16)] | None = None
    """Input pixels for each cell, at each level."""
    score_threshold: Fraction | None = None
    iou_threshold: Fraction | None = None
    max_candidates: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    """For each class, before NMS."""
    max_detections: Annotated[int, Field(ge=1, lt=2**31)] | None = None


class LayoutRules(Stored):
    """PaddleX 3's steps after the model. It always drops empty boxes, and an `image` that fills the page."""

    nms: bool = False
    """Suppress once more, and across classes where two boxes are nearly the same."""
    nesting: Nesting | dict[int, Nesting] = "both"
    """Which stays of a box inside another: for all, or by the class of the box that stays."""
    growth: tuple[Positive, Positive] | dict[int, tuple[Positive, Positive]] = (1.0, 1.0)
    """Factors for a box's width and height: for all, or by class."""
    blocks: bool = False
    """Make text blocks: round to whole pixels, drop overlaps, and number them in reading order."""


class _Versioned(BaseModel):
    version: int


class Recipe(Stored):
    """What a detector needs besides its graph. The JSON of one `version` means the same in every release."""

    version: Literal[1, 2] = 2
    """Version 2 only adds to version 1, so a recipe of either is held and stored as 2."""
    labels: tuple[str, ...] = ()
    """Names by the class number that the model outputs, plus any offset that `outputs` gives."""
    steps: Annotated[tuple[Step, ...], Field(max_length=16)] | None = None
    """From RGB pixels to the image feed. None when the pre-processing is not known."""
    unsupported: str | None = None
    """Why `steps` is None although the model came with a config file."""
    threshold: Fraction = 0.5
    """The lowest score worth showing."""
    outputs: Outputs | None = None
    """What each of the model's outputs holds. None leaves that to be inferred from each run."""
    raw: Raw | None = None
    """In place of `outputs`, if the model stops before its detections: what is left to do."""
    layout: LayoutRules | None = None
    head: HeadSettings | None = None
    """In an exported file: the settings of the NMS that the exporter added, if it added one."""
    not_applied: tuple[str, ...] = ()
    """What the model's config asks for, and we don't do."""

    @property
    def notes(self) -> list[str]:
        """What a user should know before trusting the detections."""
        unapplied = [f"not applied: {setting}" for setting in self.not_applied]
        outputs = self.outputs
        if isinstance(self.raw, RawHead):
            outputs = (Rows(name=self.raw.names[0], classes=self.raw.classes),)
        return [*filter(None, [label_note(self.labels, outputs)]), *unapplied]

    @field_validator("version")
    @classmethod
    def _upgraded(cls, version: int) -> int:
        return VERSION

    def label(self, class_id: int) -> str:
        """The class's name, or its number if it has none."""
        return self.labels[class_id] if 0 <= class_id < len(self.labels) else str(class_id)

    def describing(self, outputs: Outputs) -> Recipe:
        """A copy with this description of the outputs, its class offset set to suit the labels."""
        role = classes_of(outputs)
        if role.classes is not None:
            offset = class_offset(self.labels, role.classes, role.first_class)
            outputs = with_changes(outputs, role, class_offset=offset)
        return self.model_copy(update={"outputs": outputs, "raw": None})

    def store(self, model: onnx.ModelProto) -> None:
        """Put the recipe in the model's metadata, in place of any earlier one."""
        earlier = [entry for entry in model.metadata_props if entry.key == METADATA_KEY]
        entry = earlier[0] if earlier else model.metadata_props.add(key=METADATA_KEY)
        entry.value = self.model_dump_json(exclude_none=True)

    @classmethod
    def load(cls, model: onnx.ModelProto | Mapping[str, str]) -> Recipe | None:
        """Read the recipe from a model, or from a session's `custom_metadata_map`. None if there is none."""
        version = stored_version(model)
        if version is None:
            return None
        if version > VERSION:
            raise RecipeError(f"the model's recipe has version {version}: upgrade ort-detops to read it")
        return _parsed(cls, _metadata(model)[METADATA_KEY])


def stored_version(model: onnx.ModelProto | Mapping[str, str]) -> int | None:
    """The version of the recipe as the model holds it, or None if it holds none."""
    text = _metadata(model).get(METADATA_KEY)
    return None if text is None else _parsed(_Versioned, text).version


def _metadata(model: onnx.ModelProto | Mapping[str, str]) -> Mapping[str, str]:
    return model if isinstance(model, Mapping) else {entry.key: entry.value for entry in model.metadata_props}


def _parsed(kind: type[_Parsed], text: str) -> _Parsed:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        raise RecipeError(f"the model's {METADATA_KEY} is damaged: {first_problem(error)}") from None
