"""Arguments that several commands take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ort_detops.errors import DetopsError
from ort_detops.session import Device

ModelArgument = Annotated[Path, typer.Argument(help="An exported .onnx file.")]
DeviceOption = Annotated[Device, typer.Option(help="Where the model runs.")]
ThreadsOption = Annotated[int | None, typer.Option(min=1, help="CPU threads. Default: one a core.")]


def photo_files(paths: Sequence[Path]) -> list[Path]:
    """The files that were named and those in the folders, each once."""
    from ort_detops.photos.loading import find_photos

    files: dict[Path, Path] = {}
    for path in paths:
        found = find_photos(path) if path.is_dir() else [path]
        if not found:
            raise DetopsError(f"{path} holds no photos")
        for file in found:
            files.setdefault(file.parent.resolve() / file.name, file)
    return list(files.values())
