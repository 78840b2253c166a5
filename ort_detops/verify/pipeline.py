"""The framework's own way from a photo to boxes: PaddleDetection's deploy/python, or PaddleX."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ort_detops.errors import DetopsError
from ort_detops.photos import masks
from ort_detops.photos.decoding import Detection
from ort_detops.verify.tables import Array
from ort_detops.verify.trials import Picture, as_file
from ort_detops.verify.worker import PaddleError, Worker

PADDLEX = "paddlex"

_SCRIPT = Path(__file__).with_name("pipeline_worker.py")


class PipelineRun(NamedTuple):
    feeds: dict[str, Array]
    """What the framework fed to Paddle."""
    detections: list[Detection] | None
    """None if the model is no detector."""


class Pipeline:
    """Close it when done. `code` is the word paddlex, or a path to PaddleDetection or its deploy/python."""

    def __init__(self, python: str, model_folder: Path, code: str) -> None:
        source = code if code == PADDLEX else str(_deploy_folder(Path(code)))
        try:
            self._worker = Worker([python, str(_SCRIPT), str(model_folder), source])
        except PaddleError as error:
            raise DetopsError(
                f"{python} can't load {model_folder} with {source}: {error}\nGive --paddle-python an "
                "interpreter in which that pipeline runs this model."
            ) from None
        self.name: str = self._worker.greeting["name"]
        self.labels: Sequence[str] = self._worker.greeting["labels"]

    def run(self, picture: Picture) -> PipelineRun:
        """The framework reads the picture's file itself. Raises PaddleError if it fails."""
        suffix, content = as_file(picture)
        folder = self._worker.folder
        (photo := folder / f"photo{suffix}").write_bytes(content)
        self._worker.ask(photo=str(photo))
        with np.load(folder / "feeds.npz") as feeds, np.load(folder / "found.npz") as found:
            if "rows" not in found:
                return PipelineRun(dict(feeds), None)
            height, width, _ = picture.pixels.shape
            return PipelineRun(
                dict(feeds), self._detections(found["rows"], found.get("masks"), (height, width))
            )

    def close(self) -> None:
        self._worker.close()

    def _detections(self, rows: Array, planes: Array | None, size: tuple[int, int]) -> list[Detection]:
        detections = []
        for index, (number, score, *points) in enumerate(rows.tolist()):
            if not (number >= 0 and score > 0 and np.isfinite(points).all()):
                continue
            class_id, mask = int(number), None if planes is None else masks.fitted(planes[index], size)
            outline = np.reshape(points, (-1, 2)) if points else masks.extent(mask)
            x1, y1, x2, y2 = np.ravel([outline.min(axis=0), outline.max(axis=0)]).tolist()
            detections.append(
                Detection(
                    label=self.labels[class_id] if class_id < len(self.labels) else str(class_id),
                    class_id=class_id,
                    score=score,
                    box=(x1, y1, x2, y2),
                    corners=tuple(map(tuple, outline.tolist())) if len(outline) == 4 else None,
                    mask=mask,
                )
            )
        return detections


def on_photo(detections: Sequence[Detection], size: tuple[int, int]) -> list[Detection]:
    """Clip detections to a photo of this height and width, and drop those that are left without area.

    PaddleX does both, and PaddleDetection neither.
    """
    clipped = []
    for each in detections:
        x1, y1, x2, y2 = np.clip(each.box, 0, size[::-1] * 2).tolist()
        corners = tuple(map(tuple, np.clip(each.corners, 0, size[::-1]).tolist())) if each.corners else None
        if x1 < x2 and y1 < y2:
            clipped.append(replace(each, box=(x1, y1, x2, y2), corners=corners))
    return clipped


def _deploy_folder(path: Path) -> Path:
    for folder in (path / "deploy/python", path / "python", path, path.parent):
        if (folder / "infer.py").is_file() and path.exists():
            return folder.absolute()
    raise DetopsError(
        f"{path} holds no infer.py: give PaddleDetection's folder, its deploy/python, or the word {PADDLEX}"
    )
