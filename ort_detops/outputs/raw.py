"""Describes the outputs of a model that stops before its detections. `finishing` makes them."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from ort_detops.choices import HeadLayout as HeadLayout
from ort_detops.outputs.description import Stored, Units

_Count = Annotated[int, Field(ge=1, lt=2**31)]


class RawHead(Stored):
    """A one-stage detector's boxes and scores, before decoding and NMS. docs/optimize.md has the layouts."""

    holds: Literal["head"] = "head"
    layout: HeadLayout
    names: Annotated[tuple[str, ...], Field(min_length=1, max_length=32)]
    """The output. For `picodet`, each level's scores, and then each level's distances."""
    classes: _Count | None = None
    strides: Annotated[tuple[_Count, ...], Field(max_length=16)] = ()
    """Of each level, where boxes are measured from their cells."""
    corners: bool = False
    """Whether a box is x1, y1, x2, y2, where the layout would have its centre and size."""
    prototypes: str | None = None
    """The output that holds the parts of masks. Each box then ends in a weight for each part."""
    mask_parts: Annotated[int, Field(ge=0, lt=2**31)] = 0
    units: Units | None = None
    score_threshold: float = 0.001
    iou_threshold: float = 0.45
    max_detections: _Count = 300
    best_class: bool = False
    """Whether a box may have only the class that it scores best in."""

    @model_validator(mode="after")
    def _complete(self) -> "RawHead":
        if self.layout in ("yolox", "nanodet", "nanodet-plus", "picodet") and not (
            self.strides and self.classes
        ):
            raise ValueError(f"the layout {self.layout} needs strides and classes")
        if len(self.names) != (2 * len(self.strides) if self.layout == "picodet" else 1):
            raise ValueError(f"the layout {self.layout} can't have {len(self.names)} outputs")
        return self


class TextMap(Stored):
    """The first output is the probability map of a DB text detector. The rest are attributes of TextBoxes."""

    holds: Literal["text_map"] = "text_map"
    threshold: float = 0.3
    box_threshold: float = 0.6
    unclip_ratio: Annotated[float, Field(ge=0, le=100)] = 1.5
    max_candidates: Annotated[int, Field(ge=0, le=65536)] = 1000
    dilate: bool = False
    score_mode: Literal["rectangle", "outline"] = "rectangle"


Raw = Annotated[RawHead | TextMap, Field(discriminator="holds")]
