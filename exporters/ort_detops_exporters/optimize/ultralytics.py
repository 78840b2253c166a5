"""Reads the metadata that Ultralytics and YOLOv5 store in their exports."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import onnx
import yaml
from pydantic import TypeAdapter, ValidationError

from ort_detops.outputs.raw import HeadLayout
from ort_detops.recipe import Letterbox, Normalize, Recipe, Resize, Side

_GREY, _USUAL_SIZE, _USUAL_THRESHOLD = 114, (640, 640), 0.25
_DETECTION_TASKS = ("detect", "segment", "obb")


@dataclass(frozen=True)
class Ultralytics:
    metadata: Mapping[str, str]
    query_width: int | None = None
    """The last axis of the first output, if the graph samples as deformable attention does."""

    @classmethod
    def of(cls, model: onnx.ModelProto) -> "Ultralytics":
        dims = model.graph.output[0].type.tensor_type.shape.dim
        attends = any(node.op_type == "GridSample" for node in model.graph.node)
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        return cls(metadata, dims[-1].dim_value if dims and attends else None)

    @property
    def is_detr(self) -> bool:
        """Its photos are stretched, and its boxes need no NMS. Older releases don't name the head."""
        if "head" in self.metadata:
            return self.metadata["head"] == "RTDETRDecoder"
        return "task" in self.metadata and self.query_width == 4 + len(self.labels)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        with suppress(yaml.YAMLError, ValidationError, RecursionError):
            names = yaml.load(self.metadata.get("names", ""), yaml.BaseLoader)
            if isinstance(names, list):
                names = dict(enumerate(names))
            numbered = TypeAdapter(dict[int, str]).validate_python(names)
            return tuple(numbered.get(number, str(number)) for number in range(len(numbered)))
        return ()

    @property
    def other_task(self) -> str | None:
        """What the model does, if that is not to find boxes or masks."""
        return None if (task := self.metadata.get("task", "detect")) in _DETECTION_TASKS else task

    @property
    def layouts(self) -> Sequence[HeadLayout]:
        """Those that the head may have."""
        layouts: Sequence[HeadLayout] = get_args(HeadLayout)
        if "task" not in self.metadata:
            return layouts
        if self.is_detr:
            return ["end2end-centres", "v8-transposed"]
        has_nms = re.search(r"'nms': True", self.metadata.get("args", ""))
        is_final, is_rotated = (
            has_nms or self.metadata.get("end2end") == "True",
            self.metadata["task"] == "obb",
        )
        final: list[HeadLayout] = ["end2end-obb" if is_rotated else "end2end"]
        raw: list[HeadLayout] = ["v8-obb"] if is_rotated else ["v8", "v8-transposed"]
        return final if is_final else raw + final  # Older releases don't say that a head is end to end.

    def recipe(self, declared_size: tuple[int, int] | None) -> Recipe | None:
        """None unless the model is one of theirs."""
        if not self.labels or not {"stride", "imgsz"} & self.metadata.keys() or self.other_task:
            return None
        size = declared_size or _USUAL_SIZE
        with suppress(ValidationError):
            size = declared_size or TypeAdapter(tuple[Side, Side]).validate_json(
                self.metadata.get("imgsz", "")
            )
        fitting = Resize(size=size) if self.is_detr else Letterbox(size=size, fill=(_GREY,) * 3)
        steps = fitting, Normalize(mean=(0, 0, 0), std=(255, 255, 255))
        return Recipe(labels=self.labels, steps=steps, threshold=_USUAL_THRESHOLD)
